// Package plugin holds what filters and weighers share: their options, and
// the request as they see it.
package plugin

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Kind is the type of an option's value.
type Kind int

// The kinds, as in oslo.config.
const (
	String Kind = iota
	Int
	Float
	Bool
	// List is comma-separated, and its last line wins.
	List
	// Multi takes one value from each of its lines.
	Multi
)

// Option declares a setting.
type Option struct {
	// Section and Name are as in nova.conf.
	Section, Name string
	Kind          Kind
	// Default is written as in nova.conf.
	Default string
	Help    string
	// Check, if set, judges each value once it has the right kind.
	Check func(value string) error
}

// Key names the option in Settings.
func (o Option) Key() string { return o.Section + "." + o.Name }

// Validate says what is wrong with one value, or one element of a list.
func (o Option) Validate(value string) error {
	switch o.Kind {
	case Int:
		if _, err := strconv.ParseInt(value, 10, 64); err != nil {
			return fmt.Errorf("must be a whole number, not %q", value)
		}
	case Float:
		if f, err := strconv.ParseFloat(value, 64); err != nil || math.IsNaN(f) || math.IsInf(f, 0) {
			return fmt.Errorf("must be a finite number, not %q", value)
		}
	case Bool:
		if _, err := parseBool(value); err != nil {
			return fmt.Errorf("must be true or false, not %q", value)
		}
	case String, List, Multi:
	}
	if o.Check != nil {
		return o.Check(value)
	}
	return nil
}

// Between is a Check for a number from least to most.
func Between(least, most float64) func(string) error {
	return func(value string) error {
		if f, _ := strconv.ParseFloat(value, 64); f < least || f > most {
			return fmt.Errorf("must be from %.0f to %.0f, not %s", least, most, value)
		}
		return nil
	}
}

func parseBool(value string) (bool, error) {
	switch strings.ToLower(value) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, errors.New("no boolean")
}

// Settings holds valid values by Option.Key: one for a scalar, and the
// elements of a List or Multi. An absent option has its default.
type Settings map[string][]string

// List returns the elements of a List or Multi option.
func (s Settings) List(o Option) []string {
	if values, set := s[o.Key()]; set || o.Default == "" {
		return values
	}
	if o.Kind == List {
		return strings.Split(o.Default, ",")
	}
	return []string{o.Default}
}

// String returns a scalar option's text.
func (s Settings) String(o Option) string {
	if values := s[o.Key()]; len(values) > 0 {
		return values[0]
	}
	return o.Default
}

// Int returns an Int option.
func (s Settings) Int(o Option) int64 {
	n, _ := strconv.ParseInt(s.String(o), 10, 64)
	return n
}

// Float returns a Float option.
func (s Settings) Float(o Option) float64 {
	f, _ := strconv.ParseFloat(s.String(o), 64)
	return f
}

// Bool returns a Bool option.
func (s Settings) Bool(o Option) bool {
	b, _ := parseBool(s.String(o))
	return b
}

// Seconds returns an Int option that counts seconds, up to a century.
func (s Settings) Seconds(o Option) time.Duration {
	return time.Duration(min(s.Int(o), 100*365*86400)) * time.Second
}
