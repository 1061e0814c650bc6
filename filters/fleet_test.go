package filters

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

type (
	texts  = map[string]string
	report = messages.NodeReport
)

// trial runs one filter for one request over a small fleet.
type trial struct {
	name     string
	filter   string
	settings plugin.Settings
	spec     plugin.RequestSpec
	request  messages.Request
	// passing names the hosts that pass, in order, with spaces between them.
	passing string
	// reason is that of the first host that fails, and invalid a part of Prepare's error.
	reason, invalid string
}

func newFleet(ops ...state.Op) *state.HostStateMap {
	fleet := state.New()
	for _, op := range ops {
		if r, isReport := op.(*report); isReport {
			r.Node = cmp.Or(r.Node, r.Host)
		}
	}
	fold(fleet, 0, ops...)
	return fleet
}

func fold(fleet *state.HostStateMap, at time.Duration, ops ...state.Op) {
	fleet.Apply(&state.Record{Seq: fleet.Seq() + 1, Time: time.Unix(1e9, 0).Add(at), Batch: state.Batch{Ops: ops}})
}

func aggregate(name, hosts string, metadata texts) state.Op {
	return &messages.UpdateAggregates{Aggregates: []messages.Aggregate{{Name: name, Hosts: strings.Fields(hosts), Metadata: metadata}}}
}

func demanding(class string, n int64) plugin.RequestSpec {
	return plugin.RequestSpec{Demand: []state.Amount{{Class: class, N: n}}}
}

func withSpecs(specs texts) messages.Request {
	return messages.Request{Flavor: messages.Flavor{ExtraSpecs: specs}}
}

func withHint(name string, values ...string) messages.Request {
	return messages.Request{SchedulerHints: map[string][]string{name: values}}
}

func prepareOf(t *testing.T, name string, settings plugin.Settings) Prepare {
	t.Helper()
	f, found := Lookup(name)
	if !found {
		t.Fatalf("%s is not registered", name)
	}
	prepare, err := f.New(settings)
	if err != nil {
		t.Fatal(err)
	}
	return prepare
}

func (c trial) prepare(t *testing.T, fleet *state.HostStateMap) (Check, error) {
	t.Helper()
	spec := c.spec
	spec.Request = &c.request
	spec.Fleet = fleet
	spec.Instance = cmp.Or(spec.Instance, "new")
	spec.Group = fleet.Draft([]string{spec.Instance}, c.request.InstanceGroup).Census()
	return prepareOf(t, c.filter, c.settings)(&spec)
}

func passes(check Check, h *state.HostState) bool {
	unmet := func(n state.Need) bool { return h.Room(n.Limit) < n.Amount }
	return !slices.ContainsFunc(check.Needs, unmet) && (check.Passes == nil || check.Passes(h))
}

// run also holds every check to what it promises the scheduler.
func run(t *testing.T, filter string, fleet *state.HostStateMap, trials []trial) {
	t.Helper()
	for _, c := range trials {
		c.filter = cmp.Or(c.filter, filter)
		t.Run(c.name, func(t *testing.T) {
			check, err := c.prepare(t, fleet)
			if err != nil || c.invalid != "" {
				if err == nil || c.invalid == "" || !strings.Contains(err.Error(), c.invalid) {
					t.Fatalf("error %v, want one with %q", err, c.invalid)
				}
				return
			}
			var passing, reasons []string
			for _, h := range fleet.Nodes() {
				if passes(check, h) {
					passing = append(passing, h.Node())
				} else {
					reasons = append(reasons, check.Reason(h))
				}
			}
			if got := strings.Join(passing, " "); got != c.passing {
				t.Errorf("passing %q, want %q; reasons %q", got, c.passing, reasons)
			}
			if slices.Contains(reasons, "") || c.reason != "" && (reasons == nil || reasons[0] != c.reason) {
				t.Errorf("reasons %q, want first %q", reasons, c.reason)
			}
			checkPromises(t, check, fleet)
		})
	}
	checkKeys(t, filter, fleet, trials)
}

func checkPromises(t *testing.T, check Check, fleet *state.HostStateMap) {
	t.Helper()
	byKind := map[state.Kind]bool{}
	for _, h := range fleet.Nodes() {
		verdict := passes(check, h)
		if other, seen := byKind[h.Kind()]; seen && check.Reads == ReadsKind && other != verdict {
			t.Errorf("declares ReadsKind, but judges %s unlike another node of its kind", h.Node())
		}
		byKind[h.Kind()] = verdict
		if verdict && check.Only != nil && !slices.Contains(check.Only, h.Host()) {
			t.Errorf("passes %s, which is not in Only %q", h.Host(), check.Only)
		}
	}
}

// checkKeys wants the same verdicts from trials whose checks a scheduler would take for one.
func checkKeys(t *testing.T, filter string, fleet *state.HostStateMap, trials []trial) {
	t.Helper()
	seen := map[[2]string]trial{}
	for _, c := range trials {
		c.filter = cmp.Or(c.filter, filter)
		if check, _ := c.prepare(t, fleet); c.settings == nil && check.Reads >= ReadsIdentity {
			key := [2]string{c.filter, check.Key}
			if other, found := seen[key]; found && other.passing != c.passing {
				t.Errorf("%q and %q share the key %q", other.name, c.name, check.Key)
			}
			seen[key] = c
		}
	}
}
