package novaconf

import (
	"cmp"
	"fmt"
	"os"
	"strings"
)

// WithDefaultFile adds to the query of a database's URL the options of the MySQL option file that its
// read_default_file names. As in Nova's driver, the URL wins. The names have _ where the file has -.
func WithDefaultFile(query Options) (Options, error) {
	path := query("read_default_file")
	if path == "" {
		return query, nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read_default_file: %w", err)
	}
	wanted := "[" + cmp.Or(query("read_default_group"), "client") + "]"
	values, group := map[string]string{}, ""
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSpace(line)
		switch {
		case strings.HasPrefix(line, "["):
			group = line
		case group == wanted:
			// A comment is kept under a name that begins with its # or ;, which nobody asks for.
			name, value, hasValue := strings.Cut(line, "=")
			if !hasValue {
				value = "true"
			}
			name = strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "-", "_")
			values[name] = withoutQuotes(strings.TrimSpace(value))
		}
	}
	return func(name string) string { return cmp.Or(query(name), values[name]) }, nil
}

func withoutQuotes(value string) string {
	if len(value) >= 2 && strings.ContainsAny(value[:1], `"'`) && value[0] == value[len(value)-1] {
		return value[1 : len(value)-1]
	}
	return value
}
