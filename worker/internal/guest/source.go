package guest

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/novasched/novasched/messages"
)

// source is a flavor and an image. It keeps the first mistake found in them;
// after one, its methods return values that are safe but mean nothing.
type source struct {
	flavor *messages.Flavor
	image  map[string]string
	err    error
}

// setting is an extra spec or an image property. An empty value is not set.
type setting struct {
	key, value string
	ofImage    bool
}

func (v setting) set() bool { return v.value != "" }

// or returns v if it is set, else other.
func (v setting) or(other setting) setting {
	if v.set() {
		return v
	}
	return other
}

func (v setting) String() string {
	if v.ofImage {
		return fmt.Sprintf("image property %.64s=%.64q", v.key, v.value)
	}
	return fmt.Sprintf("extra spec %.64s=%.64q", v.key, v.value)
}

// yes reads a boolean as Nova does: what is not plainly true is false.
func (v setting) yes() bool {
	return slices.Contains([]string{"1", "t", "true", "on", "y", "yes"}, strings.ToLower(strings.TrimSpace(v.value)))
}

func (s *source) fail(format string, args ...any) {
	if s.err == nil {
		s.err = fmt.Errorf(format, args...)
	}
}

func (s *source) conflict(a, b setting) { s.fail("%v conflicts with %v", a, b) }

func (s *source) extraSpec(key string) setting {
	return setting{key: key, value: s.flavor.ExtraSpecs[key]}
}

func (s *source) property(key string) setting {
	return setting{key: key, value: s.image[key], ofImage: true}
}

// both returns the extra spec hw:name and the image property hw_name.
func (s *source) both(name string) (flavor, image setting) {
	return s.extraSpec("hw:" + name), s.property("hw_" + name)
}

// choice is both, for a setting that takes one of a few words.
func (s *source) choice(name string, words ...string) (flavor, image setting) {
	flavor, image = s.both(name)
	s.oneOf(flavor, words...)
	s.oneOf(image, words...)
	return flavor, image
}

func (s *source) oneOf(v setting, words ...string) {
	if v.set() && !slices.Contains(words, v.value) {
		s.fail("%v must be one of %s", v, strings.Join(words, ", "))
	}
}

func (s *source) number(v setting, least, most int64) int64 {
	n, ok := parseCount(v.value)
	if !ok || n < least || n > most {
		s.fail("%v must be a whole number from %d to %d", v, least, most)
		return least
	}
	return n
}

func parseCount(text string) (int64, bool) {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	return n, err == nil && n >= 0 && n <= messages.MaxCount
}
