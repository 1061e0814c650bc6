//go:build unix

package faults

import (
	"context"
	"flag"
	"fmt"
	"math"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
)

var pause = flag.Duration("pause", 0, "keep the worker of TestLateTries paused for at least this long; over 2m, the fold has forgotten ended requests")

const changedHosts = 12

// The paused worker holds about half of the first tries. Each is retried and
// then overtaken by newer work, which the worker must leave alone when it resumes.
func TestLateTriesOfAPausedWorkerUndoNothing(t *testing.T) {
	d := deploy(t, 1, 2)
	paused := d.workers[0]
	conn := d.js.Conn()
	began := time.Now()
	d.patient = client.New(conn, client.WithAttempts(math.MaxInt), client.WithTimeout(300*time.Millisecond))
	paused.Signal(syscall.SIGSTOP)
	d.sendWithoutIDs(conn)
	together(changedHosts, func(i int) {
		host, first := hostName(i), newRequest(fmt.Sprint("first", i), 1, "", "")
		second := first
		second.RequestID = fmt.Sprint("second", i)
		d.must(func(ctx context.Context) error {
			_, err := d.patient.Schedule(ctx, first)
			return err
		})
		d.must(func(ctx context.Context) error {
			reply, err := d.patient.Schedule(ctx, second)
			if err == nil {
				err = d.ledger.enter(second, reply.Selections)
			}
			return err
		})
		d.must(func(ctx context.Context) error {
			return d.patient.UpdateAggregates(ctx, messages.Aggregate{Name: host})
		})
		d.must(func(ctx context.Context) error { return d.patient.DeleteAggregate(ctx, host) })
	})
	for _, disabled := range []bool{false, true} {
		together(changedHosts, func(i int) {
			d.must(func(ctx context.Context) error {
				return d.patient.UpdateService(ctx, messages.UpdateService{Host: hostName(i), Disabled: &disabled})
			})
		})
	}
	// Reports keep the fold's clock going.
	for ; time.Since(began) < *pause; time.Sleep(time.Second) {
		d.report(0)
	}
	paused.Signal(syscall.SIGCONT)
	d.audit()

	// Once the resumed worker alone has answered on each subject, it has been through all that waited for it.
	d.workers[1].Stop()
	d.workers = d.workers[:1]
	d.must(func(ctx context.Context) error {
		return d.patient.UpdateService(ctx, messages.UpdateService{Host: hostName(0)})
	})
	d.must(func(ctx context.Context) error { return d.patient.UpdateAggregates(ctx) })
	d.place(newRequest("last", 1, "", ""))
	d.audit()
	enabled := slices.DeleteFunc(collect(d, d.client.Hosts), func(row messages.HostRow) bool { return row.Disabled })
	if again := len(enabled) - (hosts - changedHosts); again != 0 {
		t.Errorf("%d of %d disabled hosts are enabled again", again, changedHosts)
	}
	for aggregate, err := range d.patient.Aggregates(t.Context(), messages.AggregatesQuery{}) {
		t.Errorf("the aggregate %q is back (%v)", aggregate.Name, err)
	}
}

// sendWithoutIDs enables the hosts as a program written against the release would.
// Whatever the running worker gets of that is done long before the hosts are disabled.
func (d *deployment) sendWithoutIDs(conn *nats.Conn) {
	subject := messages.DefaultPrefix.RPC(messages.MethodUpdateService)
	together(changedHosts, func(i int) {
		_, _ = conn.Request(subject, fmt.Appendf(nil, `{"host": %q, "disabled": false}`, hostName(i)), 3*time.Second) // half get no answer
	})
}
