package events

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

// A tracker may begin at any record, and must then agree with a look at every host after every record.
func TestHostsGoDownAndComeBackAtTheRecordsThatAScanFinds(t *testing.T) {
	const downTime, hosts = time.Minute, 12
	changes := 0
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 1))
		fleet := state.New()
		now := time.Unix(1e9, 0)
		var tracker *Tracker
		down, begin := map[string]bool{}, 1+random.Uint64N(100)
		for seq := uint64(1); seq < 600; seq++ {
			host := fmt.Sprint("h", random.IntN(hosts))
			var op state.Op = &messages.Heartbeat{Host: host}
			if dice := random.IntN(10); dice == 0 {
				op = &messages.UpdateService{Host: host, ForcedDown: new(random.IntN(3) == 0)}
			} else if dice < 3 {
				op = &messages.NodeReport{Host: host, Node: host, VCPUs: 1, MemoryMB: 1}
			}
			now = now.Add(time.Duration(random.IntN(8)) * time.Second)
			record := &state.Record{Seq: seq, Time: now, Batch: state.Batch{Ops: []state.Op{op}}}
			quiet := time.Duration(0)
			if seq == begin {
				tracker = Track(fleet, downTime)
				down = maps.Clone(tracker.hosts.down)
			}
			if tracker != nil {
				quiet = tracker.Quiet() - now.Sub(fleet.Time())
			}
			fleet.Apply(record)
			if tracker == nil {
				continue
			}
			for _, e := range tracker.AppendHosts(nil, record) {
				changes++
				if down[e.Host] == (e.Kind == messages.EventHostDown) || e.Host != host && quiet >= 0 {
					t.Fatalf("seed %d: %+v repeats itself, or comes %v before Quiet said", seed, e, quiet)
				}
				down[e.Host] = e.Kind == messages.EventHostDown
			}
			for _, h := range fleet.Nodes() {
				if _, heard := h.SinceHeartbeat(); heard && down[h.Host()] == h.Up(downTime) {
					t.Fatalf("seed %d, record %d: the events say that %s is down: %v", seed, seq, h.Host(), down[h.Host()])
				}
			}
		}
	}
	if changes < 1000 {
		t.Errorf("only %d changes were tried", changes)
	}
}
