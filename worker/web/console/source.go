package console

import (
	"context"
	"errors"
	"time"

	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/replay"
	"github.com/novasched/novasched/worker/web/page"
)

// ErrLoading means that a deployment's fleet has not been read yet.
var ErrLoading = errors.New("the fleet is still loading")

// Source is what a console shows: a live deployment, or a file.
type Source interface {
	name() string
	// open returns ErrLoading if the fleet is not there within the wait.
	open(ctx context.Context, wait time.Duration) (*replica, error)
	// play begins to play the source's history. A journal may leave out what came before since.
	play(ctx context.Context, since time.Time, options replay.Options, use func(*replay.Player) error) error
}

// Check opens a source, to find a bad address or password before anybody opens a browser.
// A fleet that takes long to load is no error.
func Check(ctx context.Context, s Source) error {
	if _, err := s.open(ctx, 10*time.Second); !errors.Is(err, ErrLoading) {
		return err
	}
	return nil
}

// replica is the console's own copy of the fleet, and what has happened to it lately.
type replica struct {
	viewer
	recent *recent
	check  fleetCheck
	// given holds the settings that the user gave, if any.
	given fleet.Options
	// simulated says that the decisions are a scenario's, so that the given settings made them.
	simulated bool
	// warnings are those of reading a file.
	warnings page.Warnings
	// brake is nil for a file.
	brake *brake
}

func (r *replica) isLive() bool { return r.brake != nil }

// viewer is what the views need of a fleet.Live.
type viewer interface {
	View(look func(*fleet.Fleet))
	Fork() (*fleet.Fleet, error)
	Err() error
}
