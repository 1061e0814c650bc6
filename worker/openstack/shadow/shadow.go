// Package shadow compares nova-scheduler's choices with ours. Replies cannot be
// tapped, so it learns a choice from the message that the conductor then sends to the chosen host.
package shadow

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/novasched/novasched/worker/openstack/bridge"
	"github.com/novasched/novasched/worker/openstack/objects"
	"github.com/novasched/novasched/worker/openstack/oslo"
)

const (
	// maxWaiting bounds the instances whose outcome is not known yet. Further calls are counted as unknown.
	maxWaiting = 10000
	// giveUpAfter is Nova's own default limit for a call of the scheduler.
	giveUpAfter = 30 * time.Minute
	checkEvery  = 500 * time.Millisecond
	// comparePatience bounds the work on one message, since the others wait behind it.
	comparePatience = 20 * time.Second
)

// choiceMethods are the first messages that a chosen host gets, in each operation.
var choiceMethods = []string{
	"build_and_run_instance", "prep_resize", "prep_snapshot_based_resize_at_dest",
	"check_can_live_migrate_destination", "rebuild_instance", "unshelve_instance",
}

// Shadow takes one message at a time, in the order in which they were seen.
type Shadow struct {
	bridge *bridge.Bridge
	log    *slog.Logger
	report func(Result)
	seen   chan seen
	// waiting holds, by instance, the calls whose outcome is not known yet.
	waiting map[string]*watched
}

type seen struct {
	key     string
	message *oslo.Message
	at      time.Time
}

// watched is a call that nova-scheduler is deciding.
type watched struct {
	*objects.Call
	job       *bridge.Job
	requestID string
	began     time.Time
	// unsupported is the job's error if it could not be prepared. refusal is our answer to the whole call as it came, if that was no.
	unsupported, refusal error
	// idleChecks counts the checks in a row that found Nova done with the call, though no host was told.
	idleChecks int
}

// New returns a shadow that gives each result to report.
func New(b *bridge.Bridge, log *slog.Logger, report func(Result)) *Shadow {
	return &Shadow{bridge: b, log: log, report: report, seen: make(chan seen, 256), waiting: map[string]*watched{}}
}

// See takes a message of a tap. If it has to wait, only the tap's own queue grows.
func (s *Shadow) See(ctx context.Context, key string, m *oslo.Message) {
	if key == "scheduler" || slices.Contains(choiceMethods, m.Method) {
		select {
		case s.seen <- seen{key, m, time.Now()}:
		case <-ctx.Done():
		}
	}
}

// Run compares until the context ends, or until a call has a version that is not known.
func (s *Shadow) Run(ctx context.Context) (err error) {
	defer s.giveUp(func(*watched) bool { return true }, "stopped before Nova had decided")
	for checks := time.Tick(checkEvery); err == nil && ctx.Err() == nil; {
		var next *seen
		select {
		case <-ctx.Done():
		case message := <-s.seen:
			next = &message
		case <-checks:
		}
		// A comparison that has begun is finished, so that stopping does not make it unknown.
		step, cancel := context.WithTimeout(context.WithoutCancel(ctx), comparePatience)
		switch {
		case next == nil && len(s.seen) == 0:
			s.findRefusals(step)
		case next == nil:
		case next.key == "scheduler":
			err = s.watch(step, next.message, next.at)
		default:
			s.compare(step, strings.TrimPrefix(next.key, "compute."), next.message)
		}
		cancel()
	}
	return err
}

func (s *Shadow) watch(ctx context.Context, m *oslo.Message, seenAt time.Time) error {
	call, err := objects.ReadCall(m)
	if errors.Is(err, objects.ErrVersion) {
		return err
	} else if err != nil {
		s.log.Warn("passed over a malformed message", "cause", err)
		return nil
	}
	w := &watched{Call: call, job: s.bridge.NewJob(m, call), requestID: m.RequestID, began: time.Now()}
	s.giveUp(func(old *watched) bool { return slices.Contains(call.Instances, old.Instances[0]) }, "Nova asked again before its choice was seen")
	if len(s.waiting) >= maxWaiting {
		s.report(w.result(call.Instances[0]).unknown("too many calls are waiting"))
		return nil
	}
	// The calls of a burst share one search for changes, lest we fall ever further behind. If
	// it fails, the mirror's own loop logs why, and the last fleet still serves to compare.
	_ = s.bridge.Mirror.CatchUp(ctx, seenAt)
	w.unsupported = w.job.Rehearse(ctx)
	if w.unsupported == nil {
		_, w.refusal = w.job.Try(ctx, call.Instances, nil)
	}
	for _, instance := range call.Instances {
		s.waiting[instance] = w
	}
	return nil
}

// compare takes a message to a host. A second one for an instance goes to an alternate, and is passed over.
func (s *Shadow) compare(ctx context.Context, host string, m *oslo.Message) {
	var args struct {
		Instance      objects.Object[struct{ UUID string }]
		Node          string
		ScheduledNode string `json:"scheduled_node"`
	}
	_ = json.Unmarshal(m.Args, &args) // one that cannot be read names no instance
	instance := args.Instance.Data.UUID
	if w := s.waiting[instance]; w != nil {
		delete(s.waiting, instance)
		s.report(w.compareChoice(ctx, instance, host, args.Node+args.ScheduledNode))
	}
}

// findRefusals looks for the calls that Nova is done with, though it has told no host.
func (s *Shadow) findRefusals(ctx context.Context) {
	s.giveUp(func(w *watched) bool { return time.Since(w.began) > giveUpAfter }, "Nova's choice was never seen")
	fates, err := s.bridge.Mirror.Databases.Fates(ctx, slices.Collect(maps.Keys(s.waiting)))
	if err != nil {
		return
	}
	for instance, w := range s.waiting {
		if fates[instance].Busy {
			w.idleChecks = 0
			continue
		}
		// The message to the host may still be on its way to us, so one check is not enough.
		w.idleChecks++
		if w.idleChecks < 2*len(w.Instances) {
			continue
		}
		placed := slices.ContainsFunc(w.Instances, func(id string) bool { return s.waiting[id] != w })
		s.forget(w)
		if placed || !fates[instance].Known {
			s.report(w.result(instance).unknown("Nova has no record of the instance, or dropped it"))
		} else {
			s.report(w.compareRefusal(ctx))
		}
	}
}

func (s *Shadow) giveUp(matches func(*watched) bool, why string) {
	for instance, w := range s.waiting {
		if matches(w) {
			s.forget(w)
			s.report(w.result(instance).unknown(why))
		}
	}
}

func (s *Shadow) forget(w *watched) {
	for _, instance := range w.Instances {
		if s.waiting[instance] == w {
			delete(s.waiting, instance)
		}
	}
}
