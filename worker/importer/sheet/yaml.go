package sheet

import (
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
	"go.yaml.in/yaml/v3"
)

// yamlBatchBytes is about how much of a YAML list is parsed at once.
const yamlBatchBytes = 256 << 10

var (
	yamlKey = regexp.MustCompile(`^(- +| *)(\w[\w :.()-]*?):(\s|$)`)
	// yamlOther matches the lines that belong to the key or the list above them.
	yamlOther = regexp.MustCompile(`^(\s|-\s|---\s*$|\.\.\.\s*$|#)`)
	// paddedNumber is a name such as 007, which YAML would take for a number.
	paddedNumber = regexp.MustCompile(`^0\d|^\d+[eE]\d+$`)
)

// plainSpaces undoes what copying from a web page does to the spaces that YAML depends on.
func plainSpaces(line string) string { return strings.ReplaceAll(line, "\u00a0", " ") }

func (p *parser) yamlLine(at int) string { return plainSpaces(p.peek(at)) }

func isYAML(line string) bool {
	return (yamlKey.MatchString(line) || yamlOther.MatchString(line)) && !promptPattern.MatchString(line)
}

// beginsYAML asks for known keys, and for no table's header right below, since a title such as "Host: all" looks like YAML too.
func (p *parser) beginsYAML(at int) bool {
	if !yamlKey.MatchString(p.yamlLine(at)) {
		return false
	}
	known := 0
	for end := at + 10*maxTitleLines; at < end && known < sureHeader && isYAML(p.yamlLine(at)); at++ {
		if key := yamlKey.FindStringSubmatch(p.yamlLine(at)); key != nil && p.handler.IsHeader(key[2]) {
			known++
		}
	}
	_, columns := p.bestSeparator(p.yamlLine(at))
	return known == sureHeader || known > 0 && columns < 2
}

// readYAML reads a list, or a map. A loop of "show" commands writes its maps with
// nothing between them, so a map ends where one of its keys comes again.
func (p *parser) readYAML() error {
	isList := strings.HasPrefix(p.yamlLine(0), "-")
	seen := map[string]bool{}
	var text strings.Builder
	first := p.number + 1
	for line := p.yamlLine(0); isYAML(line) && !strings.HasPrefix(line, "---"); line = p.yamlLine(0) {
		key := yamlKey.FindStringSubmatch(line)
		if key != nil && key[1] == "" {
			if isList || seen[key[2]] {
				break
			}
			seen[key[2]] = true
		}
		if isList && line[0] == '-' && text.Len() > yamlBatchBytes {
			if err := p.parseYAML(text.String(), first); err != nil {
				return err
			}
			text.Reset()
			first = p.number + 1
		}
		text.WriteString(plainSpaces(p.next()))
	}
	return p.parseYAML(text.String(), first)
}

// parseYAML hands over values of the same Go types as JSON's.
func (p *parser) parseYAML(text string, firstLine int) error {
	var root yaml.Node
	var value any
	var asJSON []byte
	err := yaml.Unmarshal([]byte(text), &root)
	if err == nil {
		keepText(&root)
		err = root.Decode(&value)
	}
	if err == nil {
		asJSON, err = json.Marshal(value)
	}
	value = nil
	if err == nil {
		err = json.Unmarshal(asJSON, &value)
	}
	if err != nil {
		return p.errorf(firstLine, "the YAML that begins here is invalid (%v); %s", err, exportAsJSON)
	}
	list, isList := value.([]any)
	if !isList {
		list = []any{value}
	}
	for _, document := range list {
		if err := p.handler.Document(document); err != nil {
			return err
		}
	}
	return nil
}

// keepText keeps keys, dates and names of digits as they were written.
func keepText(node *yaml.Node) {
	for i, child := range node.Content {
		isKey := node.Kind == yaml.MappingNode && i%2 == 0 && child.Tag != "!!merge"
		if child.Kind == yaml.ScalarNode && (isKey || child.Tag == "!!timestamp" || paddedNumber.MatchString(child.Value)) {
			child.Tag = "!!str"
		}
		keepText(child)
	}
}
