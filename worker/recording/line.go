package recording

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/novasched/novasched/messages"
)

// A topic is a subject without its prefix and its host. The table of operations names more than these.
type topic string

const (
	topicReport    topic = "compute.state"
	topicHeartbeat topic = "compute.heartbeat"

	rpcTopics   = "scheduler."
	topicSelect = topic(rpcTopics + messages.MethodSelectDestinations)

	topicStart    topic = "recording.start"
	topicState    topic = "recording.state"
	topicBatch    topic = "recording.batch"
	topicConfig   topic = "recording.configuration"
	topicDecision topic = "recording.decision"
)

// isWhole says whether a subject ends with the topic, and so names no host.
func (t topic) isWhole() bool {
	if o := operationsByTopic[t]; o != nil {
		return o.hostOf == nil
	}
	return t == topicStart || t == topicState || t == topicBatch
}

func (t topic) subject(prefix messages.Prefix, host string) string {
	if !t.isWhole() {
		return string(prefix) + "." + string(t) + "." + host
	}
	return string(prefix) + "." + string(t)
}

// line is one message of a file. Its data is reused by the next line.
type line struct {
	number int
	time   time.Time // zero if the line has none
	topic  topic
	host   string
	data   []byte
	// changeID is what a change had in its messages.ChangeIDHeader.
	changeID string
}

func (l *line) setSubject(subject string) error {
	for rest, more := subject, true; more; {
		_, rest, more = strings.Cut(rest, ".")
		if topic(rest).isWhole() {
			l.topic = topic(rest)
			return nil
		}
		for _, t := range []topic{topicReport, topicHeartbeat} {
			if tail, found := strings.CutPrefix(rest, string(t)); found && strings.HasPrefix(tail, ".") {
				l.topic, l.host = t, tail[1:]
				return nil
			}
		}
	}
	known := []string{messages.DefaultPrefix.Report("HOST"), messages.DefaultPrefix.Heartbeat("HOST")}
	for _, method := range messages.Methods() {
		known = append(known, messages.DefaultPrefix.RPC(method))
	}
	return fmt.Errorf("the subject %.300q is unknown; did you mean %s?", subject, messages.Nearest(subject, known))
}

// splitter takes lines apart. It leaves the judging of their data to package messages.
type splitter struct {
	input   bytes.Buffer
	decoder jsontext.Decoder
	text    []byte
	// Many lines in a row have the same time.
	timeText string
	time     time.Time
}

var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// split returns an error that wraps io.ErrUnexpectedEOF for the first part of a line.
func (s *splitter) split(text []byte) (l line, err error) {
	if text[0] != '{' {
		return l, fmt.Errorf(`must be a JSON map, as in {"subject": ..., "data": {...}}, not %.40q`, text)
	}
	s.input = *bytes.NewBuffer(text)
	s.decoder.Reset(&s.input, lenient...)
	_, err = s.decoder.ReadToken()
	for err == nil && s.decoder.PeekKind() != '}' {
		err = s.member(&l)
	}
	if err == nil {
		_, err = s.decoder.ReadToken()
	}
	switch syntax, broken := errors.AsType[*jsontext.SyntacticError](err); {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return l, fmt.Errorf("must be a whole JSON map on one line: %w", io.ErrUnexpectedEOF)
	case broken:
		return l, fmt.Errorf("must be valid JSON, but breaks at column %d: %w", syntax.ByteOffset+1, syntax.Err)
	case err != nil:
		return l, err
	case int(s.decoder.InputOffset()) < len(text):
		return l, fmt.Errorf("must hold one JSON map, but goes on at column %d", s.decoder.InputOffset()+1)
	case l.topic == "":
		return l, errors.New("subject is missing")
	}
	return l, nil
}

func (s *splitter) member(l *line) error {
	key, err := s.decoder.ReadValue()
	if err != nil {
		return err
	}
	s.text, _ = jsontext.AppendUnquote(s.text[:0], key)
	name := ""
	if i := slices.IndexFunc(lineKeys, func(known string) bool { return known == string(s.text) }); i >= 0 {
		name = lineKeys[i]
	}
	value, err := s.decoder.ReadValue()
	switch {
	case err != nil || name == "" || value[0] == 'n':
		return err
	case name == "data":
		l.data = value
		return nil
	case value[0] != '"':
		return fmt.Errorf("%s must be a string, not %.40s", name, value)
	}
	s.text, _ = jsontext.AppendUnquote(s.text[:0], value)
	switch name {
	case "subject":
		return l.setSubject(string(s.text))
	case "change_id":
		l.changeID = string(s.text)
	case "time":
		err = s.parseTime()
		l.time = s.time
	default:
		l.data, err = base64.StdEncoding.AppendDecode(nil, s.text)
		if err != nil {
			err = fmt.Errorf("data_base64: %w", err)
		}
	}
	return err
}

var lineKeys = []string{"time", "subject", "data", "data_base64", "change_id"}

func (s *splitter) parseTime() error {
	if s.timeText == string(s.text) && s.timeText != "" {
		return nil
	}
	text := strings.Replace(strings.ToUpper(string(s.text)), " ", "T", 1)
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t, err = time.Parse("2006-01-02T15:04:05Z0700", text) // as strftime's %z writes it
	}
	// The fold counts nanoseconds in 64 bits, and adds lifetimes to them.
	if err != nil || t.Year() < 1970 || t.Year() > 2150 {
		return fmt.Errorf("time must be as in 2026-01-01T00:00:00Z, with a zone, in the years 1970 to 2150, not %.60q", s.text)
	}
	s.timeText, s.time = string(s.text), t.UTC()
	return nil
}
