package config

import (
	"cmp"
	"errors"
	"regexp"
	"strings"
	"unicode"

	"github.com/novasched/novasched/worker/internal/expression"
)

// maxSyntaxErrors keeps a file of another kind from filling the screen.
const maxSyntaxErrors = 20

// osloParser is a koanf.Parser for oslo.config's syntax. It maps each section
// to its []assignment. It reads on past a bad line, so that all are reported at
// once, and never quotes one: it may hold a password.
type osloParser struct {
	source   string
	verbatim bool
	sections map[string][]assignment
	section  string
	// open says that an indented line would continue the section's last assignment.
	open     bool
	mistakes []text
}

func (l *loader) readOslo(path string, data []byte) []assignment {
	parser := &osloParser{source: path, verbatim: l.verbatim, sections: map[string][]assignment{}}
	sections, _ := parse(data, parser) // this parser keeps its errors
	for i, mistake := range parser.mistakes {
		if i == maxSyntaxErrors {
			l.fail(mistake.At, "%d more lines are not in nova.conf's syntax; the name of a TOML or YAML file must end in .toml or .yaml", len(parser.mistakes)-i)
			break
		}
		l.fail(mistake.At, "%s", mistake.Text)
	}
	var found []assignment
	for _, section := range sections {
		found = append(found, section.([]assignment)...)
	}
	return found
}

func (p *osloParser) Marshal(map[string]any) ([]byte, error) { return nil, errors.ErrUnsupported }

func (p *osloParser) Unmarshal(data []byte) (map[string]any, error) {
	for i, line := range strings.Split(string(data), "\n") {
		at := place{p.source, i + 1}
		// Files that were joined with cat have a BOM in the middle.
		if mistake := p.read(at, strings.TrimPrefix(line, "\ufeff")); mistake != "" {
			p.mistakes, p.open = append(p.mistakes, text{at, mistake}), false
		}
	}
	sections := map[string]any{}
	for name, assignments := range p.sections {
		sections[name] = assignments
	}
	return sections, nil
}

// read takes one line, and says what is wrong with it.
func (p *osloParser) read(at place, raw string) string {
	line := strings.TrimSpace(raw)
	indented := strings.IndexFunc(raw, unicode.IsSpace) == 0
	switch {
	case line == "":
		p.open = false
	case line[0] == '#' || line[0] == ';':
		p.open = p.open && (indented || p.awaitsElement())
	case indented && !p.open:
		return "an indented line continues a value, and there is none to continue; remove the indentation"
	case indented:
		last := p.last()
		last.Value = append(last.Value.([]text), text{at, p.value(line)})
	case line[0] == '[':
		return p.readHeader(dropComment(line))
	default:
		name, value, found := splitAssignment(line)
		switch {
		case !found || name == "":
			return "expected name = value, a [section] or a # comment"
		case p.section == "":
			return "an option must follow a [section] line, such as [DEFAULT]"
		}
		a := assignment{At: at, Section: p.section, Name: name, Value: []text{{at, p.value(value)}}}
		p.sections[p.section], p.open = append(p.sections[p.section], a), true
	}
	return ""
}

// value returns what counts of the text after an option's name.
func (p *osloParser) value(text string) string {
	if p.verbatim {
		return text
	}
	return dropComment(text)
}

// sectionName spells a section as oslo.config does: in lower case, but for DEFAULT.
// The name of a filter or a weigher keeps its case, as it does in the lists that enable it.
func sectionName(name string) string {
	if s, defines := expression.ParseSection(name); defines {
		return s.String()
	}
	if name == defaultSection {
		return name
	}
	return strings.ToLower(name)
}

func (p *osloParser) readHeader(line string) string {
	name, closed := strings.CutSuffix(line[1:], "]")
	name = sectionName(strings.TrimSpace(name))
	p.section, p.open = name, false
	if !closed || name == "" {
		p.section = cmp.Or(name, defaultSection) // so that its options give no more errors
		return "a section's name must stand alone between [ and ]"
	}
	return ""
}

func (p *osloParser) last() *assignment {
	assignments := p.sections[p.section]
	return &assignments[len(assignments)-1]
}

// awaitsElement says that the open value is unfinished, so that a comment is inside it.
func (p *osloParser) awaitsElement() bool {
	lines := p.last().Value.([]text)
	return strings.HasSuffix(lines[len(lines)-1].Text, ",")
}

func splitAssignment(line string) (name, value string, found bool) {
	i := strings.IndexAny(line, "=:")
	if i < 0 {
		return "", "", false
	}
	return strings.TrimSpace(line[:i]), strings.TrimSpace(line[i+1:]), true
}

// quotedOrComment matches quoted text, and else the start of a comment after a value.
var quotedOrComment = regexp.MustCompile(`"(?:\\.|[^"\\])*"|'[^']*'|(\s[#;]|^#\s)`)

func dropComment(value string) string {
	for _, match := range quotedOrComment.FindAllStringSubmatchIndex(value, -1) {
		if start := match[2]; start >= 0 {
			return strings.TrimSpace(value[:start])
		}
	}
	return value
}
