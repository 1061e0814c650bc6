package decisions

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/refusals"
	"github.com/novasched/novasched/worker/replay"
)

const (
	// recentTime is the end of a journal that is searched first. Most questions are about it, and it is quick to read.
	recentTime = 10 * time.Minute
	// mostEarlier bounds Decision.Earlier.
	mostEarlier = 10
)

// Question asks for the last decision about a request or an instance.
type Question struct {
	// ID is a request's, an instance's, or Nova's own for a call that the OpenStack bridge answered.
	ID string
	// Instance is the instance to explain, if ID names a request for several.
	Instance string
	// Host is the host, or host/node, of which every failed filter is wanted.
	Host string
	// Line, unless 0, leaves out the decisions on other lines of the file.
	Line int
}

// History plays one file, or each journal of a deployment, and hands the player to use.
// A journal may leave out what came before since. A file ignores it.
type History func(since time.Time, options replay.Options, use func(*replay.Player) error) error

// Find returns the last decision since a time, or nil if there is none. The zero time searches everything.
func (q Question) Find(ctx context.Context, history History, since time.Time, options replay.Options) (*Decision, error) {
	options.Instance = cmp.Or(q.Instance, q.ID)
	options.Host = q.Host
	options.Explain = q.concerns
	var last *Decision
	err := history(since, options, func(player *replay.Player) error {
		found, err := q.lastIn(ctx, player)
		if found != nil && (last == nil || found.Time.After(last.Time)) {
			last = found
		}
		if options.Warn != nil {
			WarnOfUnconfirmed(player, options.Warn)
		}
		return err
	})
	return last, err
}

// FindInJournal is Find for a live deployment. It reads the whole journal only if the last minutes give no exact answer.
func (q Question) FindInJournal(ctx context.Context, history History, options replay.Options) (*Decision, error) {
	found, err := q.Find(ctx, history, time.Now().Add(-recentTime), options)
	if err != nil || found != nil && found.Explanation != nil && found.Explanation.Caveat == "" {
		return found, err
	}
	return q.Find(ctx, history, time.Time{}, options)
}

func (q Question) concerns(a *fleet.Answer) bool {
	return (a.Concerns(q.ID) || refusals.IsForNova(a.Reply.RequestID, q.ID)) && (q.Line == 0 || a.Line == q.Line)
}

func (q Question) lastIn(ctx context.Context, player *replay.Player) (*Decision, error) {
	var last *Decision
	var earlier []string
	err := Each(ctx, player, func(a *fleet.Answer) error {
		if !q.concerns(a) {
			return nil
		}
		// A repeat or an invalid request has no explanation, and must not hide a decision.
		if a.Explanation == nil && last != nil && last.Explanation != nil {
			return nil
		}
		if last != nil && last.RequestID != a.Reply.RequestID {
			earlier = append(earlier, last.RequestID)
			earlier = earlier[max(0, len(earlier)-mostEarlier):]
		}
		last = Of(a)
		last.Earlier = earlier
		if player.IsWhatIf() {
			last.Recorded = a.Recorded
		}
		return nil
	})
	return last, err
}

// Each plays the rest of a file, and hands each answer to visit. It stops at the first error.
func Each(ctx context.Context, player *replay.Player, visit func(*fleet.Answer) error) error {
	for {
		answer, err := player.Next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := visit(answer); err != nil {
			return err
		}
	}
}
