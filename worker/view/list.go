package view

import "strings"

// List names the first few of some things, and counts the rest.
func List(names []string, most int) string {
	shown := names[:min(len(names), most)]
	return strings.Join(shown, ", ") + Also(len(names)-len(shown), "more")
}
