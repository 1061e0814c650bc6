package view

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/novasched/novasched/messages"
)

// RequestForm collects the parts of a request as a person types them, in flags or in a web form.
// Its fields have the names of the flags of novasched schedule. The zero value is an empty form.
type RequestForm struct {
	// texts holds every value that was given for a field, in order.
	texts map[string][]string
}

// Set gives a field a value. A field that holds a list keeps every value, and any other keeps the last.
// The error says what the value must be. It does not name the field, which the caller knows by its own label.
func (f *RequestForm) Set(name, text string) error {
	field, known := requestFields[name]
	if !known {
		return fmt.Errorf("a request has no field %q", name)
	}
	if err := field(new(messages.Request), []string{text}); err != nil {
		return err
	}
	if f.texts == nil {
		f.texts = map[string][]string{}
	}
	f.texts[name] = append(f.texts[name], text)
	return nil
}

// Has says whether a field was given.
func (f *RequestForm) Has(name string) bool { return len(f.texts[name]) > 0 }

// Fields lists the fields that were given, in a new slice.
func (f *RequestForm) Fields() []string { return slices.Sorted(maps.Keys(f.texts)) }

// Last returns the last value of a field, or "" if it has none.
func (f *RequestForm) Last(name string) string {
	if !f.Has(name) {
		return ""
	}
	return last(f.texts[name])
}

// Request lays the form over a request, such as one from a file, and returns the result.
// That is valid as far as can be told without a scheduler.
func (f *RequestForm) Request(base messages.Request) (*messages.Request, error) {
	if f.Has("id") || f.Has("count") {
		base.InstanceUUIDs = nil
		base.NumInstances = 0
	}
	for _, name := range f.Fields() {
		if err := requestFields[name](&base, f.texts[name]); err != nil {
			return nil, err
		}
	}
	// The rules for a request are those of its decoder, so the request is sent through it once.
	payload, err := messages.MessagePack.Marshal(&base)
	if err != nil {
		return nil, err
	}
	if err := messages.Unmarshal(payload, new(messages.Request)); err != nil {
		return nil, err
	}
	return &base, nil
}

// RequestFor is Request with a flavor from an export. The field flavor has then only chosen that flavor, by name or by id.
func (f *RequestForm) RequestFor(flavor messages.Flavor, base messages.Request) (*messages.Request, error) {
	base.Flavor = flavor
	request, err := f.Request(base)
	if err != nil {
		return nil, err
	}
	request.Flavor.Name = flavor.Name
	return request, nil
}

// ReadRequest reads a whole request that is written as JSON.
func ReadRequest(in io.Reader) (messages.Request, error) {
	var request messages.Request
	payload, err := io.ReadAll(io.LimitReader(in, messages.MaxRequestBytes+1))
	switch {
	case err != nil:
		return request, err
	case len(payload) > messages.MaxRequestBytes:
		return request, fmt.Errorf("must be at most %d bytes", messages.MaxRequestBytes)
	case messages.EncodingOf(payload) != messages.JSON:
		return request, errors.New("must hold a JSON map")
	}
	err = messages.Unmarshal(payload, &request)
	return request, err
}
