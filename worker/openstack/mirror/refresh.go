package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/config"
	"github.com/novasched/novasched/worker/openstack/database"
	"github.com/novasched/novasched/worker/publisher"
)

// Whatever shows a change only marks hosts as due. A refresh then reads those hosts from the
// databases, joins them with Placement's trees and publishes them, just as it does the whole cloud.

// refresh publishes the hosts that are due. With search, it first asks the databases what has changed, and afterwards sweeps.
func (m *Mirror) refresh(ctx context.Context, search bool) error {
	began := time.Now()
	if search && !m.wholeDue {
		if err := m.search(ctx); err != nil {
			return err
		}
	}
	for _, root := range m.catalog.TakeNews() {
		if known := m.nodes[root]; known != nil {
			known.stale = true
			m.markDue(known.host)
		}
	}
	err := publisher.ErrNeedsAll
	if !m.wholeDue {
		err = m.refreshHosts(ctx, search)
	}
	if errors.Is(err, publisher.ErrNeedsAll) {
		search = true
		err = m.refreshAll(ctx)
	}
	if err != nil {
		return err
	}
	if search {
		m.searchedAt = began
	}
	m.due = map[string]bool{}
	m.aggregatesDue = false
	m.wholeDue = false
	return nil
}

func (m *Mirror) markDue(hosts ...string) {
	for _, host := range hosts {
		if host != "" {
			m.due[host] = true
		}
	}
}

// search marks the hosts that have changed in the databases.
func (m *Mirror) search(ctx context.Context) error {
	lost, err := m.publisher.HasLost(ctx)
	if err != nil {
		return err
	}
	changes, err := m.Databases.Changes(ctx)
	if err != nil {
		return err
	}
	m.aggregatesDue = m.aggregatesDue || changes.Aggregates != nil
	// While the publisher doubts the cloud's answers, only a full reading may delete an aggregate.
	m.wholeDue = lost || changes.All || m.aggregatesDue && len(m.doubts) > 0
	m.markDue(changes.Hosts...)
	for _, id := range changes.Instances {
		m.markDue(m.ledger.nodeOf(id).Host)
	}
	for _, id := range changes.Groups {
		maps.Copy(m.due, m.ledger.groupHosts[id])
	}
	if changes.Aggregates != nil {
		last := m.zones
		m.zones = zonesOf(*changes.Aggregates)
		m.markDue(last.hostsNotAsIn(m.zones)...)
		m.markDue(m.zones.hostsNotAsIn(last)...)
	}
	return nil
}

// reading is what one refresh has read.
type reading struct {
	cloud *database.Cloud
	held  publisher.Held
	// hosts is nil for a reading of the whole cloud.
	hosts map[string]bool
}

func (m *Mirror) refreshAll(ctx context.Context) error {
	held, err := m.publisher.List(ctx)
	if err != nil {
		return err
	}
	cloud, err := m.Databases.Read(ctx)
	if err != nil {
		return err
	}
	for _, cell := range cloud.Cells {
		if m.View() == nil && config.IsMistake(cell.Away) {
			return cell.Away
		}
	}
	m.zones = zonesOf(cloud.Aggregates)
	return m.publish(ctx, reading{cloud: cloud, held: held}, true)
}

func (m *Mirror) refreshHosts(ctx context.Context, sweep bool) error {
	// These stay due until the deployment takes them to be down.
	for _, name := range m.View().Unusable {
		m.markDue(name.Host)
	}
	for searchedAgain := false; !m.wholeDue; {
		held, err := m.publisher.ListHosts(ctx, m.due, m.aggregatesDue)
		if err != nil {
			return err
		}
		hosts := slices.Collect(maps.Keys(m.due))
		cloud, err := m.Databases.ReadHosts(ctx, hosts)
		if err != nil {
			return err
		}
		if !slices.EqualFunc(cloud.Cells, m.View().Cells, func(a, b database.Cell) bool { return (a.Away == nil) == (b.Away == nil) }) {
			return publisher.ErrNeedsAll
		}
		// The reading's services are those of the last search. Another mirror may have published newer ones, which must not be undone.
		if len(hosts) > 0 && !searchedAgain && !m.Databases.Unchanged(ctx, cloud.Version, hosts) {
			searchedAgain = true
			if err := m.search(ctx); err != nil {
				return err
			}
			continue
		}
		// An instance that has just moved must leave its old host's report as it enters the new one's.
		former := m.ledger.formerHosts(cloud, m.due)
		if len(former) == 0 {
			return m.publish(ctx, reading{cloud: cloud, held: held, hosts: m.due}, sweep)
		}
		m.markDue(former...)
	}
	return publisher.ErrNeedsAll
}

// publish tells the deployment of a reading, and then stores the new view.
func (m *Mirror) publish(ctx context.Context, r reading, sweep bool) error {
	supplies, err := m.supplies(ctx, r.cloud)
	if err != nil {
		return err
	}
	joined := m.join(r.cloud, m.zones, supplies)
	outcome, err := m.update(ctx, r, joined.fleet)
	if err != nil {
		return err
	}
	m.remember(r, joined, outcome)
	view, last := joined.view, cmp.Or(m.View(), new(View))
	changed := r.hosts == nil || view.inherit(last)
	view.findUnusable(r.held, joined.fleet)
	if sweep && m.Sweep != nil {
		claims, err := m.claims(ctx)
		if err != nil {
			return err
		}
		m.forgetDescriptions(claims)
		changed = m.Sweep(ctx, view, claims) || changed
	}
	m.describe(ctx, r, view)
	if m.Release != nil && r.cloud.Release != 0 {
		m.Release(r.cloud.Release)
	}
	view.Changes = last.Changes
	if changed || outcome.Changed || view.Release != last.Release || !slices.Equal(view.Unusable, last.Unusable) {
		view.Changes++
	}
	m.view.Store(view)
	m.reportProblems()
	return nil
}

func (m *Mirror) update(ctx context.Context, r reading, fleet *publisher.Fleet) (publisher.Outcome, error) {
	name, err := m.Placement.CloudName(ctx)
	if err != nil {
		return publisher.Outcome{}, err
	}
	if r.hosts == nil || m.aggregatesDue {
		fleet.Aggregates = r.cloud.Aggregates
	}
	partial := slices.ContainsFunc(r.cloud.Cells, func(c database.Cell) bool { return c.Away != nil })
	outcome, err := m.publisher.Update(ctx, r.held, publisher.Reading{Cloud: name, Fleet: fleet, Partial: partial, At: r.cloud.At})
	if outcome.Lost {
		for id := range m.ledger.residents {
			m.ledger.setDescribed(id, 0)
		}
	}
	return outcome, err
}

// remember keeps what later refreshes need of a reading that has been published.
func (m *Mirror) remember(r reading, joined *joiner, outcome publisher.Outcome) {
	m.ledger.record(r.cloud, r.hosts)
	m.watchLoads(r, joined)
	if r.hosts == nil {
		m.doubts = outcome.Warnings
		clear(m.notes)
	}
	for host := range r.hosts {
		delete(m.notes, host)
	}
	maps.Copy(m.notes, joined.notes)
}

func (m *Mirror) reportProblems() {
	problems := slices.Concat(allNotes(m.notes), m.doubts)
	if err := m.placementErr.Load(); err != nil && *err != nil {
		problems = append(problems, fmt.Sprintf("going on with the last reading of Placement, since %v", *err))
	}
	if m.describeErr != nil {
		problems = append(problems, fmt.Sprintf("some instances are not described: %v", m.describeErr))
	}
	m.problems.Report(problems)
}

func (m *Mirror) claims(ctx context.Context) (claims []messages.ClaimRow, err error) {
	for claim, err := range m.Client.Claims(ctx, messages.Query{}) {
		if err != nil {
			return nil, fmt.Errorf("NATS: %w", err)
		}
		claims = append(claims, claim)
	}
	return claims, nil
}
