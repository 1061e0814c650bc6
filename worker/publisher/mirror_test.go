package publisher_test

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/test/harness"
	"github.com/novasched/novasched/worker"
	"github.com/novasched/novasched/worker/config"
	"github.com/novasched/novasched/worker/internal/natstest"
	"github.com/novasched/novasched/worker/publisher"
)

// deployment is a real worker. Each of its updates is made by a new mirror, as after a restart.
type deployment struct {
	t *testing.T
	*client.Client
	log bytes.Buffer
}

func newDeployment(t *testing.T) *deployment {
	server := natstest.Start(t, t.TempDir(), "")
	w, err := worker.Start(worker.Options{URL: server.URL, Settings: plugin.Settings{}, Logger: slog.New(slog.DiscardHandler)})
	natstest.Check(t, err)
	t.Cleanup(func() { _ = w.Stop() })
	natstest.Check(t, w.WaitReady(t.Context()))
	return &deployment{t: t, Client: client.New(harness.Connect(t, server.URL))}
}

// fleetOf has an aggregate for each host, of the same name.
func fleetOf(hosts ...string) *publisher.Fleet {
	fleet := &publisher.Fleet{Up: hosts}
	for _, host := range hosts {
		fleet.Reports = append(fleet.Reports, messages.NodeReport{Host: host, VCPUs: 8, MemoryMB: 8192})
		fleet.Aggregates = append(fleet.Aggregates, messages.Aggregate{Name: host, Hosts: []string{host}})
	}
	return fleet
}

func (d *deployment) update(reading publisher.Reading, replace bool) (publisher.Outcome, error) {
	m := publisher.NewMirror(d.Client, publisher.MirrorOptions{Log: slog.New(slog.NewTextHandler(&d.log, nil)), DownTime: time.Minute, Replace: replace})
	held, err := m.List(d.t.Context())
	d.must(err)
	return m.Update(d.t.Context(), held, reading)
}

func (d *deployment) mirror(cloud string, hosts ...string) publisher.Outcome {
	d.t.Helper()
	outcome, err := d.update(publisher.Reading{Cloud: cloud, Fleet: fleetOf(hosts...)}, false)
	d.must(err)
	return outcome
}

// publish sets no marks, but gets past the refusals of a deployment that is mirrored already.
func (d *deployment) publish(hosts ...string) {
	d.t.Helper()
	_, err := publisher.New(d.With(client.AsMirror()), publisher.Options{}).Publish(d.t.Context(), fleetOf(hosts...))
	d.must(err)
}

func (d *deployment) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

// expect compares the deployment's nodes, and also its aggregates.
func (d *deployment) expect(when string, want ...string) {
	d.t.Helper()
	var nodes, aggregates []string
	for row, err := range d.Hosts(d.t.Context(), messages.Query{}) {
		d.must(err)
		nodes = append(nodes, row.Host)
	}
	for aggregate, err := range d.Aggregates(d.t.Context(), messages.AggregatesQuery{}) {
		d.must(err)
		aggregates = append(aggregates, aggregate.Name)
	}
	if !slices.Equal(nodes, want) || !slices.Equal(aggregates, want) {
		d.t.Fatalf("%s: the nodes are %v and the aggregates %v, not %v", when, nodes, aggregates, want)
	}
}

func TestAMirrorDeletesAndLogsOnlyWhatItPublished(t *testing.T) {
	d := newDeployment(t)
	d.mirror("prod", "a", "b", "c")
	d.publish("stray")
	_, err := d.update(publisher.Reading{Cloud: "prod", Fleet: &publisher.Fleet{Aggregates: fleetOf("a", "b", "c").Aggregates}, Partial: true}, false)
	d.must(err)
	d.expect("after a partial answer", "a", "b", "c", "stray")
	d.mirror("prod", "a", "b")
	d.expect("after a host has left", "a", "b", "stray")
	if log := d.log.String(); strings.Count(log, "deleted") != 2 || !strings.Contains(log, "node=c") || !strings.Contains(log, "aggregate=c") {
		t.Errorf("the log is:\n%s", log)
	}
}

func TestAnAnswerThatLacksMostOfTheCloudDeletesNothingUntilItIsConfirmed(t *testing.T) {
	d := newDeployment(t)
	d.mirror("prod", "a", "b", "c")
	for _, answer := range [][]string{{}, {"a"}, {"a"}} {
		if warnings := d.mirror("prod", answer...).Warnings; !strings.Contains(fmt.Sprint(warnings), "nothing is deleted") {
			t.Errorf("for %v the warnings are %q", answer, warnings)
		}
		d.expect("before the confirmation", "a", "b", "c")
	}
	_, err := d.update(publisher.Reading{Cloud: "prod", Fleet: fleetOf("a")}, true)
	d.must(err)
	d.expect("after the confirmation", "a")
}

func TestAMirrorRefusesAnotherFleetAndAdoptsItsOwn(t *testing.T) {
	d := newDeployment(t)
	refuses := func(cloud string, fleet *publisher.Fleet) {
		t.Helper()
		if _, err := d.update(publisher.Reading{Cloud: cloud, Fleet: fleet}, false); !config.IsMistake(err) {
			t.Fatalf("the mirror of %s got %v", cloud, err)
		}
		d.expect("after a refusal", "a", "b")
	}
	d.publish("a", "b")
	refuses("prod", fleetOf("x", "y"))
	larger := fleetOf("a", "b")
	larger.Reports[0].MemoryMB *= 2
	refuses("prod", larger)
	d.mirror("prod", "a", "b")
	refuses("staging", fleetOf("a", "b"))
}

func TestWhatAMirrorWouldUndoIsRefused(t *testing.T) {
	d := newDeployment(t)
	d.publish("a", "b")
	schedule := func(r messages.Request) error {
		r.Flavor = messages.Flavor{VCPUs: 1, MemoryMB: 1}
		_, err := d.Schedule(t.Context(), r)
		return err
	}
	byHand := map[string]func() error{
		"compute service set": func() error {
			return d.UpdateService(t.Context(), messages.UpdateService{Host: "a", Disabled: new(true)})
		},
		"aggregate create": func() error { return d.UpdateAggregates(t.Context(), messages.Aggregate{Name: "mine"}) },
		"delete":           func() error { return d.DeleteAggregate(t.Context(), "a") },
		"server create":    func() error { return schedule(messages.Request{}) },
	}
	for _, change := range byHand {
		d.must(change())
	}
	d.mirror("prod", "a", "b")
	for instead, change := range byHand {
		if err := change(); !errors.Is(err, client.ErrInvalidRequest) || !strings.Contains(err.Error(), instead) {
			t.Errorf("%s: got %v", instead, err)
		}
	}
	d.must(schedule(messages.Request{DryRun: true}))
	d.must(schedule(messages.Request{RequestID: messages.BridgePrefix + "1"}))
}

func TestAHostIsNotEnabledIfItsAggregateWasNotStored(t *testing.T) {
	d, fleet := newDeployment(t), fleetOf("a")
	fleet.Services = []messages.UpdateService{{Host: "a", Disabled: new(true)}}
	_, err := d.update(publisher.Reading{Cloud: "prod", Fleet: fleet}, false)
	d.must(err)
	fleet.Services[0].Disabled = new(false)
	fleet.Aggregates[0].Name = strings.Repeat("too long ", 100)
	if _, err := d.update(publisher.Reading{Cloud: "prod", Fleet: fleet}, false); err == nil {
		t.Fatal("the aggregate was stored")
	}
	for row, err := range d.Hosts(t.Context(), messages.Query{}) {
		if err != nil || !row.Disabled {
			t.Errorf("got %+v, %v", row, err)
		}
	}
}

func TestOneMirroredNodeAmongManyKeepsOthersFromChangingTheCloud(t *testing.T) {
	d := newDeployment(t)
	d.mirror("prod", "z")
	var own []string
	for n := range 40 {
		own = append(own, fmt.Sprint("a", n))
	}
	d.publish(own...)
	mine := messages.Aggregate{Name: "mine"}
	if err := d.UpdateAggregates(t.Context(), mine); !errors.Is(err, client.ErrInvalidRequest) {
		t.Errorf("a new aggregate gets %v", err)
	}
	// Each host has room for one instance, and the mirrored one comes last.
	request := messages.Request{NumInstances: 41, Flavor: messages.Flavor{VCPUs: 1, MemoryMB: 8000}}
	if _, err := d.Schedule(t.Context(), request); err == nil || !strings.Contains(err.Error(), "openstack server create") {
		t.Errorf("a request whose last instance needs the mirrored node gets %v", err)
	}
	d.must(d.DeleteNode(t.Context(), messages.DeleteNode{Host: "z"}))
	d.must(d.UpdateAggregates(t.Context(), mine))
}
