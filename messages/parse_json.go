package messages

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Repeated keys are found while reading, for both encodings alike.
var jsonOptions = jsontext.AllowDuplicateNames(true)

func (d *document) parseJSON(text []byte) error {
	d.jsonInput = *bytes.NewBuffer(text)
	d.jsonDecoder.Reset(&d.jsonInput, jsonOptions)
	if err := d.parseJSONValue(-1, 1); err != nil {
		return describeJSONError(err)
	}
	if len(bytes.TrimLeft(text[d.jsonDecoder.InputOffset():], " \t\r\n")) > 0 {
		return errors.New("must end after its map")
	}
	return nil
}

// describeJSONError uses no words of the library's: the cause of a dropped
// report is part of the state, which must not depend on a library's version.
func describeJSONError(err error) error {
	if errors.Is(err, errTooDeep) {
		return err
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		place := strings.ReplaceAll(strings.TrimPrefix(string(syntax.JSONPointer), "/"), "/", ".")
		if place != "" {
			place = " in " + joinPath("", place)
		}
		return fmt.Errorf("must be valid JSON in UTF-8, but breaks at byte %d%s", syntax.ByteOffset, place)
	}
	return errors.New("must be valid JSON in UTF-8")
}

func (d *document) parseJSONValue(parent int32, depth int) error {
	dec := &d.jsonDecoder
	switch dec.PeekKind() {
	case '{':
		return d.parseJSONMembers(d.open(kindMap, parent), '}', depth)
	case '[':
		return d.parseJSONMembers(d.open(kindList, parent), ']', depth)
	}
	raw, err := dec.ReadValue()
	if err != nil {
		return err
	}
	k := kindNumber
	switch raw[0] {
	case '"':
		k = kindText
	case 't', 'f':
		k = kindBool
	case 'n':
		k = kindNull
	}
	at := d.open(k, parent)
	if k == kindText {
		d.arena, err = jsontext.AppendUnquote(d.arena, raw)
	} else {
		d.arena = append(d.arena, raw...)
	}
	d.close(at)
	return err
}

func (d *document) parseJSONMembers(at int32, end jsontext.Kind, depth int) error {
	if depth > maxDepth {
		return errTooDeep
	}
	dec := &d.jsonDecoder
	if _, err := dec.ReadToken(); err != nil {
		return err
	}
	for dec.PeekKind() != end {
		if err := d.parseJSONValue(at, depth+1); err != nil {
			return err
		}
	}
	d.close(at)
	_, err := dec.ReadToken()
	return err
}

func (v value) appendJSON(out []byte) []byte {
	switch v.kind() {
	case kindNull:
		return append(out, "null"...)
	case kindText:
		out, _ = jsontext.AppendQuote(out, v.raw()) // fails only on bad UTF-8, which parsing refused
		return out
	case kindList, kindMap:
		return v.appendJSONMembers(out)
	case kindNumber:
		if strings.ContainsAny(v.raw(), "NI") {
			v.mustBe("a finite number")
		}
	case kindBool:
	}
	return append(out, v.raw()...)
}

func (v value) appendJSONMembers(out []byte) []byte {
	brackets, separators := "[]", ",,"
	if v.kind() == kindMap {
		brackets, separators = "{}", ",:"
	}
	out = append(out, brackets[0])
	for i, member := range v.members() {
		if i > 0 {
			out = append(out, separators[i%2])
		}
		out = member.appendJSON(out)
	}
	return append(out, brackets[1])
}
