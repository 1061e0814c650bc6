package importer

import "github.com/novasched/novasched/worker/view"

// notes says each thing once, with the names that it applies to.
type notes struct {
	order    []string
	subjects map[string]map[string]bool
}

func (n *notes) add(note, subject string) {
	if n.subjects == nil {
		n.subjects = map[string]map[string]bool{}
	}
	if n.subjects[note] == nil {
		n.order = append(n.order, note)
		n.subjects[note] = map[string]bool{}
	}
	n.subjects[note][subject] = true
}

func (n *notes) lines() (lines []string) {
	for _, note := range n.order {
		lines = append(lines, note+": "+someOf(sortedKeys(n.subjects[note]), 3))
	}
	return lines
}

func someOf(names []string, most int) string {
	names = sortedSet(names)
	if len(names) == most+1 {
		most++ // the last name is no longer than "and 1 more"
	}
	return view.List(names, most)
}
