package messages

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

type kind uint8

const (
	kindNull kind = iota
	kindBool
	kindNumber
	kindText
	kindList
	kindMap
)

// token is one value or key. Scalars of both encodings are held as their JSON
// text, so that one set of rules reads them.
type token struct {
	kind        kind
	start, stop int32 // a scalar's text
	parent      int32
	next        int32 // the token after this one and all that it holds
}

// document is a payload whose syntax, lengths and depth were checked. It keeps
// the first error that reading it meets.
type document struct {
	tokens []token
	arena  []byte
	text   string
	err    *Error
	// format is the stored format that a report is read in. The reader ignores the fields that came with later ones.
	format int

	jsonInput   bytes.Buffer
	jsonDecoder jsontext.Decoder
}

var documents = sync.Pool{New: func() any { return new(document) }}

var errTooDeep = fmt.Errorf("must be nested at most %d deep", maxDepth)

func parse(payload []byte) *document {
	d := documents.Get().(*document)
	d.tokens = d.tokens[:0]
	d.arena = d.arena[:0]
	d.err = nil
	d.format = math.MaxInt
	var err error
	switch text := trimJSON(payload); {
	case len(text) == 0:
		d.close(d.open(kindMap, -1))
	case text[0] == '{':
		err = d.parseJSON(text)
	default:
		err = d.parseMessagePack(payload)
	}
	d.text = string(d.arena)
	if err != nil {
		d.err = Errorf(InvalidRequest, "%s: %v", d.errorPlace(err), err)
	}
	return d
}

// errorPlace names the top-level field in which parsing stopped.
func (d *document) errorPlace(err error) string {
	at := int32(len(d.tokens) - 1)
	if at < 2 || !errors.Is(err, errTooDeep) {
		return "payload"
	}
	for d.tokens[at].parent > 0 {
		at = d.tokens[at].parent
	}
	return clip(value{d, at - 1}.raw())
}

func (d *document) free() {
	d.text = ""
	d.jsonInput = bytes.Buffer{}
	if cap(d.tokens) <= 1<<14 {
		documents.Put(d)
	}
}

func (d *document) root() value { return value{d, 0} }

func (d *document) open(k kind, parent int32) int32 {
	d.tokens = append(d.tokens, token{kind: k, parent: parent, start: int32(len(d.arena))})
	return int32(len(d.tokens) - 1)
}

func (d *document) close(at int32) {
	d.tokens[at].stop, d.tokens[at].next = int32(len(d.arena)), int32(len(d.tokens))
}

// path names a token as in flavor.extra_specs or instance_uuids[2].
func (d *document) path(at int32) string {
	parent := d.tokens[at].parent
	if parent < 0 {
		return ""
	}
	if d.tokens[parent].kind == kindMap {
		return joinPath(d.path(parent), value{d, at - 1}.raw())
	}
	index := 0
	for i := parent + 1; i != at; i = d.tokens[i].next {
		index++
	}
	return fmt.Sprintf("%s[%d]", d.path(parent), index)
}

func joinPath(path, key string) string {
	key = clip(key)
	if quoted := strconv.Quote(key); len(quoted) != len(key)+2 || key == "" {
		key = quoted
	}
	return strings.TrimPrefix(path+"."+key, ".")
}

// clip shortens users' text for a message.
func clip(text string) string {
	const most = 64
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "..."
}
