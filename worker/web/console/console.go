// Package console serves the read-only web console. Every view is a page that
// the server renders from a copy of the fleet, so no view ever runs on a worker's
// loop. A small script fetches the page again to keep it live. docs/console.md describes it.
package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/novasched/novasched/worker/fleet"
)

const (
	// patience bounds a request, with its wait for a turn. It is below the HTTP server's own limit.
	patience = 45 * time.Second
	// restFactor is how much longer than a refresh took the next one must wait, whoever asks.
	// So open tabs take at most a fortieth of one core, however many they are.
	restFactor    = 40
	maxQueryBytes = 32 << 10
	// refreshHeader marks the requests that console.js makes by itself.
	refreshHeader = "Console-Refresh"
)

// console holds the views. Each of its turns admits one request at a time.
type console struct {
	source Source
	// Pages that a person asked for never wait behind refreshes, nor behind plans and explanations, which are jobs.
	pageTurn, refreshTurn, jobTurn chan struct{}
}

// screen is one kind of page.
type screen struct {
	// template is its name in the HTML files, and tab the entry of the navigation that it belongs to.
	template, tab string
	// live says that the page refreshes itself. The others may take long, and run as jobs.
	live bool
	// gather returns the template's data. With an error it may still return what the page's form needs.
	gather func(context.Context, *replica, url.Values) (any, error)
}

// notFound is the error for a host or a decision that there is not.
type notFound struct{ error }

// New returns the console of a source. It admits everybody, so it belongs behind Access.Guard.
func New(s Source) http.Handler {
	c := &console{source: s, pageTurn: make(chan struct{}, 1), refreshTurn: make(chan struct{}, 1), jobTurn: make(chan struct{}, 1)}
	mux := http.NewServeMux()
	for path, shown := range map[string]screen{
		"/{$}":          {template: "fleet", tab: "Fleet", live: true, gather: gatherFleet},
		"/host":         {template: "host", tab: "Fleet", live: true, gather: gatherHost},
		"/decisions":    {template: "decisions", tab: "Decisions", live: true, gather: gatherDecisions},
		"/decision":     {template: "decision", tab: "Decisions", gather: c.gatherDecision},
		"/try":          {template: "try", tab: "Try", gather: gatherTry},
		"/plans":        {template: "plans", tab: "Plans", gather: gatherPlans},
		"/reservations": {template: "reservations", tab: "Reservations", live: true, gather: gatherReservations},
	} {
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) { c.serve(w, r, shown) })
	}
	return mux
}

func (c *console) serve(w http.ResponseWriter, r *http.Request, s screen) {
	if len(r.URL.RawQuery) > maxQueryBytes {
		http.Error(w, fmt.Sprintf("The query must be at most %d bytes.", maxQueryBytes), http.StatusRequestURITooLong)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	f := &frame{Tab: s.tab, Source: c.source.name(), Query: r.URL.Query()}
	copied, err := c.source.open(ctx, time.Second)
	if err != nil {
		f.Live = true
		f.Loading = errors.Is(err, ErrLoading)
		if !f.Loading {
			f.Trouble = err.Error()
		}
		send(w, http.StatusServiceUnavailable, f.render(""))
		return
	}

	turn, rest := c.pageTurn, time.Duration(0)
	if !s.live && len(f.Query) > 0 {
		turn = c.jobTurn
	} else if r.Header.Get(refreshHeader) != "" {
		turn, rest = c.refreshTurn, restFactor
	}
	status, body := http.StatusServiceUnavailable, []byte(nil)
	// The turn is over before the page is sent, so that a slow reader holds nobody up.
	hadTurn := takeTurn(ctx, turn, rest, func() {
		status = f.fill(ctx, s, copied)
		body = f.render(s.template)
	})
	if !hadTurn {
		f.Live = s.live
		f.Problem = "The console is busy with other requests. Try again in a moment."
		body = f.render("")
	}
	send(w, status, body)
}

// takeTurn waits for a turn and does the work, unless ctx ends first.
// The turn stays taken for rest times as long as the work took.
func takeTurn(ctx context.Context, turn chan struct{}, rest time.Duration, work func()) bool {
	select {
	case turn <- struct{}{}:
	case <-ctx.Done():
		return false
	}
	began := time.Now()
	defer func() { time.AfterFunc(rest*time.Since(began), func() { <-turn }) }()
	work()
	return true
}

// fill gathers a view's data, and returns the page's status.
func (f *frame) fill(ctx context.Context, s screen, r *replica) int {
	if err := r.Err(); err != nil {
		f.Trouble = err.Error()
	}
	f.Live = s.live && r.isLive()
	f.Behind = r.isLive() && r.brake.applied.Load()
	f.Warnings = r.warnings
	f.OwnSettings = r.given.Settings != nil
	if f.OwnSettings {
		f.Warnings.First = slices.Clone(f.Warnings.First)
		r.View(func(shown *fleet.Fleet) {
			fleet.WarnOfOverruledRatios(r.given.Settings, []*fleet.Fleet{shown}, f.Warnings.Add)
		})
	}
	var err error
	f.Data, err = s.gather(ctx, r, f.Query)
	switch {
	case err == nil:
		return http.StatusOK
	case ctx.Err() != nil:
		f.Problem = fmt.Sprintf("This takes longer than the console's limit of %v. The commands novasched plan, capacity and explain have none.", patience)
		return http.StatusServiceUnavailable
	}
	f.Problem = err.Error()
	if errors.As(err, new(notFound)) {
		return http.StatusNotFound
	}
	return http.StatusBadRequest
}

func send(w http.ResponseWriter, status int, body []byte) {
	if body == nil {
		http.Error(w, "The page cannot be drawn; this is a bug in novasched.", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = w.Write(body) // the reader has left
}
