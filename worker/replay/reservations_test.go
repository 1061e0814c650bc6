package replay

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/planner"
	"github.com/novasched/novasched/worker/recording"
)

var reservationSeeds = flag.Int("failover-seeds", 2, "how many seeded fleets of each size the test of failover reservations fills")
var failoverHosts = flag.String("failover-hosts", "12,40", "the sizes of those fleets")

// site is a scenario in the making, with a name for each step.
type site struct {
	*testing.T
	lines    strings.Builder
	scenario *recording.Scenario
	settings plugin.Settings
}

func newSite(t *testing.T) *site {
	s := &site{T: t, settings: plugin.Settings{
		"filter_scheduler.enabled_filters": {"ComputeFilter", "ServerGroupAntiAffinityFilter", "NUMATopologyFilter"},
	}}
	s.scenario = recording.NewScenario(&s.lines, messages.DefaultPrefix, epoch)
	return s
}

func (s *site) add(lines ...any) {
	for _, line := range lines {
		s.scenario.Add(line)
	}
}

func (s *site) host(name string, gb int64, change ...func(*messages.NodeReport)) {
	report := &messages.NodeReport{Host: name, VCPUs: gb / 4, MemoryMB: gb << 10, LocalGB: 20 * gb}
	for _, apply := range change {
		apply(report)
	}
	s.add(report, &messages.Heartbeat{Host: name})
}

func sized(gb int64) messages.Flavor {
	return messages.Flavor{VCPUs: max(1, gb/4), MemoryMB: gb << 10, RootGB: 10}
}

func (s *site) ask(project string, gb int64, ids ...string) {
	s.add(&messages.Request{InstanceUUIDs: ids, ProjectID: project, Flavor: sized(gb)})
}

func (s *site) reserve(name string, count, gb int64) {
	s.add(&messages.Reserve{Name: name, Count: count, Request: messages.Request{ProjectID: "shop", Flavor: sized(gb)}})
}

// play starts each placed instance at once, and ends it on a release.
func (s *site) play() played {
	s.Helper()
	must(s.T, s.scenario.Flush())
	p := playText(s, s.lines.String(), Options{Settings: s.settings, Confirm: true})
	must(s.T, p.err)
	return p
}

// expect plays the scenario so far, and checks the outcomes of its requests, and its first reservation's slots.
func (s *site) expect(outcomes string, used, held, short int64) (played, messages.ReservationRow) {
	s.Helper()
	p := s.play()
	rows, err := p.player.Fleet().Reservations()
	must(s.T, err)
	row := append(rows, messages.ReservationRow{})[0]
	if p.outcomes() != outcomes || row.Used != used || row.Held != held || row.Short != short {
		s.Fatalf("got %q with %d used, %d held and %d short; want %q with %d, %d and %d\n%q",
			p.outcomes(), row.Used, row.Held, row.Short, outcomes, used, held, short, p.warnings)
	}
	fork, err := p.player.Fleet().Fork()
	must(s.T, err)
	if fork.State().Snapshot().Hash() != p.player.Fleet().State().Snapshot().Hash() {
		s.Fatal("a snapshot loses something")
	}
	return p, row
}

func TestOnlyTheProjectsOwnRequestsTakeItsSlots(t *testing.T) {
	s := newSite(t)
	s.host("a", 76)
	s.reserve("launch", 2, 32)
	s.ask("other", 32, "stranger")
	s.add(&messages.Request{ProjectID: "other", Flavor: sized(32), ForceHosts: []string{"a"}})
	s.ask("shop", 16, "another size")
	s.ask("shop", 32, "first")
	p, _ := s.expect("NoValidHost NoValidHost NoValidHost a", 1, 1, 0)
	if message := p.answers[0].Reply.Error.Message; !strings.Contains(message, "12 GB left, and 64 GB held for a reservation") || strings.Contains(message, "launch") {
		t.Errorf("a stranger is told %q", message)
	}
	if row := p.player.Fleet().Hosts()[0]; row.MemoryMBUsed != 32<<10 || row.HeldByClass()[state.MemoryMB] != 32<<10 {
		t.Errorf("the host shows %d MB used and %v held", row.MemoryMBUsed, row.HeldByClass())
	}

	s.add(&messages.Release{InstanceUUIDs: []string{"first"}})
	s.ask("other", 32, "after the first has gone")
	s.expect("NoValidHost NoValidHost NoValidHost a NoValidHost", 0, 2, 0)
	s.add(&messages.Unreserve{Name: "launch"})
	s.ask("other", 32, "at last")
	s.expect("NoValidHost NoValidHost NoValidHost a NoValidHost a", 0, 0, 0)
}

func TestARequestTakesTheSlotsAndThenOpenRoom(t *testing.T) {
	s := newSite(t)
	s.host("a", 64)
	s.host("b", 32)
	s.reserve("launch", 2, 32)
	s.ask("shop", 32, "1", "2", "3", "4")
	s.ask("shop", 32, "1", "2", "3")
	s.expect("NoValidHost a", 2, 0, 0)
}

func TestAReservationIsMadeWholeOrNotAtAll(t *testing.T) {
	s := newSite(t)
	s.host("a", 100)
	s.reserve("launch", 5, 32)
	s.ask("other", 100, "all of it")
	if p, _ := s.expect("a", 0, 0, 0); len(p.warnings) != 1 || !strings.Contains(p.warnings[0], "Only 3 of the 5") {
		t.Errorf("the warnings are %q", p.warnings)
	}
}

func TestSlotsMoveOffADrainedHostOrShowAsShort(t *testing.T) {
	s := newSite(t)
	s.host("a", 64)
	s.reserve("launch", 2, 32)
	s.host("b", 32)
	s.add(&messages.UpdateService{Host: "a", Disabled: new(true)})
	if _, row := s.expect("", 0, 1, 1); row.Nodes[0].Host != "b" {
		t.Errorf("the slot is on %v", row.Nodes)
	}
	s.add(&messages.UpdateService{Host: "a", Disabled: new(false)})
	s.expect("", 0, 2, 0)
	s.add(&messages.DeleteNode{Host: "b"})
	s.ask("other", 32, "too late")
	s.expect("NoValidHost", 0, 2, 0)
}

func TestASlotHoldsItsPinnedCPUs(t *testing.T) {
	s := newSite(t)
	s.host("a", 64, func(r *messages.NodeReport) {
		r.NUMATopology = &messages.NUMATopology{Cells: []messages.NUMACell{
			{ID: 0, PCPUSet: []int64{0, 1, 2, 3}, MemoryMB: 32 << 10}, {ID: 1, PCPUSet: []int64{4, 5}, MemoryMB: 32 << 10},
		}}
	})
	pinned := func(project string, vcpus int64) messages.Request {
		return messages.Request{ProjectID: project, Flavor: messages.Flavor{VCPUs: vcpus, MemoryMB: 1024, ExtraSpecs: map[string]string{"hw:cpu_policy": "dedicated"}}}
	}
	s.add(&messages.Reserve{Name: "launch", Count: 1, Request: pinned("shop", 3)})
	s.add(new(pinned("other", 3)), new(pinned("other", 2)), new(pinned("shop", 3)))
	s.expect("NoValidHost a a", 1, 0, 0)
}

func TestAReservationEndsAtItsTime(t *testing.T) {
	s := newSite(t)
	s.host("a", 32)
	s.add(&messages.Reserve{Name: "launch", Count: 1, Until: &messages.Time{Time: epoch.Add(time.Second)}, Request: messages.Request{ProjectID: "shop", Flavor: sized(32)}})
	s.ask("other", 32, "early")
	s.expect("NoValidHost", 0, 1, 0)
	s.scenario = recording.NewScenario(&s.lines, messages.DefaultPrefix, epoch.Add(time.Second))
	s.ask("other", 32, "late")
	s.expect("NoValidHost a", 0, 0, 0)
}

func TestOnlyAMoveOffAFailedHostUsesTheRoomForFailover(t *testing.T) {
	s := newSite(t)
	s.host("big", 64)
	s.host("small", 32)
	s.add(&messages.Reserve{Name: "n1", Failover: true})
	s.ask("shop", 32, "vm")
	s.ask("shop", 4, "one too many")
	move := &messages.Request{InstanceUUIDs: []string{"vm"}, Inherit: true, IgnoreHosts: []string{"small"}}
	s.add(move)
	s.expect("small NoValidHost NoValidHost", 0, 0, 0)

	s.add(&messages.UpdateService{Host: "small", ForcedDown: new(true)}, move)
	s.expect("small NoValidHost NoValidHost big", 0, 0, 1)
	s.host("new", 64)
	if _, row := s.expect("small NoValidHost NoValidHost big", 0, 0, 0); row.Nodes[0].Host != "new" {
		t.Errorf("the room is made up on %v", row.Nodes)
	}
}

func TestAFailoverReservationNamesTheInstancesThatItCannotCover(t *testing.T) {
	s := newSite(t)
	s.host("big", 64)
	s.host("special", 32, func(r *messages.NodeReport) { r.Traits = []string{"CUSTOM_X"} })
	s.add(&messages.Reserve{Name: "n1", Failover: true})
	picky := sized(4)
	picky.ExtraSpecs = map[string]string{"trait:CUSTOM_X": "required"}
	s.add(&messages.Request{InstanceUUIDs: []string{"picky"}, Flavor: picky})
	s.ask("shop", 4, "plain")
	if _, row := s.expect("special special", 0, 0, 0); len(row.Uncovered) != 1 || row.Uncovered[0].InstanceUUID != "picky" {
		t.Errorf("it names %+v", row.Uncovered)
	}
}

// fill makes a fleet of unlike hosts with a failover reservation, and asks for mixed flavors until each is refused.
// The reservation comes once that share of the requests has been made. It returns the memory of all hosts but the largest.
func (s *site) fill(seed uint64, hosts int, reserveAt float64) (usableGB int64) {
	random := rand.New(rand.NewPCG(seed, 25))
	var largest int64
	for i := range hosts {
		gb := []int64{128, 192, 256, 384, 512}[random.IntN(5)]
		s.host(fmt.Sprint("h", i), gb, func(r *messages.NodeReport) { r.VCPUs += 8 * random.Int64N(4) })
		usableGB += gb
		largest = max(largest, gb)
	}
	sizes := []int64{2, 4, 8, 16, 32, 64}
	requests := int(usableGB / 16)
	for i := range requests {
		if i == int(reserveAt*float64(requests)) {
			s.add(&messages.Reserve{Name: "n1", Failover: true})
		}
		s.ask("shop", sizes[random.IntN(len(sizes))])
	}
	for _, gb := range slices.Backward(sizes) {
		for range 4 * hosts {
			s.ask("shop", gb)
		}
	}
	return usableGB - largest
}

func TestAFleetThatIsFilledUnderAFailoverReservationSurvivesAnyLoss(t *testing.T) {
	for size := range strings.SplitSeq(*failoverHosts, ",") {
		hosts, err := strconv.Atoi(size)
		must(t, err)
		for seed := range uint64(*reservationSeeds) {
			s := newSite(t)
			usableGB := s.fill(seed, hosts, 0.4*float64(seed%2))
			p := s.play()
			var usedMB int64
			for _, row := range p.player.Fleet().Hosts() {
				usedMB += row.MemoryMBUsed
			}
			plans, err := p.player.Fleet().Planner()
			must(t, err)
			failures, err := plans.Failures(t.Context(), planner.Task{Each: "host"})
			must(t, err)
			share := float64(usedMB>>10) / float64(usableGB)
			t.Logf("%d hosts, seed %d: %.1f%% of the memory of all hosts but the largest is in use", hosts, seed, 100*share)
			if last := p.answers[len(p.answers)-1]; last.Reply.Error == nil || share < 0.93 || !failures.Reached {
				t.Errorf("%d hosts, seed %d: the last request got %v; survived: %v", hosts, seed, last.Reply.Error, failures.Reached)
			}
		}
	}
}

func TestRoomForFailoverMovesOutOfARequestsWay(t *testing.T) {
	s := newSite(t)
	s.host("a", 64, func(r *messages.NodeReport) { r.Traits = []string{"CUSTOM_X"} })
	s.host("b", 64)
	s.host("c", 64)
	s.add(&messages.Reserve{Name: "n1", Failover: true})
	if _, row := s.expect("", 0, 0, 0); row.Nodes[0].Host != "a" {
		t.Fatalf("the room is held on %v, and so in nobody's way", row.Nodes)
	}
	special := sized(4)
	special.ExtraSpecs = map[string]string{"trait:CUSTOM_X": "required"}
	s.add(&messages.Request{InstanceUUIDs: []string{"special"}, Flavor: special})
	if _, row := s.expect("a", 0, 0, 0); row.Resources[state.MemoryMB] != 64<<10 || len(row.Uncovered) != 1 {
		t.Errorf("afterwards the reservation is %+v", row)
	}
}

func TestAShortReservationGetsFreedRoomBeforeAnyRequest(t *testing.T) {
	s := newSite(t)
	for n := range 20 {
		s.host(fmt.Sprint("tiny", n), 4)
	}
	s.host("a", 64)
	s.ask("other", 64, "first")
	s.host("b", 64)
	s.reserve("launch", 1, 64)
	s.add(&messages.UpdateService{Host: "b", Disabled: new(true)})
	s.ask("other", 64, "second")
	s.add(&messages.Release{InstanceUUIDs: []string{"first"}})
	s.ask("other", 64, "third")
	s.expect("a NoValidHost NoValidHost", 0, 1, 0)
}
