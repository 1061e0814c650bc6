package roster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/state"
)

// Journal is one journal with its workers.
type Journal struct {
	Prefix messages.Prefix `json:"subject_prefix"`
	messages.JournalStatus
	Workers []Worker `json:"workers"`
	// Err, unless nil, says why the journal's format is not known.
	Err error `json:"-"`
}

// Journals finds a deployment's journal or, behind a router, each cell's. It listens for workers during the wait.
func Journals(ctx context.Context, conn *nats.Conn, prefix messages.Prefix, wait time.Duration, clientOf func(messages.Prefix) *client.Client) ([]*Journal, error) {
	var journals []*Journal
	for _, cell := range clientOf(prefix).Cells(ctx).Cells {
		journals = append(journals, &Journal{Prefix: messages.Prefix(cell.Name)})
	}
	if journals == nil {
		journals = []*Journal{{Prefix: prefix}}
	}
	workers, err := Call(ctx, conn, wait)
	if err != nil {
		return nil, err
	}
	for _, j := range journals {
		j.Workers = append([]Worker{}, workers[j.Prefix]...)
		if err := j.askFormat(ctx, clientOf(j.Prefix)); err != nil {
			j.Err = fmt.Errorf("%s: %w", j.Prefix, err)
		}
	}
	return journals, nil
}

func (j *Journal) askFormat(ctx context.Context, c *client.Client) (err error) {
	if slices.ContainsFunc(j.Workers, func(w Worker) bool { return w.Format == 1 }) {
		// Such a worker cannot be asked, but it would have stopped at a newer entry.
		j.JournalStatus = messages.JournalStatus{Format: 1, NewestFormat: 1}
		return nil
	}
	j.JournalStatus, err = c.JournalStatus(ctx)
	if err == nil && len(j.Workers) == 0 {
		return errors.New("a worker answers, but none was discovered, so their formats are not known; " +
			"this user must be allowed to publish on $SRV.>, and --wait must outlast a round trip")
	}
	return err
}

// Newest is the newest format that this program or any of the journal's workers knows.
func (j *Journal) Newest() int {
	newest := state.NewestFormat
	for _, w := range j.Workers {
		newest = max(newest, w.Format)
	}
	return newest
}

// CheckUpgraded says why the journal is not in the newest format, if it is not.
func (j *Journal) CheckUpgraded() error {
	if j.Err != nil || j.Format >= j.Newest() {
		return j.Err
	}
	older := slices.DeleteFunc(slices.Clone(j.Workers), func(w Worker) bool { return w.Format >= j.Newest() })
	return fmt.Errorf("the journal of %s cannot go to format %d while an older worker serves: %s. Replace each, and the new workers upgrade it. Nothing was changed",
		j.Prefix, j.Newest(), Names(older))
}
