package replay

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/core"
	"github.com/novasched/novasched/worker/internal/journal"
	"github.com/novasched/novasched/worker/internal/scheduler"
	"github.com/novasched/novasched/worker/recording"
)

// simulation races the cores of several workers over a journal in memory. Its
// seed gives what real workers give only by chance: lost races, batches that
// are stored twice, and workers that lag by more than the window. With an odd
// seed the journal begins in format 1, and is upgraded after the first reports.
type simulation struct {
	t       testing.TB
	random  *rand.Rand
	now     time.Time
	entries []journal.Entry
	// formats holds, for each entry, the format that held before it.
	formats []int
	format  int
	workers []*simulatedWorker
	// told holds what callers were told, by request id.
	told map[string]messages.Reply
}

type simulatedWorker struct {
	*core.Core
	folded      int
	wantsHead   bool
	batch, sent []byte
}

func (w *simulatedWorker) ReadHead()                          { w.wantsHead = true }
func (w *simulatedWorker) Append(_ state.Batch, batch []byte) { w.batch = batch }
func (*simulatedWorker) Lost()                                {}
func (*simulatedWorker) Panicked(_ string, cause any)         { panic(cause) }

var packing = plugin.Settings{
	"filter_scheduler.ram_weight_multiplier": {"-1"},
	"filter_scheduler.host_subset_size":      {"2"},
	"filter_scheduler.enabled_filters":       {"ComputeFilter", "ServerGroupAntiAffinityFilter", "NUMATopologyFilter", "PciPassthroughFilter"},
	"pci.alias":                              {`{"name": "gpu", "vendor_id": "10de", "product_id": "20b0"}`},
	"DEFAULT.service_down_time":              {"100000"},
}

const simulatedHosts = 6

func simulate(t testing.TB, seed uint64, requests int) *simulation {
	s := &simulation{t: t, random: rand.New(rand.NewPCG(seed, 0)), now: epoch, told: map[string]messages.Reply{}, format: 1}
	if seed%2 == 1 {
		s.store("", (&state.Batch{Worker: "founder", Number: 1}).Encode(nil))
	}
	for i := range 3 {
		w := new(simulatedWorker)
		var err error
		w.Core, err = core.New(core.Options{ID: fmt.Sprint("worker-", i), Settings: packing, MaxPayload: 1 << 20, Head: uint64(len(s.entries))}, state.New(), w)
		if err != nil {
			t.Fatal(err)
		}
		w.AllowUpgrade()
		s.workers = append(s.workers, w)
	}
	for i := range simulatedHosts {
		s.report(i)
		s.workers[0].Submit(&core.Task{Op: &messages.Heartbeat{Host: fmt.Sprint("h", i)}})
	}
	s.finish()
	for asked := 0; asked < requests; {
		switch w, roll := s.workers[s.random.IntN(len(s.workers))], s.random.IntN(400); {
		case roll < 160:
			s.ask(w, asked)
			asked++
		case roll < 200:
			s.change(w, asked)
		case roll < 220:
			s.report(s.random.IntN(simulatedHosts))
		case roll < 230 && w.sent != nil:
			s.store("", w.sent)
		case roll == 230 && requests > window:
			for range window + s.random.IntN(5) - 4 {
				s.report(0)
			}
		case roll == 231:
			s.now = s.now.Add([]time.Duration{-time.Second, 2 * time.Minute}[s.random.IntN(2)])
		default:
			s.run(w)
		}
	}
	s.finish()
	return s
}

func (s *simulation) store(host string, payload []byte) {
	s.now = s.now.Add(time.Duration(s.random.IntN(1e6)))
	s.entries = append(s.entries, journal.Entry{Seq: uint64(len(s.entries) + 1), Time: s.now, Host: host, Payload: payload})
	s.formats = append(s.formats, s.format)
	if batch, err := state.DecodeBatch(payload); err == nil {
		s.format = max(s.format, batch.Format)
	}
}

func (s *simulation) marshal(message any) []byte {
	payload, err := messages.Encoding(s.random.IntN(2)).Marshal(message)
	if err != nil {
		s.t.Fatal(err)
	}
	return payload
}

func (s *simulation) report(i int) {
	r := messages.NodeReport{Host: fmt.Sprint("h", i), VCPUs: 8, MemoryMB: int64(4+i) << 10, MemoryMBUsed: s.random.Int64N(2) << 9}
	if i%2 == 1 {
		r.NUMATopology = &messages.NUMATopology{Cells: []messages.NUMACell{{CPUSet: []int64{0, 1}, PCPUSet: []int64{2, 3}, MemoryMB: 4096}}}
		r.PCIDevicePools = []messages.PCIPool{{VendorID: "10de", ProductID: "20b0", Count: 2, PhysicalNetwork: "net", Labels: "trusted=true"}}
	}
	if i%3 > 0 {
		r.LocalGB = 100
		r.StoragePool = "shared"
	}
	// Each node runs an instance that it gives the size of, and sometimes one that may be elsewhere too.
	r.InstanceSizes = []messages.InstanceSize{{InstanceUUID: fmt.Sprint("own", i), Name: r.Host + "'s", VCPUs: 1, MemoryMB: 512 << s.random.IntN(2)}}
	r.Instances = []string{fmt.Sprint("own", i)}
	if s.random.IntN(3) == 0 {
		r.Instances = append(r.Instances, s.running())
	}
	if s.random.IntN(3) == 0 {
		states := messages.InstanceStates()
		r.InstanceSizes = append(r.InstanceSizes, messages.InstanceSize{
			InstanceUUID: s.running(), VCPUs: 1, MemoryMB: 512, DiskGB: 10, State: states[s.random.IntN(len(states))],
		})
	}
	s.store(r.Host, s.marshal(&r))
}

// running names an instance that some node may list.
func (s *simulation) running() string { return fmt.Sprint("own", s.random.IntN(simulatedHosts+2)) }

func (s *simulation) ask(w *simulatedWorker, n int) {
	r := &messages.Request{RequestID: fmt.Sprint("r", n), InstanceUUIDs: []string{fmt.Sprint("vm", n)}, Flavor: messages.Flavor{VCPUs: 1, MemoryMB: 1024}}
	switch s.random.IntN(11) {
	case 0, 1:
		r.InstanceUUIDs = append(r.InstanceUUIDs, fmt.Sprint("vm", n, "b"))
	case 2:
		r.InstanceGroup = &messages.InstanceGroup{UUID: "g", Policy: messages.AntiAffinity}
	case 3:
		r.Flavor.ExtraSpecs = map[string]string{"hw:cpu_policy": "dedicated", "pci_passthrough:alias": "gpu:1"}
	case 4:
		r.InstanceUUIDs, r.ProjectID = []string{s.running()}, "mover"
	case 7:
		r.ProjectID = "shop"
	case 8:
		r.InstanceUUIDs = []string{s.running()}
		r.Inherit = true
	case 5:
		r.InstanceUUIDs, r.Resize = []string{s.running()}, true
	case 6:
		r.InstanceGroup = &messages.InstanceGroup{UUID: "racked", Policy: messages.AntiAffinity, Rules: &messages.GroupRules{SpreadBy: "rack"}}
	}
	w.Submit(&core.Task{Job: scheduler.NewJob(r), Payload: s.marshal(r), Reply: func(message any) {
		// The journal holds neither warnings nor what was refused for its format.
		reply := *message.(*messages.Reply)
		reply.Warnings = nil
		if reply.Error == nil || reply.Error.Code != messages.InvalidRequest {
			s.told[r.RequestID] = reply
		}
	}})
}

func (s *simulation) change(w *simulatedWorker, asked int) {
	host := fmt.Sprint("h", s.random.IntN(simulatedHosts))
	release := new(messages.Release)
	for range 6 {
		n := s.random.IntN(asked + 1)
		release.InstanceUUIDs = append(release.InstanceUUIDs, fmt.Sprint("vm", n), fmt.Sprint("vm", n, "b"))
	}
	changes := []state.Op{
		release, release, release, release,
		&messages.UpdateService{Host: host, Disabled: new(s.random.IntN(4) == 0)},
		&messages.UpdateAggregates{Aggregates: []messages.Aggregate{{Name: "a", Hosts: []string{host}, Metadata: map[string]string{"ram_weight_multiplier": "2"}}}},
		&messages.UpdateAggregates{Aggregates: []messages.Aggregate{{Name: "r" + host, Hosts: []string{host}, Metadata: map[string]string{"rack": fmt.Sprint(s.random.IntN(3))}}}},
		&messages.Release{InstanceUUIDs: []string{s.running(), s.running()}, Resized: true},
		&messages.DescribeInstances{Instances: []messages.InstanceDescription{{
			InstanceUUID: s.running(), Flavor: messages.Flavor{VCPUs: 1, MemoryMB: 512}, Movable: new(false),
			InstanceGroup: &messages.InstanceGroup{UUID: "g", Policy: messages.AntiAffinity},
		}}},
		&messages.Reserve{Name: "launch", Count: 2, Request: messages.Request{ProjectID: "shop", Flavor: messages.Flavor{VCPUs: 1, MemoryMB: 1024}}},
		&messages.Reserve{Name: "n1", Failover: true}, &messages.Unreserve{Name: []string{"launch", "n1", "n1"}[s.random.IntN(3)]},
		&messages.DeleteAggregate{Name: "a"}, &messages.DeleteNode{Host: host, Node: "other"},
		&state.DeadNode{Host: host, Node: host, ReportSeq: 1, Silence: time.Hour},
	}
	w.TendReservations(time.Time{})
	w.Submit(&core.Task{Op: changes[s.random.IntN(len(changes))], ChangeID: []string{"", "c1", "c2"}[s.random.IntN(3)]})
}

// run stores the batch that a worker had sent, and lets it catch up and work.
func (s *simulation) run(w *simulatedWorker) {
	if w.batch != nil {
		s.store("", w.batch)
		w.batch, w.sent = nil, w.batch
	}
	for upTo := len(s.entries) - s.random.IntN(2); w.folded < upTo; w.folded++ {
		w.Fold(s.decode(s.entries[w.folded]))
	}
	if w.wantsHead {
		w.wantsHead = false
		w.HeadRead(uint64(w.folded), 0)
	}
	w.Step()
}

func (s *simulation) finish() {
	for busy := true; busy; {
		busy = false
		for _, w := range s.workers {
			s.run(w)
			busy = busy || !w.Idle()
		}
	}
}

func (s *simulation) decode(e journal.Entry) *state.Record {
	r, err := e.Record(state.NewDecoder(s.formats[e.Seq-1]))
	if err != nil {
		s.t.Fatal(err)
	}
	return r
}

// recording starts after that many entries.
func (s *simulation) recording(skip int) string {
	var out strings.Builder
	before := state.New()
	for _, e := range s.entries[:skip] {
		before.Apply(s.decode(e))
	}
	r := recording.NewRecorder(&out, messages.DefaultPrefix)
	err := r.Begin(&journal.Feed{Fleet: before})
	for _, e := range s.entries[skip:] {
		err = errors.Join(err, r.Add(journal.Record{Record: s.decode(e), Entry: e}))
	}
	if err := errors.Join(err, r.CaughtUp()); err != nil {
		s.t.Fatal(err)
	}
	return out.String()
}

func (s *simulation) hash() uint64 {
	fleet := state.New()
	for _, e := range s.entries {
		fleet.Apply(s.decode(e))
	}
	return fleet.Snapshot().Hash()
}
