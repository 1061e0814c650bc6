package fleet

import (
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/violation"
)

// Violations lists, by node, the instances that run where their server group or a filter does not allow them.
// It takes a few seconds for a million instances. It uses the fleet's scheduler, as Schedule does.
func (f *Fleet) Violations() ([]messages.Violation, error) { return f.ViolationsOn(f.state.Nodes()...) }

// ViolationsOn is Violations for some nodes.
func (f *Fleet) ViolationsOn(nodes ...*state.HostState) (found []messages.Violation, err error) {
	finder, err := f.finder()
	if err != nil {
		return nil, err
	}
	for _, h := range nodes {
		found = append(found, finder.On(h)...)
	}
	return found, nil
}

// MarkViolations gives each row of the fleet's instances its violation.
func (f *Fleet) MarkViolations(rows []messages.InstanceRow) error {
	finder, err := f.finder()
	if err == nil {
		finder.Mark(rows)
	}
	return err
}

func (f *Fleet) finder() (violation.Finder, error) {
	decider, err := f.configs.current()
	return violation.Finder{Fleet: f.state, Scheduler: decider}, err
}
