package admin

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/config"
	"github.com/novasched/novasched/worker/fleet"
)

// InstancesQuery says which instances to list. Its Host is a name as fleet.Directory.Find takes it.
type InstancesQuery struct {
	messages.InstancesQuery
	// IDOrName is taken for a name only if no instance has that id. It is an error if none has either.
	IDOrName string
	// Duplicates keeps only the instances that two hosts list with no move under way.
	Duplicates bool
	// Misplaced keeps only the instances that have a violation. It needs Violations.
	Misplaced bool
}

// Instances lists a deployment's instances.
func (a Admin) Instances(ctx context.Context, q InstancesQuery) ([]messages.InstanceRow, error) {
	return instanceLister{
		rows: func(q messages.InstancesQuery) ([]messages.InstanceRow, error) {
			return Collect(a.Client.Instances(ctx, q))
		},
		directory: func() (*fleet.Directory, error) {
			nodes, err := Collect(a.Client.Hosts(ctx, messages.Query{}))
			return &fleet.Directory{Nodes: nodes}, err
		},
	}.list(q)
}

// InstancesOf is Admin.Instances for a fleet in memory.
func InstancesOf(f *fleet.Fleet, q InstancesQuery) ([]messages.InstanceRow, error) {
	return instanceLister{
		rows: func(q messages.InstancesQuery) ([]messages.InstanceRow, error) {
			rows := f.State().Instances(q, math.MaxInt32)
			if !q.Violations {
				return rows, nil
			}
			return rows, f.MarkViolations(rows)
		},
		directory: func() (*fleet.Directory, error) { return fleet.DirectoryOf(f), nil },
	}.list(q)
}

// instanceLister reads a deployment or a fleet.
type instanceLister struct {
	rows      func(messages.InstancesQuery) ([]messages.InstanceRow, error)
	directory func() (*fleet.Directory, error)
}

func (l instanceLister) list(q InstancesQuery) ([]messages.InstanceRow, error) {
	rows, err := l.find(q.InstancesQuery, q.IDOrName)
	if err == nil && len(rows) == 0 && q.Host != "" {
		rows, err = l.findOnNode(q.InstancesQuery, q.IDOrName)
	}
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 && q.IDOrName != "" {
		filtered := ""
		if q.InstancesQuery != (messages.InstancesQuery{Violations: q.Violations}) {
			filtered = " that matches the flags"
		}
		return nil, fmt.Errorf("no pending or running instance%s has the id or the name %q", filtered, q.IDOrName)
	}
	if q.Duplicates {
		rows = slices.DeleteFunc(rows, func(row messages.InstanceRow) bool { return !row.Duplicate })
	}
	if q.Misplaced {
		rows = slices.DeleteFunc(rows, func(row messages.InstanceRow) bool { return row.Violation == nil })
	}
	return rows, nil
}

func (l instanceLister) find(q messages.InstancesQuery, idOrName string) ([]messages.InstanceRow, error) {
	byID, byName := q, q
	byID.InstanceUUID = idOrName
	byName.Name = idOrName
	rows, err := l.rows(byID)
	if err != nil || len(rows) > 0 || idOrName == "" {
		return rows, err
	}
	return l.rows(byName)
}

// findOnNode tells an empty host from a mistyped one, and takes a name such as host/node.
func (l instanceLister) findOnNode(q messages.InstancesQuery, idOrName string) ([]messages.InstanceRow, error) {
	d, err := l.directory()
	if err != nil {
		return nil, err
	}
	found, unknown := d.Find([]string{q.Host})
	if len(unknown) > 0 {
		return nil, d.Unknown(unknown[0])
	} else if len(found) != 1 {
		return nil, config.Mistakef("--host takes one host, not %q", q.Host)
	}
	q.Host = found[0].Host
	rows, err := l.find(q, idOrName)
	return slices.DeleteFunc(rows, func(row messages.InstanceRow) bool { return found[0].Node != "" && row.Node != found[0].Node }), err
}
