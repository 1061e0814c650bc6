package openstack

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker/openstack/keystone"
	"github.com/novasched/novasched/worker/openstack/mirror"
	"github.com/novasched/novasched/worker/openstack/placement"
	"github.com/novasched/novasched/worker/publisher"
)

// apiFollower publishes one reading of the APIs after another.
type apiFollower struct {
	session  *keystone.Session
	mirror   *publisher.Mirror
	problems mirror.Problems
}

// followAPIs gives up only if its first round fails. Later, the hosts go down while the cloud cannot be read.
func followAPIs(ctx context.Context, session *keystone.Session, deployment *client.Client, log *slog.Logger, how Following) error {
	f := apiFollower{
		session:  session,
		mirror:   publisher.NewMirror(deployment, publisher.MirrorOptions{Log: log, DownTime: time.Minute, Replace: how.Replace}),
		problems: mirror.Problems{Log: log},
	}
	var heartbeats sync.WaitGroup
	defer heartbeats.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	heartbeats.Go(func() { f.mirror.Run(ctx) })
	for first := true; ; first = false {
		began := time.Now()
		nodes, err := f.round(ctx)
		switch {
		case ctx.Err() != nil:
			return nil //nolint:nilerr // being stopped is no failure
		case err != nil && first:
			return err
		case err != nil:
			log.Warn("cannot bring the fleet up to date", "cause", err)
			f.mirror.Silence()
		case first:
			log.Info("the fleet is up to date", "nodes", nodes)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(cmp.Or(max(0, how.Interval), max(APIInterval, 4*time.Since(began)))):
		}
	}
}

func (f *apiFollower) round(ctx context.Context) (nodes int, err error) {
	held, err := f.mirror.List(ctx)
	if err != nil {
		return 0, err
	}
	reading, err := readAPIs(ctx, f.session, nil)
	if err != nil {
		return 0, err
	}
	name, err := placement.New(f.session).CloudName(ctx)
	if err != nil {
		return 0, err
	}
	fleet := reading.fleet
	outcome, err := f.mirror.Update(ctx, held, publisher.Reading{Cloud: name, Fleet: &fleet.Fleet, Partial: reading.partial})
	if err != nil {
		return 0, err
	}
	problems := append(outcome.Warnings, fleet.Notes...)
	for _, gap := range fleet.Gaps {
		problems = append(problems, "the APIs give no "+gap.Missing+", so "+gap.Effect)
	}
	f.problems.Report(problems)
	return len(fleet.Reports), nil
}
