package worker_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/journal"
	"github.com/novasched/novasched/worker/internal/natstest"
)

func (d *deployment) expectFormat(want int) {
	d.t.Helper()
	if status, err := d.patient.JournalStatus(d.t.Context()); err != nil || status.Format != want || status.NewestFormat != state.NewestFormat {
		d.t.Fatalf("the status is %+v (%v), want format %d", status, err, want)
	}
}

// makeJournal creates the stream, as a worker does that then writes nothing.
func (d *deployment) makeJournal() {
	j, err := journal.Open(d.Conn, messages.DefaultPrefix, journal.Options{})
	check(d.t, err)
	check(d.t, j.Ensure(d.t.Context(), 1))
}

func TestADeploymentIsNewUntilAWorkerHasWritten(t *testing.T) {
	d := deploy(t, "")
	d.makeJournal()
	d.report("early")
	if d.start().logged("the journal is upgraded") {
		t.Error("a new deployment was upgraded")
	}
	d.expectFormat(state.NewestFormat)
}

func TestAWorkerStandsByUntilNoOlderOneServes(t *testing.T) {
	d := deploy(t, "")
	d.makeJournal()
	_, err := d.Conn.Request("nova.journal.batch", (&state.Batch{Worker: "old", Number: 1, Format: 2}).Encode(nil), natstest.Patience)
	check(t, err)
	older, err := d.Conn.Subscribe("nova.scheduler.aggregates", func(msg *nats.Msg) { _ = msg.Respond([]byte("{}")) })
	check(t, err)
	check(t, d.Conn.Flush())

	standby := d.launch(nil)
	standby.waitForLog("standing by")
	if _, err := d.Conn.Request("nova.scheduler.hosts", nil, natstest.Patience); !errors.Is(err, nats.ErrNoResponders) || !standby.StandingBy() {
		t.Fatalf("beside an older worker, a call got %v, and StandingBy is %v", err, standby.StandingBy())
	}
	check(t, older.Unsubscribe())
	standby.waitForLog("the journal is upgraded")
	d.addHost("a")
	d.place("vm")
	d.expectFormat(state.NewestFormat)
}

func TestInstancesAreDescribedAndListedInPages(t *testing.T) {
	d := deploy(t, "")
	d.start()
	var ids []string
	var descriptions []messages.InstanceDescription
	for i := range 3000 {
		ids = append(ids, fmt.Sprintf("vm%04d", i))
		descriptions = append(descriptions, messages.InstanceDescription{
			InstanceUUID: ids[i], Name: strings.Repeat("n", 200), Flavor: messages.Flavor{VCPUs: 1, MemoryMB: 1}, ProjectID: fmt.Sprint("p", i%2),
		})
	}
	check(t, d.patient.Report(t.Context(), messages.NodeReport{Host: "a", Instances: ids[1:]}))
	check(t, d.patient.Report(t.Context(), messages.NodeReport{Host: "b", Instances: []string{ids[199]}}))
	if unknown, err := d.patient.DescribeInstances(t.Context(), descriptions...); err != nil || !slices.Equal(unknown, ids[:1]) {
		t.Fatalf("unknown: %q, %v", unknown, err)
	}
	var listed, duplicates []string
	for row, err := range d.patient.Instances(t.Context(), messages.InstancesQuery{ProjectID: "p1", Limit: 100}) {
		check(t, err)
		listed = append(listed, row.InstanceUUID)
		if row.Duplicate {
			duplicates = append(duplicates, row.InstanceUUID+"@"+row.Host)
		}
	}
	if len(listed) != 1501 || !slices.IsSorted(listed) || !slices.Equal(duplicates, []string{"vm0199@a", "vm0199@b"}) {
		t.Errorf("%d rows were listed, with the duplicates %q", len(listed), duplicates)
	}
}

func TestALateTryOfAChangeDoesNothing(t *testing.T) {
	d := deploy(t, "")
	d.start()
	d.addHost("a")
	tries, err := d.Conn.SubscribeSync("nova.scheduler.update_service")
	check(t, err)
	for _, disabled := range []bool{false, true} {
		check(t, d.patient.UpdateService(t.Context(), messages.UpdateService{Host: "a", Disabled: &disabled}))
	}
	first, err := tries.NextMsg(natstest.Patience)
	check(t, err)
	answer, err := d.Conn.RequestMsg(&nats.Msg{Subject: first.Subject, Header: first.Header, Data: first.Data}, natstest.Patience)
	if err != nil || len(answer.Header) > 0 {
		t.Fatalf("the late try got %v, %v", answer, err)
	}
	if _, err := d.patient.Schedule(t.Context(), request("vm")); !errors.Is(err, client.ErrNoValidHost) {
		t.Errorf("the host was enabled again: %v", err)
	}
}

func TestAChangeThatNamesAHostInAnotherCaseGetsAWarning(t *testing.T) {
	d := deploy(t, "")
	d.start()
	d.addHost("Compute-1")
	var warnings []string
	warned := client.New(d.Conn, client.WithWarnings(func(text string) { warnings = append(warnings, text) }))
	check(t, warned.UpdateAggregates(t.Context(), messages.Aggregate{Name: "a", Hosts: []string{"compute-1", "Compute-1", "later"}}))
	if len(warnings) != 1 || !strings.Contains(warnings[0], `"compute-1" is no host, but "Compute-1" is`) {
		t.Errorf("the warnings are %q", warnings)
	}
	answer, err := d.Conn.Request("nova.scheduler.update_service", []byte(`{"host": "later"}`), natstest.Patience)
	if err != nil || string(answer.Data) != "{}" {
		t.Errorf("a change without a doubt got %v, %v", answer, err)
	}
}
