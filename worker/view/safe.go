// Package view turns what the scheduler knows into what people read. The terminal and the web pages all draw from it.
package view

import (
	"strconv"
	"strings"
	"unicode"
)

// Safe escapes what a terminal would act on, so that users' text stays text, on one line.
func Safe(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// SafeLines is Safe for each line of a text.
func SafeLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Safe(line)
	}
	return strings.Join(lines, "\n")
}
