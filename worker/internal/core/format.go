package core

import (
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

// AllowUpgrade says that no older worker serves any more, so the journal may go to the newest format.
// Until it has, the Core only follows the journal: it writes nothing and answers no task.
func (c *Core) AllowUpgrade() {
	c.mayUpgrade = true
	c.open.wanted = true
}

// upgrade writes the batch that moves the journal to the newest format. A journal that no worker has ever written
// to needs no permission. That is known only once all that it held at this worker's start has been folded.
func (c *Core) upgrade() {
	allowed := c.mayUpgrade || !c.fleet.Founded()
	if allowed && c.fleet.Seq() >= c.Head && (c.open.wanted || len(c.held) > 0) {
		c.open.wanted = true
		c.send()
	}
}

func (c *Core) journalStatus() *messages.JournalStatus {
	return &messages.JournalStatus{Format: c.fleet.Format(), NewestFormat: state.NewestFormat, Seq: c.fleet.Seq()}
}
