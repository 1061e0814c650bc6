package sheet

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
)

var (
	pythonToken = regexp.MustCompile(`u?'(?:[^'\\]|\\.)*'|u?"(?:[^"\\]|\\.)*"|True|False|None`)
	// pairPattern matches one pair and the next one's key. The client escapes nothing,
	// so only that key tells a closing quote from one inside the value.
	pairPattern = regexp.MustCompile(`(?s)^[\s,]*([^=,']+)=(?:'(.*?)'|([^',]*))(?:[\s,]*$|,[\s,]*([^=,']+=))`)
)

// parseLiteral reads JSON, or what Python's repr makes of lists, maps and scalars.
func parseLiteral(text string) (value any, err error) {
	if json.Unmarshal([]byte(text), &value) == nil {
		return value, nil
	}
	value = nil
	err = json.Unmarshal([]byte(pythonToken.ReplaceAllStringFunc(text, pythonToJSON)), &value)
	return value, err
}

// pythonToJSON turns a token that it cannot read into one that is no JSON.
func pythonToJSON(token string) string {
	switch token {
	case "None":
		return "null"
	case "True", "False":
		return strings.ToLower(token)
	}
	token = strings.TrimPrefix(token, "u")
	var text []rune
	for rest := token[1 : len(token)-1]; rest != ""; {
		r, _, tail, err := strconv.UnquoteChar(rest, token[0])
		if err != nil {
			return "?"
		}
		text = append(text, r)
		rest = tail
	}
	quoted, _ := json.Marshal(string(text)) // runes always make valid UTF-8
	return string(quoted)
}

// parsePairs reads "a='1', b='2'". It returns nil for any other text.
func parsePairs(text string) map[string]any {
	pairs := map[string]any{}
	for text != "" {
		match := pairPattern.FindStringSubmatch(text)
		if match == nil {
			return nil
		}
		pairs[strings.TrimSpace(match[1])] = match[2] + match[3]
		text = text[len(match[0])-len(match[4]):]
	}
	return pairs
}
