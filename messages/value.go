package messages

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// value reads one token by the protocol's rules. A reader that fails records
// the error in the document and returns a zero.
type value struct {
	doc *document
	at  int32
}

func (v value) kind() kind { return v.doc.tokens[v.at].kind }

// raw shares the whole document's memory: clone it to keep it.
func (v value) raw() string {
	t := v.doc.tokens[v.at]
	return v.doc.text[t.start:t.stop]
}

func (v value) fail(format string, args ...any) {
	if v.doc.err == nil {
		v.doc.err = Errorf(InvalidRequest, "%s: %s", cmp.Or(v.doc.path(v.at), "payload"), fmt.Sprintf(format, args...))
	}
}

func (v value) mustBe(what string) {
	found := clip(v.raw())
	switch v.kind() {
	case kindNull:
		found = "null"
	case kindText:
		found = strconv.Quote(found)
	case kindList:
		found = "a list"
	case kindMap:
		found = "a map"
	case kindBool, kindNumber:
	}
	v.fail("must be %s, not %s", what, found)
}

// require fails unless this map's field was given.
func (v value) require(field string, given bool) {
	if !given && v.doc.err == nil {
		v.doc.err = Errorf(InvalidRequest, "%s: is required", joinPath(v.doc.path(v.at), field))
	}
}

// unknown fails with the nearest field of the struct that was being read.
func (v value) unknown(key string, message any) {
	var known []string
	for field := range reflect.TypeOf(message).Elem().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		known = append(known, name)
	}
	v.fail("is no known field; did you mean %q?", Nearest(key, known))
}

// members yields what a list holds, or a map's keys and values in turn.
func (v value) members() iter.Seq2[int, value] {
	return func(yield func(int, value) bool) {
		tokens := v.doc.tokens
		for i, at := 0, v.at+1; at < tokens[v.at].next && v.doc.err == nil; i, at = i+1, tokens[at].next {
			if !yield(i, value{v.doc, at}) {
				return
			}
		}
	}
}

// fields yields a map's members that are not null.
func (v value) fields() iter.Seq2[string, value] {
	return func(yield func(string, value) bool) {
		if v.kind() != kindMap {
			v.mustBe("a map")
			return
		}
		tokens := v.doc.tokens
		seen := make([]string, 0, 32)
		for at := v.at + 1; at < tokens[v.at].next && v.doc.err == nil; at = tokens[at+1].next {
			key, field := value{v.doc, at}.raw(), value{v.doc, at + 1}
			if field.kind() == kindNull {
				continue
			}
			seen = append(seen, key)
			if !yield(key, field) {
				return
			}
		}
		if key, found := firstRepeat(seen); found {
			v.fail("must have the key %q once", clip(key))
		}
	}
}

// firstRepeat may reorder its argument.
func firstRepeat(names []string) (string, bool) {
	slices.Sort(names)
	for i := 1; i < len(names); i++ {
		if names[i] == names[i-1] {
			return names[i], true
		}
	}
	return "", false
}

func listOf[T any](v value, read func(value) T) []T {
	if v.kind() != kindList {
		v.mustBe("a list")
		return nil
	}
	n := 0
	for range v.members() {
		n++
	}
	if n == 0 {
		return nil
	}
	list := make([]T, 0, min(n, 1024))
	for _, member := range v.members() {
		list = append(list, read(member))
	}
	return list
}

func mapOf[T any](v value, read func(value) T) map[string]T {
	var result map[string]T
	for key, field := range v.fields() {
		if len(key) > MaxNameBytes {
			field.fail("must have a name of at most %d bytes, not %d", MaxNameBytes, len(key))
		}
		if result == nil {
			result = map[string]T{}
		}
		result[strings.Clone(key)] = read(field)
	}
	return result
}

// float is NaN for what is no decimal number.
func (v value) float() float64 {
	if k := v.kind(); k != kindNumber && k != kindText {
		return math.NaN()
	}
	text := strings.TrimSpace(v.raw())
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsInf(f, 0) || strings.ContainsAny(text, "xX_") {
		return math.NaN()
	}
	return f
}

func (v value) number() float64 {
	f := v.float()
	if math.IsNaN(f) {
		v.mustBe("a finite number")
	}
	return f
}

func (v value) whole(least, most int64) int64 {
	if f := v.float(); f == math.Trunc(f) && f >= float64(least) && f <= float64(most) {
		return int64(f)
	}
	v.mustBe(fmt.Sprintf("a whole number from %d to %d", least, most))
	return 0
}

func (v value) count() int64 { return v.whole(0, MaxCount) }

func (v value) ratio() float64 {
	if f := v.float(); f >= 0 && f <= MaxRatio {
		return math.Abs(f) // never -0
	}
	v.mustBe("a number from 0 to 1000000")
	return 0
}

func (v value) boolean() bool {
	if k := v.kind(); k == kindBool || k == kindText {
		if yes := strings.EqualFold(v.raw(), "true"); yes || strings.EqualFold(v.raw(), "false") {
			return yes
		}
	}
	v.mustBe("true or false")
	return false
}

func (v value) string() string {
	if v.kind() != kindText {
		v.mustBe("a string")
		return ""
	}
	return strings.Clone(v.raw())
}

// text also takes a number or a boolean, as it is written.
func (v value) text() string {
	if k := v.kind(); k == kindNumber || k == kindBool {
		return strings.Clone(v.raw())
	}
	return v.string()
}

// name may be empty, which stands for an absent field.
func (v value) name() string {
	name := v.string()
	if len(name) > MaxNameBytes {
		v.fail("must be at most %d bytes long, not %d", MaxNameBytes, len(name))
	}
	return name
}

func (v value) id() string {
	id := v.name()
	if id == "" {
		v.fail("must not be empty")
	}
	return id
}

func (v value) host() string {
	host := v.string()
	if err := CheckHost(host); err != nil {
		v.fail("%v", err)
	}
	return host
}

// strings takes a single string as a list of one.
func (v value) strings(read func(value) string) []string {
	if v.kind() == kindText {
		return []string{read(v)}
	}
	return listOf(v, read)
}

func (v value) ids() []string { return v.strings(value.id) }

// tuple reads a list of exactly as many names as it is given room for.
func (v value) tuple(into []string, shape string) {
	names := listOf(v, value.name)
	if len(names) != len(into) {
		v.fail("must be %s", shape)
	}
	copy(into, names)
}

func (v value) time() *Time {
	t, err := time.Parse(time.RFC3339Nano, v.string())
	if err != nil {
		v.mustBe("an RFC 3339 time such as 2026-01-01T00:00:00Z")
	}
	return &Time{t.UTC()}
}
