//go:build unix

package faults

import (
	"errors"
	"fmt"
	"maps"
	"syscall"
	"testing"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/test/harness"
)

func TestALostCellTakesOnlyItsOwnZoneAlong(t *testing.T) {
	t.Parallel()
	server := harness.NATS(t, "")
	conn := harness.Connect(t, server.URL)
	workers := map[string]*harness.Process{}
	for _, zone := range []string{"east", "west"} {
		workers[zone] = harness.Join(t, server.URL, "--subject-prefix", zone, "--set", "DEFAULT.service_down_time=86400")
		cell := client.New(conn, client.WithPrefix(messages.Prefix(zone)))
		if err := errors.Join(
			cell.Report(t.Context(), messages.NodeReport{Host: zone, VCPUs: 1000, MemoryMB: 1 << 20}), cell.Heartbeat(t.Context(), zone),
			cell.UpdateAggregates(t.Context(), messages.Aggregate{Name: zone, Hosts: []string{zone}, Metadata: map[string]string{"availability_zone": zone}}),
		); err != nil {
			t.Fatal(err)
		}
	}
	router := harness.Route(t, server.URL, "--cell", "east=east", "--cell", "west=west")
	once, patient := client.New(conn, client.WithAttempts(1)), client.New(conn)
	told := map[string]string{} // the host of each instance
	place := func(c *client.Client, id, zone string) error {
		request := newRequest(id, 1, "", "")
		request.AvailabilityZone = zone
		reply, err := c.Schedule(t.Context(), request)
		for _, s := range reply.Selections {
			told[s.InstanceUUID] = s.Host
			if s.Host != zone {
				t.Errorf("%s asked for %s, and is on %s", id, zone, s.Host)
			}
		}
		return err
	}

	for name, lose := range map[string]func(*harness.Process){"killed": (*harness.Process).Kill, "frozen": freeze} {
		if err := place(patient, "before-"+name, "west"); err != nil {
			t.Fatal(err)
		}
		lose(workers["west"])
		if err := place(once, "during-"+name, "west"); !errors.Is(err, client.ErrUnavailable) {
			t.Errorf("while its cell is %s, a request gets %v", name, err)
		}
		for i := range 20 {
			if err := place(patient, fmt.Sprint(name, i), "east"); err != nil {
				t.Fatalf("while another cell is %s, a request gets %v", name, err)
			}
		}
		workers["west"].Restart()
		if err := place(patient, "during-"+name, "west"); err != nil {
			t.Errorf("after its cell was %s, a retry gets %v", name, err)
		}
	}
	harness.Eventually(t, "the router takes west to be up", func() bool { return router.Shows(`router_cell_up{cell="west"} 1`) })
	listed := map[string]string{}
	for row, err := range patient.Claims(t.Context(), messages.Query{}) {
		if err != nil {
			t.Fatal(err)
		}
		listed[row.InstanceUUID] = row.Host
	}
	if !maps.Equal(listed, told) {
		t.Errorf("the router lists %v, and callers were told %v", listed, told)
	}
}

func freeze(p *harness.Process) { p.Signal(syscall.SIGSTOP) }
