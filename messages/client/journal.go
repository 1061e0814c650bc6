package client

import (
	"context"

	"github.com/novasched/novasched/messages"
)

// JournalStatus says which stored format the deployment is in.
func (c *Client) JournalStatus(ctx context.Context) (messages.JournalStatus, error) {
	var status messages.JournalStatus
	err := c.call(ctx, messages.MethodJournalStatus, &messages.JournalQuery{}, &status, always)
	return status, err
}

// UpgradeJournal moves the deployment to the newest stored format, for good.
// Workers that cannot read that format stop; novasched journal upgrade looks for them first.
func (c *Client) UpgradeJournal(ctx context.Context) (messages.JournalStatus, error) {
	var status messages.JournalStatus
	err := c.call(ctx, messages.MethodUpgradeJournal, &messages.UpgradeJournal{}, &status, always)
	return status, err
}
