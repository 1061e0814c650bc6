package replay

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/fleet"
)

// checkReplies holds a replay against what callers were told.
func checkReplies(t *testing.T, p played, told map[string]messages.Reply) {
	t.Helper()
	if p.err != nil || len(p.warnings) > 0 || len(p.answers) != len(told) {
		t.Fatalf("%d answers to %d requests, with %v and %q", len(p.answers), len(told), p.err, p.warnings)
	}
	for _, reply := range p.replies() {
		if got, want := asJSON(reply), asJSON(told[reply.RequestID]); got != want {
			t.Fatalf("the replay says %s, but the caller was told %s", got, want)
		}
	}
}

var lags = regexp.MustCompile(`"lag":(\d+)`)

func TestEveryDecisionOfRacingWorkersIsReproduced(t *testing.T) {
	var lost, refused, other, beyondWindow int
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s := simulate(t, seed, 200)
			file := s.recording(0)
			p := playText(t, file, Options{Verify: true})
			if p.err != nil || p.player.state.Snapshot().Hash() != s.hash() {
				t.Fatalf("the replay ends in another state than the journal: %v", p.err)
			}
			if h := p.player.history; len(h.waiting)+len(h.claims)+len(h.early) > 0 {
				t.Errorf("decisions were kept beyond their use: %+v", h)
			}
			if lines := strings.Count(file, "scheduler.select_destinations"); lines != len(p.answers) {
				t.Errorf("%d request lines have %d answers", lines, len(p.answers))
			}
			checkReplies(t, p, s.told)
			tally := p.player.Tally()
			lost = lost + tally.Lost
			refused = refused + tally.Refused
			other = other + tally.Other
			for _, match := range lags.FindAllStringSubmatch(file, -1) {
				if lag, _ := strconv.Atoi(match[1]); lag > window {
					beyondWindow++
				}
			}
		})
	}
	if lost == 0 || refused == 0 || other == 0 || beyondWindow == 0 {
		t.Errorf("too tame: %d lost, %d refused, %d repeated or void, %d beyond the window", lost, refused, other, beyondWindow)
	}
}

func TestARecordingCanStartFromAnyState(t *testing.T) {
	s, beforeStart := simulate(t, 1, 60), 0
	for skip := 1; skip < len(s.entries); skip += 5 {
		p := playText(t, s.recording(skip), Options{Verify: true})
		if p.err != nil || p.player.state.Snapshot().Hash() != s.hash() {
			t.Fatalf("from record %d, the replay ends in another state than the journal: %v", skip, p.err)
		}
		beforeStart += p.player.Tally().BeforeStart
	}
	if beforeStart == 0 {
		t.Error("no decision was counted as made before the start")
	}
}

func TestAnEditedRecordingFailsVerification(t *testing.T) {
	file := simulate(t, 1, 60).recording(0)
	for _, c := range []struct{ name, from, to, want string }{
		{"a report", `"memory_mb":9216`, `"memory_mb":99216`, "differs in choice"},
		{"a request", `"flavor":{"vcpus":1,`, `"flavor":{"vcpus":100,`, "replayed: NoValidHost (ComputeFilter 6 -> 6"},
		{"a request that became invalid", `"flavor":`, `"flavour":`, "replayed: InvalidRequest"},
		{"a reply", `"instance_uuid":"vm`, `"instance_uuid":"other`, "differs in its reply"},
		{"an outcome", `"outcome":"lost"`, `"outcome":"void"`, "differs in the verdict"},
		{"a setting", `claim_ttl":["600"]`, `claim_ttl":["60"]`, "differs in its claim"},
		{"a plug-in that this program lacks", `"ComputeFilter",`, `"RackFilter",`, `cannot be reproduced: the recorded configuration`},
		{"a basis", `"basis":`, `"basis":999`, "cannot be reproduced: its basis"},
		{"a line less", `"operations":2,`, `"operations":3,`, "were removed"},
		{"a later format", `{"format":2`, `{"format":3`, "upgrade novasched"},
		{"a batch of a later format", `,"format":3`, `,"format":4`, "upgrade novasched"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if p := playText(t, strings.ReplaceAll(file, c.from, c.to), Options{Verify: true}); p.err == nil || !strings.Contains(p.err.Error(), c.want) {
				t.Errorf("the error is %v, not %q", p.err, c.want)
			}
		})
	}
}

func TestARecordingThatIsCutVerifiesUpToTheCut(t *testing.T) {
	file := simulate(t, 3, 30).recording(0)
	all := playText(t, file, Options{}).replies()
	for cut := 200; cut < len(file); cut += len(file) / 40 {
		p := playText(t, strings.TrimRight(file[:cut], "}\n"), Options{Verify: true})
		if p.err != nil || len(p.warnings) != 1 || !strings.Contains(p.warnings[0], "cut off") {
			t.Fatalf("cut at %d: %v, %q", cut, p.err, p.warnings)
		}
		if got := p.replies(); len(got) > 0 && !reflect.DeepEqual(got, all[:len(got)]) {
			t.Fatalf("cut at %d: other replies", cut)
		}
	}
}

func TestAWhatIfChangesOnlyWhatItsSettingsChange(t *testing.T) {
	s := simulate(t, 4, 200)
	file, changed := s.recording(0), 0
	same := playText(t, file, Options{Settings: packing})
	for _, a := range same.answers {
		a.Reply.Warnings = nil
		if asJSON(a.Reply) != asJSON(a.Recorded) {
			t.Fatalf("by the same settings, %s became %s", asJSON(a.Recorded), asJSON(a.Reply))
		}
	}
	spreading := maps.Clone(packing)
	spreading["filter_scheduler.ram_weight_multiplier"] = []string{"5"}
	other := playText(t, file, Options{Settings: spreading})
	for _, a := range other.answers {
		if a.Reply.Error == nil && a.Recorded.Error == nil && a.Reply.Selections[0].Host != a.Recorded.Selections[0].Host {
			changed++
		}
	}
	if changed == 0 || len(other.answers) != len(same.answers) || other.player.state.Snapshot().Hash() != s.hash() {
		t.Errorf("%d changes in %d answers, or the state is not the one that really held: %v", changed, len(other.answers), other.err)
	}
}

func TestAnExplanationIsOfTheStateThatTheWorkerSaw(t *testing.T) {
	p := playText(t, simulate(t, 5, 100).recording(27), Options{Host: "h0", Explain: func(*fleet.Answer) bool { return true }})
	var exact, inexact, taken, failures int
	for _, a := range p.answers {
		e := a.Explanation
		switch {
		case e.Caveat != "":
			inexact++
		case a.Reply.Error != nil && !sameCounts(e.Filters, a.Reply.Error):
			t.Errorf("line %d: the filters are %v, but were %v", a.Line, e.Filters, a.Reply.Error.Filters)
		case a.Reply.Error == nil && !slices.ContainsFunc(e.Ranking, func(h messages.RankedHost) bool {
			// A spare was weighed after all the instances of its claim, so its weight is another.
			spare := len(a.Reply.Selections) > 1 && e.Taken > 0
			return h.Host == a.Reply.Selections[0].Host && (spare || h.Weight == a.Reply.Selections[0].Weight)
		}):
			t.Errorf("line %d: %v is not in %v", a.Line, a.Reply.Selections[0], e.Ranking)
		default:
			exact = exact + 1
			taken = taken + e.Taken
			failures = failures + len(e.HostFailures)
		}
	}
	if p.err != nil || exact == 0 || inexact == 0 || taken == 0 || failures == 0 {
		t.Errorf("%d exact, %d inexact, %d choices taken, %d failures of h0, %v", exact, inexact, taken, failures, p.err)
	}
}

// sameCounts holds an explanation's counts against a refusal's. Those of a later instance
// cover all nodes in the explanation, so there they must be the ones that the message gives.
func sameCounts(counts []messages.FilterCount, refusal *messages.Error) bool {
	if !strings.Contains(refusal.Message, "There is room for") {
		return reflect.DeepEqual(counts, refusal.Filters)
	}
	last := counts[len(counts)-1]
	return last.End == 0 && strings.Contains(refusal.Message, fmt.Sprintf("%s left none of %d node", last.Name, last.Start))
}

func TestRequestsTypedAfterARecordingAreDecidedByItsSettings(t *testing.T) {
	file := simulate(t, 1, 0).recording(0) + ask(`, "force_hosts": ["h0", "h2", "h4"]`)
	if packed, spread := playText(t, file, Options{}).outcomes(), playText(t, file, Options{Settings: plugin.Settings{}}).outcomes(); packed == "h4" || spread != "h4" {
		t.Errorf("the recorded settings chose %q, and the defaults %q", packed, spread)
	}
}

func TestAPayloadThatJSONWouldChangeIsKeptAsItCame(t *testing.T) {
	s := simulate(t, 1, 0)
	s.store("h0", []byte("\xc1 no payload"))
	s.store("h1", []byte("{\n\"host\": \"h1\", \"vcpus\": -1}"))
	file := s.recording(0)
	p := playText(t, file, Options{Verify: true})
	if strings.Count(file, "data_base64") != 1 || len(p.warnings) != 2 || p.player.state.Snapshot().Hash() != s.hash() {
		t.Errorf("%v, %q in\n%s", p.err, p.warnings, file)
	}
}
