package flags

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/novasched/novasched/messages"
)

// Pairs is a repeatable flag of the form key=value. Unlike pflag's own, it
// leaves commas and quotes alone: extra specs and metadata are full of them.
type Pairs map[string][]string

// Set implements pflag.Value.
func (p *Pairs) Set(text string) error {
	key, value, found := strings.Cut(text, "=")
	if !found || key == "" {
		return errors.New("must be key=value")
	}
	if *p == nil {
		*p = Pairs{}
	}
	(*p)[key] = append((*p)[key], value)
	return nil
}

// Map returns the last value of each key.
func (p *Pairs) Map() map[string]string {
	last := make(map[string]string, len(*p))
	for key, values := range *p {
		last[key] = values[len(values)-1]
	}
	return last
}

func (*Pairs) String() string { return "" }

// Type implements pflag.Value.
func (*Pairs) Type() string { return "key=value" }

// unit is a number of megabytes. As in Nova, a GB is 1,024 MB.
type unit int64

const (
	megabyte unit = 1
	gigabyte unit = 1 << 10
	terabyte unit = 1 << 20
)

var suffixes = map[string]unit{
	"m": megabyte, "mb": megabyte, "mib": megabyte,
	"g": gigabyte, "gb": gigabyte, "gib": gigabyte,
	"t": terabyte, "tb": terabyte, "tib": terabyte,
}

// size is a flag that counts in one unit, and may be given in another.
type size struct {
	count *int64
	unit  unit
}

func (s size) Set(text string) error {
	text = strings.ToLower(text)
	digits := strings.TrimRight(text, "mgtib")
	given, known := suffixes[text[len(digits):]]
	if digits == text {
		given, known = s.unit, true
	}
	n, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	n *= float64(given) / float64(s.unit)
	if err != nil || !known || n != math.Trunc(n) || n < 0 || n > messages.MaxCount {
		return fmt.Errorf("must come to a whole number of %s, such as 2048 or 8G", s.Type())
	}
	*s.count = int64(n)
	return nil
}

func (s size) String() string { return strconv.FormatInt(*s.count, 10) }

func (s size) Type() string {
	if s.unit == gigabyte {
		return "GB"
	}
	return "MB"
}
