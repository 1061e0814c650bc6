package console

import (
	"context"
	"errors"
	"fmt"
	"html/template"
	"net/url"
	"strconv"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/replay"
	"github.com/novasched/novasched/worker/view"
	"github.com/novasched/novasched/worker/view/decisions"
	"github.com/novasched/novasched/worker/web/page"
)

const feedLength = 100

// feed is the view Decisions.
type feed struct {
	Events   []*messages.Event
	Filtered bool
}

func isDecision(e *messages.Event) bool {
	return e.Kind == messages.EventPlaced || e.Kind == messages.EventRefused
}

func gatherDecisions(_ context.Context, r *replica, query url.Values) (any, error) {
	outcome := messages.EventKind(query.Get("outcome"))
	project := field(query, "project")
	host := field(query, "host")
	events := r.recent.find(feedLength, func(e *messages.Event) bool {
		return isDecision(e) &&
			(outcome == "" || outcome == e.Kind) &&
			(project == "" || project == e.ProjectID) &&
			(host == "" || view.Names(host, e.Host, e.Node))
	})
	return feed{Events: events, Filtered: outcome != "" || project != "" || host != ""}, nil
}

// decisionLink is "" for an event that is no decision. The time and the sequence tell apart the
// decisions of a request that was refused and sent again; in a file, the sequence is a line.
func decisionLink(e *messages.Event) string {
	if !isDecision(e) {
		return ""
	}
	return link("/decision", "id", e.RequestID, "instance", e.InstanceUUID, "at", e.Time.UTC().Format(time.RFC3339Nano), "seq", strconv.FormatUint(e.Seq, 10))
}

// explained is a decision or a dry run, with its explanation.
type explained struct {
	ID, Size, Verdict string
	Refused           bool
	// Host is the one that it chose, if that is one.
	Host string
	Why  template.HTML
	// WhyNot and Failures answer "why not this host?", if that was asked.
	WhyNot   string
	Failures []messages.RejectedHost

	// Others are the other instances of the request, each of which has an explanation of its own.
	Others []string
	// OffersWhatIf says that the decision is a recorded one, which the console's own settings might have made otherwise.
	OffersWhatIf bool
}

func explain(d *decisions.Decision, host string) (*explained, error) {
	e := &explained{ID: d.RequestID, Size: view.Size(d.Request), Verdict: view.Verdict(d.Reply()), Refused: d.Error != nil}
	if len(d.Selections) == 1 {
		e.Host = d.Selections[0].Host
	}
	e.WhyNot, e.Failures = d.WhyNot(host)
	e.Failures = e.Failures[:min(len(e.Failures), maxRows)]
	if err := d.Err(host); err != nil && d.Explained() {
		e.WhyNot = "There is no answer, since " + err.Error() + "."
	}
	var err error
	e.Why, err = page.Explanation(d)
	return e, err
}

// gatherDecision decides a request again on the state that its worker saw, as novasched explain does.
func (c *console) gatherDecision(ctx context.Context, r *replica, query url.Values) (any, error) {
	question := decisions.Question{ID: field(query, "id"), Instance: query.Get("instance"), Host: field(query, "host")}
	if question.ID == "" {
		return nil, errors.New("give the id of a request or of an instance")
	}
	d, err := c.find(ctx, r, question, query)
	if err != nil {
		return nil, fmt.Errorf("the decision cannot be read: %w", err)
	}
	if d == nil {
		return nil, notFound{fmt.Errorf("no decision about %q is kept: the id is mistyped (letter case counts), it was a dry run, or it is older than the journal or the file", question.ID)}
	}
	if r.isLive() {
		d.Line = 0 // that of a temporary recording
	}
	e, err := explain(d, question.Host)
	e.OffersWhatIf = r.given.Settings != nil && !r.simulated
	subject, _ := d.Subject()
	for _, s := range d.Selections[:min(len(d.Selections), feedLength)] {
		if s.InstanceUUID != subject.InstanceUUID {
			e.Others = append(e.Others, s.InstanceUUID)
		}
	}
	return e, err
}

// find shows a recorded decision as it happened, unless the query asks for the console's own settings.
func (c *console) find(ctx context.Context, r *replica, question decisions.Question, query url.Values) (*decisions.Decision, error) {
	var options replay.Options
	if r.simulated || query.Get("what-if") != "" {
		options.Settings = r.given.Settings
		options.Amend = r.given.Amend
	}
	history := func(since time.Time, options replay.Options, use func(*replay.Player) error) error {
		return c.source.play(ctx, since, options, use)
	}
	live, isLive := c.source.(*follower)
	if !isLive {
		question.Line, _ = strconv.Atoi(query.Get("seq")) // without it, the whole file is searched
		return question.Find(ctx, history, time.Time{}, options)
	}
	if at, err := time.Parse(time.RFC3339Nano, query.Get("at")); err == nil {
		// The state that a worker decided on is a moment older than the entry of its decision.
		options.Until = at
		return question.Find(ctx, history, at.Add(-time.Second), options)
	}
	journal, err := live.connect()
	if err != nil {
		return nil, err
	}
	defer journal.Conn.Close()
	return question.FindInDeployment(ctx, journal, history, options)
}
