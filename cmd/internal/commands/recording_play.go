package commands

import (
	"context"
	"errors"
	"io"

	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/replay"
)

// errEnough ends play early, without an error.
var errEnough = errors.New("enough was played")

// play hands each answer to visit.
func play(ctx context.Context, bar *terminal.Progress, player *replay.Player, visit func(*fleet.Answer) error) error {
	defer bar.Clear()
	for {
		answer, err := player.Next(ctx)
		if err == nil {
			err = visit(answer)
		}
		if errors.Is(err, io.EOF) || errors.Is(err, errEnough) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
