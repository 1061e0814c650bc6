package admin

import (
	"context"
	"time"

	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker/config"
	"github.com/novasched/novasched/worker/publisher"
)

// refuseIfMirrored stops a change that a cloud's mirror would undo, and names the command that makes it in the cloud.
// If the deployment does not say soon, the change goes ahead: it meets the same trouble, and reports it.
func (a Admin) refuseIfMirrored(ctx context.Context, instead string) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	// The user did not ask for a listing, so its warnings are not shown.
	quiet := a.Client.With(client.WithWarnings(func(string) {}))
	if mirrored, _ := publisher.IsMirrored(ctx, quiet); mirrored {
		return config.Mistakef("nothing was changed, since this deployment mirrors an OpenStack cloud, which would undo it; use %s", instead)
	}
	return nil
}
