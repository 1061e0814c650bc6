// Package sheet turns the bytes of a file into rows and documents. It knows how
// spreadsheets and command-line clients write text, tables and numbers, and leaves
// what the rows mean to its caller.
//
// A file is a series of sections, as in a pasted terminal session: each is JSON,
// YAML, a drawn table or CSV. It is read as a stream, so its size does not matter.
package sheet

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// maxTitleLines bounds the search for the beginning of a section.
const maxTitleLines = 50

// exportAsJSON is the remedy for whatever a client printed that cannot be read.
const exportAsJSON = "repeat the openstack command with -f json"

// ErrUnknown marks a file that is no export at all, as opposed to a broken one.
var ErrUnknown = errors.New("no export that import knows")

var (
	// promptPattern matches the prompts of the usual shells, and of the openstack client's own.
	promptPattern = regexp.MustCompile(`^\s*(\([^()]*\) ?)*((\[[^\]"]*@[^\]"]*\]|[\w.-]+@[\w.-]+(:\S*| \S+ )?|\w*sh-[\d.]+|PS [^>]*)[$#%>]|[$%>❯]|\(openstack\))(\s|$)`)
	jsonStart     = regexp.MustCompile(`^\s*(\{|\[\s*($|[\[{"\]]|\d+\s*[,\]]))`)
	// remnant matches a line from the middle of JSON or of a drawn table.
	remnant     = regexp.MustCompile(`^\s*([\]},|│]|"[^"]*": )`)
	shellOutput = regexp.MustCompile(`^\w+=".*"\s*$`)
)

// Handler receives what a file holds. An error from it ends the reading.
type Handler interface {
	// IsHeader tells a table's header row from the titles above it.
	IsHeader(name string) bool
	// Section begins a table or a document. The command is the prompt line above it, if there is one.
	Section(command string)
	Row(row *Row) error
	// Document receives each JSON or YAML value. A list arrives one member at a time.
	Document(value any) error
	// Member is offered each member of the lists in a JSON map, before Document gets
	// the map. What it takes is left out of the map, so that a long list is never held.
	Member(key string, value any) (taken bool, err error)
	// Doubt says that something was skipped or guessed at a place in the file.
	Doubt(note, place string)
}

// parser reads one file.
type parser struct {
	*lines
	name    string
	handler Handler
}

// Read hands the content of a file to a handler. The name is for messages.
func Read(name string, file io.Reader, handler Handler) error {
	text, err := newLines(file)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	p := parser{text, name, handler}
	err = p.sections()
	// A failure to read is the cause of whatever the parser made of the missing rest.
	if text.err != nil {
		return fmt.Errorf("%s: %w", name, text.err)
	}
	return err
}

func (p *parser) place(line int) string { return fmt.Sprintf("%s: line %d", p.name, line) }

func (p *parser) errorf(line int, format string, args ...any) error {
	return fmt.Errorf("%s: %s", p.place(line), fmt.Sprintf(format, args...))
}

func (p *parser) sections() error {
	for first := true; ; first = false {
		for p.peek(0) != "" && strings.TrimSpace(p.peek(0)) == "" {
			p.next()
		}
		titles, read := p.findSection()
		if read == nil && first {
			return p.unknown()
		}
		if titles == 0 && read == nil {
			return nil
		}
		command, err := p.skip(titles, first)
		if err == nil && read != nil {
			p.handler.Section(command)
			err = read()
		}
		if err != nil {
			return err
		}
	}
}

// findSection returns how many lines stand before the next section, and the function
// that reads it. The function is nil if no section begins in the lines that it looked at.
func (p *parser) findSection() (titles int, read func() error) {
	// A row with three known names is surely a header. One with fewer is, unless a better one follows.
	mostKnown := 0
	at := 0
	for ; at < maxTitleLines && p.peek(at) != ""; at++ {
		line := p.peek(at)
		var sure func() error
		switch {
		case promptPattern.MatchString(line):
			// A prompt ends a table, so no header below it can be a better one.
		case jsonStart.MatchString(line):
			sure = p.readJSON
		case p.beginsDrawn(at):
			sure = p.readDrawn
		case p.beginsYAML(at):
			sure = p.readYAML
		default:
			if comma, known := p.bestSeparator(line); known > mostKnown {
				mostKnown = known
				titles = at
				read = func() error { return p.readCSV(comma) }
			}
			if mostKnown < sureHeader {
				continue
			}
		}
		if mostKnown > 1 {
			break
		} else if sure != nil {
			return at, sure
		}
	}
	if read == nil {
		return at, nil
	}
	return titles, read
}

// skip passes the lines between sections, and returns the last prompt among them.
// Above the first section they are titles. Further down they may be a client's errors.
func (p *parser) skip(count int, first bool) (command string, err error) {
	for range count {
		switch line := strings.TrimSpace(p.next()); {
		case promptPattern.MatchString(line):
			command = line
		case rulePattern.MatchString(line) || line[0] == '#':
		case remnant.MatchString(line) && (line[0] != ',' || !first):
			return "", p.errorf(p.number, "%s is a piece of a table or of JSON that is not whole; %s", Describe(line), exportAsJSON)
		case !first || strings.HasPrefix(line, "- "):
			p.handler.Doubt("lines were skipped that are no part of an export", fmt.Sprintf("%s, %s", p.place(p.number), Describe(line)))
		}
	}
	return command, nil
}

// unknown says why a file has no section.
func (p *parser) unknown() error {
	head := slices.DeleteFunc(slices.Clone(p.ahead), promptPattern.MatchString)
	switch first := strings.TrimSpace(cmp.Or(append(head, "")...)); {
	case len(p.ahead) == 0:
		return fmt.Errorf("%s: the file is empty, which is %w; the client prints an empty list only with -f json", p.name, ErrUnknown)
	case shellOutput.MatchString(first):
		return fmt.Errorf("%s: the output of -f shell is %w; %s", p.name, ErrUnknown, exportAsJSON)
	default:
		return fmt.Errorf("%s: %w: neither JSON, YAML nor a table with a known header (it begins %s); "+
			"a CSV needs the columns host, vcpus and memory_mb, or --column FIELD=HEADER; -f value prints no header, so %s",
			p.name, ErrUnknown, Describe(first), exportAsJSON)
	}
}
