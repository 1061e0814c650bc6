package decisions

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/refusals"
	"github.com/novasched/novasched/worker/replay"
)

// FindInDeployment is FindInJournal with what else a deployment knows. The question's ID may also be
// the name of an instance, and a refusal that the journal no longer has is still found, without its explanation.
func (q Question) FindInDeployment(ctx context.Context, deployment fleet.Journal, history History, options replay.Options) (*Decision, error) {
	found, err := q.FindInJournal(ctx, history, options)
	if err != nil || found != nil && !strings.HasPrefix(found.RequestID, messages.BridgePrefix) {
		return found, err
	}
	refusal := lastRefusal(ctx, deployment, q.ID, options)
	if found == nil {
		q.ID, err = instanceNamed(ctx, deployment, q.ID, refusal)
		if err == nil && q.ID != "" {
			found, err = q.FindInJournal(ctx, history, options)
		}
	}
	if err != nil || refusal == nil {
		return found, err
	}
	if found != nil && found.RequestID != refusal.RequestID {
		if !found.Time.Before(refusal.Time) {
			return found, nil
		}
		// The refusal is the later decision, and may be about another instance of that name.
		q.ID = refusal.RequestID
		found, err = q.FindInJournal(ctx, history, options)
	}
	if found == nil || found.RequestID != refusal.RequestID {
		return ofRefusal(refusal), err
	}
	found.Warnings = append(found.Warnings, "Nova was told: "+refusal.Reason)
	return found, nil
}

// lastRefusal only warns of a store that cannot be read, since the journal may still have the answer.
func lastRefusal(ctx context.Context, deployment fleet.Journal, id string, options replay.Options) (last *messages.Event) {
	err := deployment.Each(ctx, nil, func(one fleet.Journal) error {
		store, err := refusals.Open(one.Conn, one.Prefix, one.Domain)
		if err != nil {
			return err
		}
		found, err := store.Last(ctx, id)
		if found != nil && (last == nil || found.Time.After(last.Time)) {
			last = found
		}
		return err
	})
	if err != nil && !errors.Is(err, refusals.ErrNotKept) && options.Warn != nil {
		options.Warn("older refusals were not searched: " + err.Error())
	}
	return last
}

// instanceNamed returns the id of the one instance that has a name, or else that of the refused one, or "".
func instanceNamed(ctx context.Context, deployment fleet.Journal, name string, refusal *messages.Event) (string, error) {
	var ids []string
	// A journal can be read while no worker runs, so a failure to list is no error.
	lister := client.New(deployment.Conn, client.WithPrefix(deployment.Prefix), client.WithAttempts(1))
	for row, err := range lister.Instances(ctx, messages.InstancesQuery{Name: name}) {
		if err == nil && !slices.Contains(ids, row.InstanceUUID) {
			ids = append(ids, row.InstanceUUID)
		}
	}
	switch {
	case len(ids) > 1 && refusal != nil:
		return "", fmt.Errorf("%d instances have the name %q; give the id of one, as novasched instances shows it, or %s for the last that was refused",
			len(ids), name, refusal.RequestID)
	case len(ids) > 1:
		return "", fmt.Errorf("%d instances have the name %q; give the id of one, as novasched instances shows it", len(ids), name)
	case len(ids) == 1:
		return ids[0], nil
	case refusal != nil && refusal.Name == name:
		return refusal.InstanceUUID, nil
	}
	return "", nil
}

func ofRefusal(e *messages.Event) *Decision {
	request := &messages.Request{RequestID: e.RequestID, ProjectID: e.ProjectID, Flavor: messages.Flavor{Name: e.Flavor, VCPUs: e.VCPUs, MemoryMB: e.MemoryMB}}
	if e.InstanceUUID != "" {
		request.InstanceUUIDs = []string{e.InstanceUUID}
	}
	return &Decision{
		RequestID: e.RequestID, Time: e.Time, Request: request,
		Error:    &messages.Error{Code: messages.NoValidHost, Message: e.Reason},
		Warnings: []string{"the journal does not have this refusal, so only its reason is known"},
	}
}
