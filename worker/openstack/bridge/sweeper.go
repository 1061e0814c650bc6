package bridge

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker/openstack/database"
	"github.com/novasched/novasched/worker/openstack/mirror"
	"github.com/novasched/novasched/worker/openstack/placement"
)

const (
	// sweepPatience and sweptAtOnce bound one sweep, since calls may be waiting for the refresh that it is part of.
	sweepPatience = 5 * time.Second
	sweptAtOnce   = 16
	// foreignTTL is how long a claim lasts that did not come from Nova. It stands in for claim_ttl.
	foreignTTL = 10 * time.Minute
)

// Sweeper ends the scheduler's claims that Nova has no more use for, and frees what they hold in Placement.
//
// A claim is stored in the journal before its allocation is made, and it ends
// by itself only when its host reports the instance. So the pending claims list every
// allocation that may have leaked, whichever bridge made it and however that bridge ended.
type Sweeper struct {
	Databases mirror.Databases
	Client    *client.Client
	// Placement is nil in shadow mode, which must not write there.
	Placement *placement.Client
	Log       *slog.Logger
	// Grace is how long a claim must be idle before it is ended, unless this bridge has answered
	// its call. Another bridge may still be at work on it, or its allocation may be on the way.
	Grace time.Duration
	// Freed is told of each allocation that had leaked.
	Freed func()

	mu    sync.Mutex
	calls map[string]*call // by instance
	// idleSince holds, by instance and request id, when a claim was first found idle. Only Sweep touches it.
	idleSince map[[2]string]time.Time
}

// call is one that this bridge is working on, or has answered with a selection.
type call struct {
	jobID    string
	answered bool
}

// begin keeps the sweeper off some instances until end is called.
func (s *Sweeper) begin(jobID string, instances []string) (end func(answered bool)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.calls == nil {
		s.calls = map[string]*call{}
	}
	c := &call{jobID: jobID}
	for _, instance := range instances {
		s.calls[instance] = c
	}
	return func(answered bool) {
		s.mu.Lock()
		defer s.mu.Unlock()
		c.answered = answered
		for _, instance := range instances {
			if !answered && s.calls[instance] == c {
				delete(s.calls, instance)
			}
		}
	}
}

// Sweep has the form of mirror.Options.Sweep. What fails is tried again in the next one.
func (s *Sweeper) Sweep(ctx context.Context, view *mirror.View, claims []messages.ClaimRow) (ended bool) {
	ctx, cancel := context.WithTimeout(ctx, sweepPatience)
	defer cancel()
	claims, answered := s.sort(claims)
	ids := make([]string, len(claims))
	for i, claim := range claims {
		ids[i] = claim.InstanceUUID
	}
	fates, err := s.Databases.Fates(ctx, ids)
	if err != nil {
		return false
	}
	now := time.Now()
	before := s.idleSince
	swept := 0
	s.idleSince = map[[2]string]time.Time{}
	for _, claim := range claims {
		fate, key := fates[claim.InstanceUUID], [2]string{claim.InstanceUUID, claim.RequestID}
		if fate.Busy {
			continue
		}
		s.idleSince[key] = before[key]
		if before[key].IsZero() {
			s.idleSince[key] = now
		}
		if now.Sub(s.idleSince[key]) < s.wait(claim, fate, answered[claim.InstanceUUID]) || swept == sweptAtOnce {
			continue
		}
		swept++
		if err := s.end(ctx, view, claim, fate); err == nil {
			ended = true
		} else {
			s.Log.Debug("could not end an idle claim yet", "instance", claim.InstanceUUID, "cause", err)
		}
	}
	return ended
}

// sort leaves out the claims that this bridge is working on, and says which of the others it has answered with.
func (s *Sweeper) sort(claims []messages.ClaimRow) (others []messages.ClaimRow, answered map[string]bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	answered = map[string]bool{}
	for _, claim := range claims {
		if c := s.calls[claim.InstanceUUID]; c == nil || c.answered {
			others, answered[claim.InstanceUUID] = append(others, claim), c != nil && strings.HasPrefix(claim.RequestID, c.jobID)
		}
	}
	maps.DeleteFunc(s.calls, func(instance string, c *call) bool { return c.answered && !answered[instance] })
	return others, answered
}

func (s *Sweeper) wait(claim messages.ClaimRow, fate database.Fate, answered bool) time.Duration {
	switch {
	case answered && fate.Known:
		return 0
	case answered || strings.HasPrefix(claim.RequestID, claimPrefix) || fate.Known:
		return s.Grace
	}
	return foreignTTL
}

func (s *Sweeper) end(ctx context.Context, view *mirror.View, claim messages.ClaimRow, fate database.Fate) error {
	// A claim on the node where the instance runs is a resize in place, which no report ends.
	arrived := fate.Host == claim.Host && fate.Node == claim.Node
	if !arrived && s.Placement != nil && strings.HasPrefix(claim.RequestID, claimPrefix) {
		if err := s.free(ctx, view, claim); err != nil {
			return err
		}
	}
	if !strings.HasPrefix(claim.RequestID, claimPrefix) && !fate.Known && s.Placement != nil {
		s.Log.Warn("ending a claim for an instance that Nova does not know", "instance", claim.InstanceUUID, "request", claim.RequestID)
	}
	_, err := s.Client.Release(ctx, messages.Release{InstanceUUIDs: []string{claim.InstanceUUID}, RequestID: claim.RequestID, Resized: arrived})
	return err
}

// free removes what an instance still holds on a claim's node. It reads the allocation
// first and the instance's fate second, and writes only if the allocation is still the
// one that it read. So it never takes away what a newer operation has claimed.
func (s *Sweeper) free(ctx context.Context, view *mirror.View, claim messages.ClaimRow) error {
	instance := claim.InstanceUUID
	held, err := s.Placement.Held(ctx, instance)
	if err != nil || len(held.Providers) == 0 {
		return err
	}
	fates, err := s.Databases.Fates(ctx, []string{instance})
	if err != nil {
		return err
	}
	fate := fates[instance]
	claimed, known := view.Nodes[messages.NodeName{Host: claim.Host, Node: claim.Node}]
	if fate.Busy || !known {
		return placement.ErrHolds
	}
	home := view.Nodes[messages.NodeName{Host: fate.Host, Node: fate.Node}]
	kept := maps.Clone(held.Providers)
	maps.DeleteFunc(kept, func(id string, _ placement.Share) bool { return has(claimed.Tree, id) && !has(home.Tree, id) })
	// An instance that has a host is never left without an allocation there.
	if _, housed := kept[home.UUID]; len(kept) == len(held.Providers) || fate.Host != "" && !housed {
		return nil
	}
	held.Providers = kept
	if err := s.Placement.Replace(ctx, instance, held); err != nil {
		return err
	}
	s.Log.Warn("freed an allocation that no host took", "instance", instance, "host", claim.Host, "request", claim.RequestID)
	s.Freed()
	return nil
}

func has(tree placement.Tree, provider string) bool {
	return slices.ContainsFunc(tree, func(p *placement.Provider) bool { return p.UUID == provider })
}
