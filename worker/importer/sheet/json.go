package sheet

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// readJSON reads one value. A shell loop writes many, and each is a section of its own.
func (p *parser) readJSON() error {
	decoder := jsontext.NewDecoder(p.lines)
	err := p.readDocuments(decoder)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%s: the JSON is cut off; export it again", p.name)
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return p.errorf(p.number, "invalid JSON: %v", syntax.Err)
	}
	p.unread(strings.TrimLeft(string(decoder.UnreadBuffer()), " \t"))
	return err
}

// readDocuments hands over the next value, or each member of it if it is a list.
func (p *parser) readDocuments(decoder *jsontext.Decoder) error {
	var value any
	var err error
	switch decoder.PeekKind() {
	case '[':
		return eachMember(decoder, ']', func() error { return p.readDocuments(decoder) })
	case '{':
		value, err = p.readMap(decoder)
	default:
		err = json.UnmarshalDecode(decoder, &value)
	}
	if err != nil {
		return err
	}
	return p.handler.Document(value)
}

func (p *parser) readMap(decoder *jsontext.Decoder) (map[string]any, error) {
	object := map[string]any{}
	return object, eachMember(decoder, '}', func() error {
		token, err := decoder.ReadToken()
		if err != nil {
			return err
		}
		key := token.String()
		var value any
		if decoder.PeekKind() == '[' {
			value, err = p.readList(decoder, key)
		} else {
			err = json.UnmarshalDecode(decoder, &value)
		}
		object[key] = value
		return err
	})
}

// readList returns the members that the handler did not take.
func (p *parser) readList(decoder *jsontext.Decoder, key string) ([]any, error) {
	left := []any{}
	err := eachMember(decoder, ']', func() error {
		var member any
		if err := json.UnmarshalDecode(decoder, &member); err != nil {
			return err
		}
		taken, err := p.handler.Member(key, member)
		if !taken {
			left = append(left, member)
		}
		return err
	})
	return left, err
}

// eachMember reads the brackets of a list or a map, and calls read for each member between them.
func eachMember(decoder *jsontext.Decoder, closing jsontext.Kind, read func() error) error {
	_, err := decoder.ReadToken()
	for err == nil && decoder.PeekKind() != closing {
		err = read()
	}
	if err == nil {
		_, err = decoder.ReadToken()
	}
	return err
}
