package nova

import (
	"fmt"
	"strings"
)

// notes says each thing once, with the names that it applies to.
type notes struct {
	order    []string
	subjects map[string][]string
}

func (n *notes) add(note, subject string) {
	if n.subjects == nil {
		n.subjects = map[string][]string{}
	}
	if n.subjects[note] == nil {
		n.order = append(n.order, note)
	}
	n.subjects[note] = append(n.subjects[note], subject)
}

func (n *notes) lines() (lines []string) {
	for _, note := range n.order {
		lines = append(lines, note+": "+someOf(n.subjects[note], 3))
	}
	return lines
}

func someOf(names []string, most int) string {
	if names = sortedSet(names); len(names) > most+1 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
