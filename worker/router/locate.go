package router

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/novasched/novasched/messages"
)

const (
	// mostQuestions bounds the look-ups of instances that the directory does not know, for one request.
	mostQuestions = 512
	// questionsAtOnce is how many look-ups of one request are under way at a time.
	questionsAtOnce = 16
)

// sighting is an instance on one node of a cell.
type sighting struct {
	cell *cell
	messages.InstanceRow
}

type sightings []sighting

// question asks one cell for instances. key is the id that it asks by.
type question struct {
	cell  *cell
	key   key
	query messages.InstancesQuery
}

// unanswered names what the cell was asked for.
func (q question) unanswered(err error) *messages.Error {
	failure := unanswered(q.cell, err)
	if q.query.Group != "" {
		return messages.Errorf(failure.Code, "%s; it may hold a member of the group %q", failure.Message, q.query.Group)
	}
	return messages.Errorf(failure.Code, "%s; it may hold the instance %q", failure.Message, q.query.InstanceUUID)
}

// locate finds instances in some cells. The directory lacks those that only a node's report has named
// since the last listing. With thorough, and if that takes few questions, every cell is therefore asked.
func (r *router) locate(ctx context.Context, cells []*cell, ids []string, thorough bool) (sightings, *messages.Error) {
	thorough = thorough && len(ids)*len(cells) <= mostQuestions
	var questions []question
	for _, id := range ids {
		k := instanceKey(id)
		for _, c := range cells {
			if thorough || r.directory.mayKnow(c, k) {
				questions = append(questions, question{cell: c, key: k, query: messages.InstancesQuery{InstanceUUID: id}})
			}
		}
	}
	return r.askAll(ctx, questions)
}

// askAll returns the answers in the order of the questions, without the rows that are only
// leftovers. A cell that does not answer matters only if the directory has the id there.
func (r *router) askAll(ctx context.Context, questions []question) (sightings, *messages.Error) {
	answers := make([]sightings, len(questions))
	failures := make([]*messages.Error, len(questions))
	var asking errgroup.Group
	asking.SetLimit(questionsAtOnce)
	for i, q := range questions {
		matters := r.directory.mayKnow(q.cell, q.key)
		if !matters && !q.cell.up.Load() {
			continue
		}
		asking.Go(func() error {
			for row, err := range q.cell.client.Instances(ctx, q.query) {
				if err != nil && matters {
					failures[i] = q.unanswered(err)
				}
				if err == nil && !row.Leftover {
					answers[i] = append(answers[i], sighting{q.cell, row})
				}
			}
			return nil
		})
	}
	_ = asking.Wait() // the failures are in their list
	for _, failure := range failures {
		if failure != nil {
			return nil, failure
		}
	}
	return slices.Concat(answers...), nil
}

func (found sightings) where(keep func(sighting) bool) (kept sightings) {
	for _, s := range found {
		if keep(s) {
			kept = append(kept, s)
		}
	}
	return kept
}

func (found sightings) within(c *cell) sightings {
	return found.where(func(s sighting) bool { return s.cell == c })
}

func (found sightings) outside(c *cell) sightings {
	return found.where(func(s sighting) bool { return s.cell != c })
}

func (s sighting) placedBy(p *placement) bool {
	return s.RequestID != "" && s.RequestID == p.request.RequestID && !p.request.DryRun
}

// placedBy says whether the request is a repeat in its cell.
func (found sightings) placedBy(p *placement) bool {
	return slices.ContainsFunc(found.within(p.to), func(s sighting) bool { return s.placedBy(p) })
}

// home is the cell of a request that follows its instance, or nil if no cell has the instance.
// Where several have, an earlier try of the request comes first, and then the place where the instance runs.
func (found sightings) home(p *placement) *cell {
	move := p.request.Move
	for _, isHome := range []func(sighting) bool{
		func(s sighting) bool { return s.placedBy(p) },
		func(s sighting) bool { return move != nil && s.Host == move.From },
		func(s sighting) bool { return isAwake(s.InstanceRow) },
		func(s sighting) bool { return !s.Pending },
		func(sighting) bool { return true },
	} {
		if at := slices.IndexFunc(found, isHome); at >= 0 {
			return found[at].cell
		}
	}
	return nil
}

// sources picks, for each instance, the one row that says what it is. A node that runs the
// instance comes before a claim, and among equals the preferred cell comes first.
func (found sightings) sources(preferred *cell) (picked sightings) {
	rank := func(s sighting) (points int) {
		if s.Flavor != nil {
			points += 4
		}
		if !s.Pending || s.Resize {
			points += 2
		}
		if s.cell == preferred {
			points++
		}
		return points
	}
	index := map[string]int{}
	for _, s := range found {
		id := messages.CanonicalID(s.InstanceUUID)
		at, seen := index[id]
		if !seen {
			index[id] = len(picked)
			picked = append(picked, s)
		} else if rank(s) > rank(picked[at]) {
			picked[at] = s
		}
	}
	return picked
}
