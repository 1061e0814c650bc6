package console

import (
	"context"
	"errors"
	"fmt"
	"html/template"
	"net/url"
	"strconv"
	"time"

	"github.com/novasched/novasched/cmd/internal/report"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/replay"
	"github.com/novasched/novasched/worker/view"
)

const feedLength = 100

// feed is the view Decisions.
type feed struct {
	Events   []*messages.Event
	Filtered bool
}

func gatherDecisions(_ context.Context, r *replica, query url.Values) (any, error) {
	outcome := messages.EventKind(query.Get("outcome"))
	project := field(query, "project")
	host := field(query, "host")
	events := r.recent.find(feedLength, func(e *messages.Event) bool {
		return (e.Kind == messages.EventPlaced || e.Kind == messages.EventRefused) && (outcome == "" || outcome == e.Kind) &&
			(project == "" || project == e.ProjectID) && (host == "" || host == e.Host || host == view.NodeName(e.Host, e.Node))
	})
	return feed{Events: events, Filtered: outcome != "" || project != "" || host != ""}, nil
}

// decisionLink is "" for an event that is no decision. The time and the sequence tell apart the
// decisions of a request that was refused and sent again; in a file, the sequence is a line.
func decisionLink(e *messages.Event) string {
	if e.Kind != messages.EventPlaced && e.Kind != messages.EventRefused {
		return ""
	}
	return link("/decision", "id", e.RequestID, "instance", e.InstanceUUID, "at", e.Time.UTC().Format(time.RFC3339Nano), "seq", strconv.FormatUint(e.Seq, 10))
}

// explained is a decision or a dry run, with its explanation.
type explained struct {
	ID, Size, Verdict string
	Refused           bool
	// Host is the one that it chose, if that is one.
	Host     string
	Warnings []string
	Why      template.HTML
	// WhyNot and Failures answer "why not this host?", if that was asked.
	WhyNot   string
	Failures []messages.RejectedHost
}

func explain(a *fleet.Answer, host string) (*explained, error) {
	e := &explained{
		ID: a.Reply.RequestID, Size: view.Size(a.Request), Verdict: view.Verdict(&a.Reply),
		Refused: a.Reply.Error != nil, Warnings: a.Reply.Warnings,
	}
	if len(a.Reply.Selections) == 1 {
		e.Host = a.Reply.Selections[0].Host
	}
	switch x := a.Explanation; {
	case host == "" || x == nil || x.Err != nil:
	case x.HostNodes == 0:
		e.WhyNot = fmt.Sprintf("The fleet had no host %q at that time.", host)
	case len(x.HostFailures) > 0:
		e.WhyNot, e.Failures = "Every filter that "+host+" fails:", x.HostFailures[:min(len(x.HostFailures), maxRows)]
	default:
		e.WhyNot = host + " passes every filter" + Standing(x.Ranking, host) + "."
	}
	var err error
	e.Why, err = report.Explanation(a, Wording())
	return e, err
}

// gatherDecision decides a request again on the state that its worker saw, as novasched explain does.
func (c *console) gatherDecision(ctx context.Context, r *replica, query url.Values) (any, error) {
	id, host := field(query, "id"), field(query, "host")
	if id == "" {
		return nil, errors.New("give the id of a request or of an instance")
	}
	at, _ := time.Parse(time.RFC3339Nano, query.Get("at")) // without it, the whole history is searched
	line, _ := strconv.Atoi(query.Get("seq"))
	options := replay.Options{Host: host, Instance: id, Explain: func(a *fleet.Answer) bool {
		return a.Concerns(id) && (r.changing || line == 0 || a.Line == line)
	}}
	if query.Has("instance") {
		options.Instance = query.Get("instance")
	}
	var last *fleet.Answer
	err := c.source.play(ctx, at, options, func(player *replay.Player) error {
		return eachAnswer(ctx, player, func(a *fleet.Answer) {
			// A repeat has no explanation, and must not hide the decision.
			if options.Explain(a) && (a.Explanation != nil || last == nil) {
				last = a
			}
		})
	})
	if err != nil {
		return nil, fmt.Errorf("the decision cannot be read: %w", err)
	} else if last == nil {
		return nil, notFound{fmt.Errorf("no decision about %q is kept: it was a dry run, or it is older than the journal or the file", id)}
	}
	if r.changing {
		last.Line = 0 // that of a temporary recording
	}
	return explain(last, host)
}

// Package commands sets these to the words that the terminal uses.
var (
	Standing func(ranking []messages.RankedHost, host string) string
	Wording  func() report.Wording
)
