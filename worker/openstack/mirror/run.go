package mirror

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/novasched/novasched/worker/config"
	"github.com/novasched/novasched/worker/openstack/database"
)

const (
	// restPerNode spaces the searches for changes, each of which has the databases sum a few rows for every node.
	restPerNode = 2 * time.Millisecond
	// placementEvery is the least time between two routine readings of Placement, and placementRestPerNode spaces them in a large cloud.
	placementEvery       = 30 * time.Second
	placementRestPerNode = 30 * time.Millisecond
	// restFactor keeps routine reading to about a tenth of the time, however much changes.
	restFactor = 10
	// A full reading mends what no search for changes can see. One comes after this many searches of the databases, or of Placement.
	wholeAfter, wholePlacementAfter = 300, 20
)

// Run keeps the deployment up to date until the context ends, and calls ready once that first has the fleet.
// It outlasts every failure but an unknown database version, and a mistake of the configuration at the start.
func (m *Mirror) Run(ctx context.Context, ready func()) error {
	var background sync.WaitGroup
	defer background.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	r := routine{Mirror: m}
	for trouble, first := "", true; ; {
		rest, err := r.step(ctx)
		switch {
		case ctx.Err() != nil:
			return nil //nolint:nilerr // being stopped is no failure
		case errors.Is(err, database.ErrVersion), first && config.IsMistake(err):
			return err
		case err != nil && err.Error() != trouble:
			trouble = err.Error()
			m.Log.Warn("cannot bring the fleet up to date", "cause", err)
		case err == nil && (first || trouble != ""):
			m.Log.Info("the fleet is up to date", "nodes", len(m.View().Nodes), "cells", len(m.View().Cells))
			if first {
				background.Go(func() { m.followPlacement(ctx) })
				ready()
			}
			trouble, first = "", false
		}
		if !sleep(ctx, rest) {
			return nil
		}
	}
}

// routine is the work that no call has asked for.
type routine struct {
	*Mirror
	searches  int
	searchDue time.Time
}

// step searches for changes if that is due, describes some instances, and sends the heartbeats. It says how long to rest.
func (r *routine) step(ctx context.Context) (rest time.Duration, err error) {
	// Hosts go down without heartbeats, and a heartbeat vouches for the last search. So both must come well within the down time.
	longest := r.DownTime / 6
	rest = min(r.Interval, longest)
	err = r.inTurn(ctx, func() error {
		began := time.Now()
		search := r.wholeDue || !began.Before(r.searchDue)
		if search {
			r.searches++
			r.wholeDue = r.wholeDue || r.searches%wholeAfter == 0
		}
		r.dueForDescribing()
		if search || len(r.due) > 0 {
			if err := r.refresh(ctx, search); err != nil {
				return err
			}
		}
		took := time.Since(began)
		if search {
			r.searchDue = began.Add(min(longest, max(r.Interval, restFactor*took, restPerNode*time.Duration(len(r.View().Nodes)))))
		}
		if len(r.undescribed) > 0 && r.describeErr == nil {
			rest = min(rest, took)
		}
		return r.publisher.Send(ctx, time.Now())
	})
	return rest, err
}

func (m *Mirror) followPlacement(ctx context.Context) {
	var took time.Duration
	for readings := 1; ; readings++ {
		rest := max(placementEvery, restFactor*took, placementRestPerNode*time.Duration(len(m.View().Nodes)))
		if !sleep(ctx, rest) {
			return
		}
		began := time.Now()
		_ = m.ReadPlacement(ctx, readings%wholePlacementAfter == 0) // the next routine step meets the same failure, and logs it
		took = time.Since(began)
	}
}

// sleep is false if the context has ended.
func sleep(ctx context.Context, rest time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(rest):
		return true
	}
}
