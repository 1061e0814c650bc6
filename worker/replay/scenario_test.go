package replay

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/fleet"
)

func tempFile(t testing.TB, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.jsonl")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// played is all that a file gave.
type played struct {
	player   *Player
	answers  []*fleet.Answer
	warnings []string
	err      error
}

func playText(t testing.TB, content string, options Options) (p played) {
	t.Helper()
	options.Warn = func(text string) { p.warnings = append(p.warnings, text) }
	p.player, p.err = Open(tempFile(t, content), options)
	if p.err != nil {
		return p
	}
	defer func() { _ = p.player.Close() }()
	for {
		answer, err := p.player.Next(t.Context())
		if err != nil {
			if !errors.Is(err, io.EOF) {
				p.err = err
			}
			return p
		}
		p.answers = append(p.answers, answer)
	}
}

func each[From, To any](list []From, convert func(From) To) (converted []To) {
	for _, item := range list {
		converted = append(converted, convert(item))
	}
	return converted
}

func (p played) replies() []messages.Reply {
	return each(p.answers, func(a *fleet.Answer) messages.Reply { return a.Reply })
}

// outcomes names each reply's first host, or its error code.
func (p played) outcomes() string {
	return strings.Join(each(p.answers, func(a *fleet.Answer) string {
		if a.Reply.Error != nil {
			return string(a.Reply.Error.Code)
		}
		return a.Reply.Selections[0].Host
	}), " ")
}

func typed(topic, data string) string {
	return fmt.Sprintf(`{"subject": "nova.%s", "data": %s}`+"\n", topic, data)
}

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// at gives the first of some lines a time.
func at(seconds int, lines string) string {
	return fmt.Sprintf(`{"time": %q, `, epoch.Add(time.Duration(seconds)*time.Second).Format(time.RFC3339)) + lines[1:]
}

func beat(host string) string { return typed("compute.heartbeat."+host, "null") }

func node(host string, memoryMB int) string {
	return typed("compute.state."+host, fmt.Sprintf(`{"host": %q, "vcpus": 8, "memory_mb": %d}`, host, memoryMB)) + beat(host)
}

func ask(more string) string {
	return typed("scheduler.select_destinations", `{"flavor": {"vcpus": 1, "memory_mb": 1024}`+more+`}`)
}

func zipped(text string) string {
	var out bytes.Buffer
	zipper := gzip.NewWriter(&out)
	_, _ = io.WriteString(zipper, text)
	_ = zipper.Close()
	return out.String()
}

func TestScenario(t *testing.T) {
	a := at(0, node("a", 1024))
	vm := `, "instance_uuids": ["vm"]`
	release := typed("scheduler.release", `{"instance_uuids": "vm"}`)
	for _, c := range []struct{ name, file, want, warning, failure string }{
		{name: "an empty file has no answers"},
		{name: "a claim holds until it is released", file: a + ask(vm) + ask("") + release + ask(""), want: "a NoValidHost a"},
		{name: "a claim expires by the file's clock", file: a + ask("") + at(599, beat("a")) + ask("") + at(600, ask("")), want: "a NoValidHost a"},
		{name: "a silent host is down", file: a + at(61, ask("")), want: "NoValidHost"},
		{name: "lines before the first time take that time", file: node("a", 1024) + at(0, ask("")), want: "a"},
		{name: "a file needs no time at all", file: node("a", 1024) + ask(""), want: "a"},
		{name: "the clock does not go back", file: a + at(-100, beat("a")) + at(50, ask("")), want: "a", warning: "line 3: its time is before"},
		{name: "a node that only heartbeats is removed", file: a + at(86400, beat("a")) + ask(""), want: "NoValidHost"},
		{name: "a node that reports stays", file: a + at(86399, node("a", 1024)) + at(86400, ask("")), want: "a"},
		{
			name: "a repeat claims nothing, and is superseded after a release", want: "a a Superseded",
			file: a + ask(vm+`, "request_id": "r"`) + ask(vm+`, "request_id": "r"`) + release + ask(vm+`, "request_id": "r"`),
		},
		{name: "a dry run claims nothing", file: a + ask(`, "dry_run": true`) + ask(""), want: "a a"},
		{name: "an invalid request gets its reply", file: a + ask(`, "flavour": 1`) + ask(`, "flavor": {}`) + ask(""), want: "InvalidRequest InvalidRequest a"},
		{name: "a bad report leaves the last good one", file: a + typed("compute.state.a", `{"host": "a", "vcpus": -1}`) + ask(""), want: "a", warning: "line 3: an event of \"a\" is dropped: vcpus"},
		{name: "a report for another host is dropped", file: typed("compute.state.b", `{"host": "a", "vcpus": 8, "memory_mb": 1024}`) + beat("a") + ask(""), want: "NoValidHost", warning: "line 1"},
		{name: "an invalid change changes nothing", file: a + typed("scheduler.delete_node", `{"host": "a", "nod": "a"}`) + ask(""), want: "a", warning: "line 3"},
		{name: "a listing is passed over", file: a + typed("scheduler.hosts", "{}") + ask(""), want: "a"},
		{name: "any prefix and dotted hosts do", file: strings.ReplaceAll(node("a.scheduler.release", 1024)+ask(""), "nova.", "eu.one."), want: "a.scheduler.release"},
		{name: "a file that is cut plays up to the cut", file: a + ask("") + ask("")[:40], want: "a", warning: "line 4: the file is cut off"},
		{name: "so does one that ends in zeros", file: a + ask("") + ask("")[:40] + "\x00\x00\x00", want: "a", warning: "cut off"},
		{name: "so does a gzip file without its end", file: zipped(a + ask(""))[:len(zipped(a+ask("")))-8], want: "a", warning: "cut off"},
		{name: "a last line needs no newline", file: a + strings.TrimSpace(ask("")), want: "a"},
		{name: "an unfinished line in the middle is bad", file: a + ask("") + ask("")[:40] + "\n" + ask(""), want: "a", failure: "line 4: must be a whole JSON map"},
		{name: "a mistyped subject gets a suggestion", file: "\n# note\n" + typed("scheduler.select_destination", "{}"), failure: "line 3: the subject \"nova.scheduler.select_destination\" is unknown; did you mean nova.scheduler.select_destinations"},
		{name: "a line needs a subject", file: `{"data": {}}`, failure: "line 1: subject is missing"},
		{name: "a time needs a zone", file: `{"time": "2026-01-01T00:00:00", "subject": "nova.scheduler.hosts"}`, failure: "line 1: time must be"},
		{name: "a line holds one map", file: strings.TrimSpace(ask("")) + ask(""), failure: "line 1: must hold one JSON map"},
		{name: "broken JSON is located", file: a + `{"subject": nova}`, failure: "line 3: must be valid JSON, but breaks at column"},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := playText(t, c.file, Options{})
			if got := p.outcomes(); got != c.want {
				t.Errorf("the answers are %q, not %q", got, c.want)
			}
			if got := strings.Join(p.warnings, "\n"); !strings.Contains(got, c.warning) || c.warning == "" && got != "" {
				t.Errorf("the warnings are %q, not %q", got, c.warning)
			}
			if (p.err == nil) != (c.failure == "") || p.err != nil && !strings.Contains(p.err.Error(), c.failure) {
				t.Errorf("the error is %v, not %q", p.err, c.failure)
			}
		})
	}
}

func TestHowAFileIsSavedDoesNotChangeEvenItsRandomChoices(t *testing.T) {
	file := node("a", 1<<20) + node("b", 1<<20) + node("c", 1<<20) + strings.Repeat(ask(""), 20)
	options := Options{Settings: plugin.Settings{"filter_scheduler.host_subset_size": {"3"}}}
	want := playText(t, file, options).replies()
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(file)
	for name, variant := range map[string]string{
		"gzip": zipped(file), "UTF-16": utf16, "BOM and CRLF": "\ufeff" + strings.ReplaceAll(file, "\n", "\r\n"),
		"comments and blank lines": strings.ReplaceAll(file, "\n", "\n\n  # a note\n\t"),
		"lone CRs":                 "# a note\r" + strings.ReplaceAll(file, "\n", "\r"),
		"a loose time":             `{"time": "2026-01-01 00:00:00+0100", ` + file[1:],
		"other keys":               strings.ReplaceAll(file, `{"subject"`, `{"seq": [1], "subject"`),
	} {
		if p := playText(t, variant, options); p.err != nil || len(want) != 20 || !reflect.DeepEqual(p.replies(), want) {
			t.Errorf("%s: %v, %s", name, p.err, p.outcomes())
		}
	}
}

func TestASilentNodeGoesWithItsLastClaim(t *testing.T) {
	file := at(0, node("a", 4096)) + ask(`, "instance_uuids": ["vm"]`) + at(200, beat("a")) + ask(`, "dry_run": true`) +
		typed("scheduler.release", `{"instance_uuids": "vm"}`) + ask("")
	p := playText(t, file, Options{Settings: plugin.Settings{"novasched.node_expiry": {"100"}, "novasched.claim_ttl": {"0"}}})
	if got := p.outcomes(); got != "a a NoValidHost" || p.player.state.Len() != 0 {
		t.Errorf("the answers are %q, and %d nodes are left", got, p.player.state.Len())
	}
}

func TestUntilShowsTheFleetAtThatVeryTime(t *testing.T) {
	file := at(0, node("a", 4096)) + at(10, ask("")) + at(1000, ask(""))
	for seconds, want := range map[int]messages.HostRow{9: {Up: true}, 10: {Up: true, PendingClaims: 1}, 100: {PendingClaims: 1}, 610: {}} {
		got := playText(t, file, Options{Until: epoch.Add(time.Duration(seconds) * time.Second)}).player.fleet.Hosts()[0]
		if got.Up != want.Up || got.PendingClaims != want.PendingClaims {
			t.Errorf("after %d s: %+v", seconds, got)
		}
	}
	if p := playText(t, file, Options{Until: epoch.Add(-time.Second)}); p.err == nil {
		t.Error("a time before the file's start was accepted")
	}
}

func TestALoadedFleetAnswersFurtherRequests(t *testing.T) {
	player, err := Load(t.Context(), tempFile(t, node("a", 2048)+ask("")), Options{})
	if err != nil {
		t.Fatal(err)
	}
	var codes []messages.Code
	for _, vcpus := range []int64{-1, 1, 1} {
		reply, err := player.fleet.Schedule(messages.Request{Flavor: messages.Flavor{VCPUs: vcpus, MemoryMB: 1024}})
		codes = append(codes, "")
		if err != nil {
			t.Fatal(err)
		} else if reply.Error != nil {
			codes[len(codes)-1] = reply.Error.Code
		}
	}
	if !slices.Equal(codes, []messages.Code{messages.InvalidRequest, "", messages.NoValidHost}) {
		t.Errorf("the replies are %q", codes)
	}
}

func FuzzFile(f *testing.F) {
	f.Add(at(0, node("a", 1024)) + ask("") + at(700, ask(`, "num_instances": 2`)))
	f.Add(zipped(node("a", 1024) + "# note\n" + ask(""))[:60])
	f.Add(simulate(f, 1, 12).recording(0))
	f.Add(simulate(f, 2, 12).recording(12))
	f.Fuzz(func(t *testing.T, file string) {
		for _, options := range []Options{{Verify: true}, {Settings: plugin.Settings{}, Explain: func(*fleet.Answer) bool { return true }}} {
			p := playText(t, file, options)
			if p.err != nil && !strings.Contains(p.err.Error(), "line ") {
				t.Errorf("the error names no line: %v", p.err)
			}
			for _, reply := range p.replies() {
				if _, err := messages.JSON.Marshal(reply); err != nil {
					t.Error(err)
				}
			}
		}
	})
}
