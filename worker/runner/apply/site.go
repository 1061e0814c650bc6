package apply

import (
	"context"
	"fmt"
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker/config"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/runner"
	"github.com/novasched/novasched/worker/runner/deployment"
)

// Site is an open deployment or cloud.
type Site struct {
	// Read returns a copy of the fleet as it is now.
	Read func(context.Context) (*fleet.Fleet, error)
	// Close ends the site's connections.
	Close func()

	// name tells it from the operator's other sites, and holds no secret.
	name string
	site runner.Site
	// driver is nil for a site that makes no moves itself.
	driver runner.Driver
}

// OpenDeployment follows a deployment's journal. servers names its NATS servers, without their credentials.
func OpenDeployment(ctx context.Context, journal fleet.Journal, servers string, options fleet.Options) (*Site, error) {
	// Moves that are under way are seen through after ctx has ended, so it bounds only the start.
	following, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, stop)()
	live, err := journal.Watch(following, options, fleet.Observer{})
	if err != nil {
		return nil, journal.Advise(ctx, err)
	}
	mirrored := false
	live.View(func(f *fleet.Fleet) {
		mirrored = slices.ContainsFunc(f.Hosts(), func(row messages.HostRow) bool { return row.Mirror != "" })
	})
	if mirrored {
		live.Close()
		return nil, config.Mistakef("this deployment is the mirror of an OpenStack cloud, and Nova would not learn of its claims or of a disabled host; use --via openstack")
	}
	return &Site{
		Read: func(context.Context) (*fleet.Fleet, error) {
			if err := live.Err(); err != nil {
				return nil, fmt.Errorf("cannot follow the journal: %w", err)
			}
			return live.Fork()
		},
		Close: live.Close,
		name:  fmt.Sprintf("%s at %s", journal.Prefix, servers),
		site:  deployment.Site{Scheduler: client.New(journal.Conn, client.WithPrefix(journal.Prefix)), Follower: live},
	}, nil
}
