package core

import "github.com/novasched/novasched/worker/internal/violation"

// Violations returns the finder of misplaced instances, on the folded state. It holds until the core is called again.
func (c *Core) Violations() violation.Finder {
	return violation.Finder{Fleet: c.Fleet(), Scheduler: c.scheduler}
}
