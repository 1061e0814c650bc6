package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	tomlparser "github.com/knadh/koanf/parsers/toml/v2"
	yamlparser "github.com/knadh/koanf/parsers/yaml"
	"github.com/knadh/koanf/v2"
	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"go.yaml.in/yaml/v3"
)

// treeFormat is a format of nested maps, with what koanf's parser of it does not tell.
type treeFormat struct {
	parser koanf.Parser
	// lines gives the line of each key, by its dotted path.
	lines func(data []byte) (map[string]int, error)
	// explain rewords an error, which may quote a password.
	explain func(error) (line int, message string)
	// unquoted matches an expression or its section as nova.conf would have it. An error in such a file gets the advice.
	unquoted *regexp.Regexp
	advice   string
}

var (
	tomlFormat = treeFormat{
		parser: tomlparser.Parser(), lines: tomlLines, explain: explainTOML,
		unquoted: regexp.MustCompile(`\[(filter|weigher):|expression *= *[^' ]`),
		advice:   `write a section as [filter.NAME] or ["filter:NAME"], and its expression in single quotes`,
	}
	yamlFormat = treeFormat{
		parser: yamlparser.Parser(), lines: yamlLines, explain: explainYAML,
		unquoted: regexp.MustCompile(`expression:\s+[^'>|\s]`),
		advice:   "put an expression in single quotes, or on the lines after expression: >-",
	}

	errManyDocuments = errors.New("holds more than one YAML document; give each a file of its own")
)

// readTree takes each map at the top as a section, and other keys as section.name or as options of [DEFAULT].
func (l *loader) readTree(path string, data []byte, format treeFormat) []assignment {
	tree, err := parse(data, format.parser)
	var lines map[string]int
	if err == nil {
		lines, err = format.lines(data)
	}
	if err != nil {
		line, message := format.explain(err)
		if format.unquoted.Match(data) {
			message += "; " + format.advice
		}
		l.fail(place{path, line}, "%s", message)
		return nil
	}
	var found []assignment
	add := func(line int, section, name string, value any) {
		section = sectionName(section)
		if section == "default" {
			section = defaultSection
		}
		if value != nil {
			found = append(found, assignment{At: place{path, line}, Section: section, Name: name, Value: value})
		}
	}
	for key, value := range tree {
		members, isMap := value.(map[string]any)
		section, name, dotted := strings.Cut(key, ".")
		switch {
		case definingTree.MatchString(key) && (isMap || dotted):
			leaves(key, value, func(path string, value any) {
				if section, name, found := splitDefiningKey(path); found {
					add(max(lines[key], lines[path]), section, name, value)
				} else {
					add(max(lines[key], lines[path]), key, path[strings.LastIndex(path, ".")+1:], value)
				}
			})
		case dotted:
			add(lines[key], section, name, value)
		case isMap:
			for name, value := range members {
				add(max(lines[key], lines[key+"."+name]), key, name, value)
			}
		case value != nil && (key == defaultSection || slices.Contains(ownSections, key)):
			l.fail(place{path, lines[key]}, "%s is a section, so it must map options' names to values", key)
		default:
			add(lines[key], defaultSection, key, value)
		}
	}
	return found
}

// definingTree matches the keys under which expressions are defined: filter:NAME, filter.NAME, or filter with a map of names.
var definingTree = regexp.MustCompile(`^(filter|weigher)($|[:.])`)

// leaves visits each value under nested maps, with its dotted path.
func leaves(path string, value any, visit func(path string, value any)) {
	members, isMap := value.(map[string]any)
	if !isMap {
		visit(path, value)
	}
	for name, member := range members {
		leaves(path+"."+name, member, visit)
	}
}

func tomlLines(data []byte) (map[string]int, error) {
	lines := map[string]int{}
	var parser unstable.Parser
	parser.Reset(data)
	var table []string
	line, counted := 1, uint32(0)
	for parser.NextExpression() {
		expression, path := parser.Expression(), table
		if expression.Kind != unstable.KeyValue {
			path = nil
		}
		for key := expression.Key(); key.Next(); {
			offset := key.Node().Raw.Offset
			line, counted = line+bytes.Count(data[counted:offset], []byte("\n")), offset
			path = append(path, string(key.Node().Data))
			if dotted := strings.Join(path, "."); lines[dotted] == 0 {
				lines[dotted] = line
			}
		}
		if expression.Kind != unstable.KeyValue {
			table = path
		}
	}
	return lines, parser.Error()
}

func explainTOML(err error) (int, string) {
	if syntax := new(toml.DecodeError); errors.As(err, &syntax) {
		line, column := syntax.Position()
		return line, fmt.Sprintf("not valid TOML at column %d; look for text without quotes, or an unclosed quote or bracket", column)
	}
	return 0, "not valid TOML: " + strings.TrimPrefix(err.Error(), "toml: ") // about a key that is defined twice
}

func yamlLines(data []byte) (map[string]int, error) {
	lines := map[string]int{}
	var tagged error
	source := strings.Split(string(data), "\n")
	var walk func(prefix string, node *yaml.Node)
	walk = func(prefix string, node *yaml.Node) {
		for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
			key, value := node.Content[i], node.Content[i+1]
			if strings.HasSuffix(key.Value, "expression") && beginsWithTag(source, value) {
				tagged = fmt.Errorf("yaml: line %d: an expression begins with !, which YAML takes for a tag and drops", value.Line)
			}
			lines[prefix+key.Value] = key.Line
			walk(prefix+key.Value+".", value)
		}
	}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for first := true; ; first = false {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return lines, tagged
		} else if err != nil {
			return nil, err
		}
		if root := document.Content[0]; first {
			walk("", root)
		} else if root.Tag != "!!null" {
			return nil, errManyDocuments
		}
	}
}

// beginsWithTag looks at the text, because the parser keeps no trace of a lone !, which in an expression means "not".
func beginsWithTag(source []string, value *yaml.Node) bool {
	line := []rune(source[min(value.Line, len(source))-1])
	return value.Column <= len(line) && line[value.Column-1] == '!'
}

// yamlError matches the errors that give a line. Of these, only "cannot unmarshal" quotes a value.
var yamlError = regexp.MustCompile(`^yaml: (?:unmarshal errors:\s+)?line (\d+): (.*)`)

func explainYAML(err error) (int, string) {
	match := yamlError.FindStringSubmatch(err.Error())
	switch {
	case errors.Is(err, errManyDocuments):
		return 0, err.Error()
	case match == nil:
		return 0, "not valid YAML; look at the first line, and for a value that begins with * or ! and has no quotes"
	case strings.HasPrefix(match[2], "cannot unmarshal"):
		match[2] = "expected a map of sections"
	}
	line, _ := strconv.Atoi(match[1])
	return line, "not valid YAML: " + match[2]
}
