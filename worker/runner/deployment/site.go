// Package deployment makes a novasched deployment the site of a run: it reads the fleet from the journal, and claims through the workers.
package deployment

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/planner"
	"github.com/novasched/novasched/worker/runner"
)

// Scheduler is the part of a client that a site calls.
type Scheduler interface {
	Schedule(context.Context, messages.Request) (messages.Reply, error)
	Release(context.Context, messages.Release) ([]string, error)
	UpdateService(context.Context, messages.UpdateService) error
}

// Follower is a copy of the fleet that follows the journal. It may be a moment behind.
type Follower interface {
	View(look func(*fleet.Fleet))
	Err() error
}

// Site implements runner.Site.
type Site struct {
	Scheduler Scheduler
	Follower  Follower
}

// claimMargin is how long a claim outlasts its move's deadline, which leaves time to abort the move.
const claimMargin = 10 * time.Minute

// view calls look with the fleet, unless that may be out of date.
func (s Site) view(look func(*fleet.Fleet)) error {
	if err := s.Follower.Err(); err != nil {
		return fmt.Errorf("cannot follow the journal: %w", err)
	}
	s.Follower.View(look)
	return nil
}

// Hosts implements runner.Site.
func (s Site) Hosts(_ context.Context, names []string) (map[string]runner.Host, error) {
	hosts := map[string]runner.Host{}
	err := s.view(func(f *fleet.Fleet) {
		downTime := f.Settings().DownTime()
		for _, name := range names {
			nodes := f.State().NodesOf(name)
			if len(nodes) == 0 {
				continue
			}
			service := nodes[0].Service()
			age, _ := nodes[0].SinceHeartbeat()
			hosts[name] = runner.Host{
				Up: nodes[0].Up(downTime), Heartbeat: time.Unix(0, f.State().Clock()).Add(-age),
				Disabled: service.Disabled, DisabledReason: service.DisabledReason, ForcedDown: service.ForcedDown,
			}
		}
	})
	return hosts, err
}

// rowsOf lists the nodes that have an instance. A claim does not count, nor a definition that was left behind,
// nor the last report of a host that was off when the instance was restarted.
func rowsOf(fleet *state.HostStateMap, instanceID string) []messages.InstanceRow {
	rows := fleet.Instances(messages.InstancesQuery{InstanceUUID: instanceID}, 1)
	return slices.DeleteFunc(rows, func(row messages.InstanceRow) bool {
		return row.Pending && !row.Resize || row.Leftover || fleet.Node(row.Host, row.Node).IsStale(instanceID)
	})
}

// Locate implements runner.Site.
func (s Site) Locate(_ context.Context, instanceID string) (runner.Place, error) {
	var place runner.Place
	err := s.view(func(f *fleet.Fleet) {
		for _, row := range rowsOf(f.State(), instanceID) {
			place.Hosts = append(place.Hosts, row.Host)
			place.InError = place.InError || row.State == messages.StateError && !f.State().Node(row.Host, row.Node).Service().ForcedDown
		}
	})
	return place, err
}

// SetService implements runner.Site.
func (s Site) SetService(ctx context.Context, update messages.UpdateService) error {
	if err := s.Scheduler.UpdateService(ctx, update); err != nil {
		return err
	}
	s.await(func(fleet *state.HostStateMap) bool {
		return !slices.ContainsFunc(fleet.NodesOf(update.Host), func(h *state.HostState) bool {
			service := h.Service()
			return update.Disabled != nil && service.Disabled != *update.Disabled || update.ForcedDown != nil && service.ForcedDown != *update.ForcedDown
		})
	})
	return nil
}

// await gives the follower time to show a change that has been acknowledged. Somebody else may have undone it, so the wait is bounded.
func (s Site) await(shown func(*state.HostStateMap) bool) {
	for deadline := time.Now().Add(10 * time.Second); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		done := false
		s.Follower.View(func(f *fleet.Fleet) { done = shown(f.State()) })
		if done {
			return
		}
	}
}

// Claim implements runner.Site. The fold refuses the claim if the instance has left its source, or if anybody else is moving it.
func (s Site) Claim(ctx context.Context, move *runner.Move) error {
	var objection error
	from := move.From.Host
	err := s.view(func(f *fleet.Fleet) {
		objection = examine(f, move)
		// After a restart that had no claim, the fold may take the stale listing for the instance's place, and checks the move against that.
		if running, found := f.State().Running(move.InstanceUUID); found && running.Node.IsStale(move.InstanceUUID) {
			from = running.Node.Host()
		}
	})
	if err != nil {
		return err
	}
	if objection != nil {
		return objection
	}
	request := messages.Request{
		RequestID: move.ID, InstanceUUIDs: []string{move.InstanceUUID}, Inherit: true,
		RequestedDestination: &messages.Destination{Host: move.To.Host, Node: move.To.Node},
		Move:                 &messages.Move{From: from, TTL: int64((move.Deadline.Sub(move.Began) + claimMargin).Seconds())},
	}
	reply, err := s.Scheduler.Schedule(ctx, request)
	// The first member of an affinity group that moves whole must be let past the group's policy. The others then follow it.
	if move.WithGroup && refusedBy(reply, "ServerGroupAffinityFilter") {
		request.ForceHosts = []string{move.To.Host}
		reply, err = s.Scheduler.Schedule(ctx, request)
	}
	answer, _ := errors.AsType[*messages.Error](err)
	switch {
	case err == nil:
		move.NUMA, move.PCI = reply.Selections[0].NUMA, reply.Selections[0].PCI
		return nil
	case answer == nil || answer.Code == messages.Unavailable:
		return fmt.Errorf("its claim got no answer: %w", err)
	case answer.Code == messages.NoValidHost:
		return fmt.Errorf("%w: %s", runner.ErrRefused, answer.Message)
	case answer.Code == messages.Superseded:
		return fmt.Errorf("%w: %s", runner.ErrOutdated, answer.Message)
	}
	return fmt.Errorf("%w: %s", runner.ErrImmovable, answer.Message)
}

func refusedBy(reply messages.Reply, filter string) bool {
	return reply.Error != nil && slices.ContainsFunc(reply.Error.Filters, func(f messages.FilterCount) bool { return f.Name == filter && f.End == 0 })
}

// examine checks what the scheduler would not, and tells the move about its target.
func examine(f *fleet.Fleet, move *runner.Move) error {
	rows := rowsOf(f.State(), move.InstanceUUID)
	source, target := f.State().Node(move.From.Host, move.From.Node), f.State().Node(move.To.Host, move.To.Node)
	switch {
	case len(rows) != 1 || rows[0].Host != move.From.Host || source == nil:
		return fmt.Errorf("%w: it is no longer on %s alone", runner.ErrOutdated, move.From.Host)
	case move.Kind != planner.Restart && move.State != "" && rows[0].State != move.State:
		return fmt.Errorf("%w: it is %s", runner.ErrOutdated, rows[0].State)
	case !rows[0].Movable:
		return fmt.Errorf("%w: it is described as movable: false", runner.ErrOutdated)
	case target == nil || !target.Up(f.Settings().DownTime()) || target.Service().Disabled:
		return fmt.Errorf("%w: it is no longer in service", runner.ErrRefused)
	}
	move.SharedStorage = runner.SharePool(source, target)
	if topology := target.Report().NUMATopology; topology != nil {
		move.SharedCPUs = map[int64][]int64{}
		for _, cell := range topology.Cells {
			move.SharedCPUs[cell.ID] = slices.Clone(cell.CPUSet)
		}
	}
	return nil
}

// Release implements runner.Site. It names the move's own request, so it never ends another's claim.
func (s Site) Release(ctx context.Context, move runner.Move) error {
	_, err := s.Scheduler.Release(ctx, messages.Release{InstanceUUIDs: []string{move.InstanceUUID}, RequestID: move.ID})
	if err != nil {
		return err
	}
	s.await(func(fleet *state.HostStateMap) bool {
		return !slices.ContainsFunc(fleet.Claims(move.To.Host, "", 10_000), func(c messages.ClaimRow) bool { return c.RequestID == move.ID })
	})
	return nil
}
