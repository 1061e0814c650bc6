// Package console serves the read-only web console. Every view is a page that
// the server renders from a copy of the fleet, so no view ever runs on a worker's
// loop. A small script fetches the page again to keep it live. docs/console.md describes it.
package console

import (
	"bytes"
	"context"
	_ "embed" // the pages' parts
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/novasched/novasched/cmd/internal/report"
	"github.com/novasched/novasched/worker/view"
)

var (
	//go:embed console.html
	pagesHTML string
	//go:embed console.css
	ownCSS string
	//go:embed console.js
	script string

	style  = report.Style() + ownCSS
	policy = fmt.Sprintf("default-src 'none'; base-uri 'none'; frame-ancestors 'none'; form-action 'self'; connect-src 'self'; img-src data:; style-src %s; script-src %s",
		report.HashSource(style), report.HashSource(script))
	pages = sync.OnceValue(func() *template.Template {
		return template.Must(template.New("").Funcs(report.Functions()).Funcs(template.FuncMap{
			"link": link, "node": view.NodeName, "event": view.Event, "eventSize": view.EventSize,
			"pairs": view.Pairs[string], "decisionLink": decisionLink, "list": func(items ...any) []any { return items },
		}).Parse(pagesHTML))
	})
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
	source source
	// Pages that a person asked for never wait behind refreshes, nor behind plans and explanations, which are jobs.
	pageTurn, refreshTurn, jobTurn chan struct{}
}

// screen is one kind of page.
type screen struct {
	// template is its name in console.html, and tab the entry of the navigation that it belongs to.
	template, tab string
	// live says that the page refreshes itself. The others may take long, and run as jobs.
	live bool
	// gather returns the template's data. With an error it may still return what the page's form needs.
	gather func(context.Context, *replica, url.Values) (any, error)
}

// page is what the frame of console.html shows.
type page struct {
	Tab, Source string
	Query       url.Values
	Data        any
	Content     template.HTML
	// Live makes the script refresh the page. Trouble says why the fleet is missing or stale, and Problem what is wrong with the request.
	// Behind says that the follower has stopped for the worker's sake.
	Live, Loading, Behind bool
	Trouble, Problem      string

	Style  template.CSS
	Script template.JS
}

// notFound is the error for a host or a decision that there is not.
type notFound struct{ error }

func newConsole(s source) http.Handler {
	c := &console{source: s, pageTurn: make(chan struct{}, 1), refreshTurn: make(chan struct{}, 1), jobTurn: make(chan struct{}, 1)}
	mux := http.NewServeMux()
	for path, v := range map[string]screen{
		"/{$}":       {template: "fleet", tab: "Fleet", live: true, gather: gatherFleet},
		"/host":      {template: "host", tab: "Fleet", live: true, gather: gatherHost},
		"/decisions": {template: "decisions", tab: "Decisions", live: true, gather: gatherDecisions},
		"/decision":  {template: "decision", tab: "Decisions", gather: c.gatherDecision},
		"/try":       {template: "try", tab: "Try", gather: gatherTry},
		"/plans":     {template: "plans", tab: "Plans", gather: gatherPlans},
	} {
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) { c.serve(w, r, v) })
	}
	return mux
}

func (c *console) serve(w http.ResponseWriter, r *http.Request, v screen) {
	if len(r.URL.RawQuery) > maxQueryBytes {
		http.Error(w, fmt.Sprintf("The query must be at most %d bytes.", maxQueryBytes), http.StatusRequestURITooLong)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	p := &page{Tab: v.tab, Source: c.source.name(), Query: r.URL.Query(), Style: template.CSS(style), Script: template.JS(script)}
	fleet, err := c.source.open(ctx, time.Second)
	if err != nil {
		p.Live, p.Loading = true, errors.Is(err, errLoading)
		if !p.Loading {
			p.Trouble = err.Error()
		}
		send(w, http.StatusServiceUnavailable, p.render(""))
		return
	}

	turn, rest := c.pageTurn, time.Duration(0)
	if !v.live && len(p.Query) > 0 {
		turn = c.jobTurn
	} else if r.Header.Get(refreshHeader) != "" {
		turn, rest = c.refreshTurn, restFactor
	}
	select {
	case turn <- struct{}{}:
	case <-ctx.Done():
		p.Live, p.Problem = v.live, "The console is busy with other requests. Try again in a moment."
		send(w, http.StatusServiceUnavailable, p.render(""))
		return
	}
	// The turn is over before the page is sent, so that a slow reader holds nobody up.
	status, body := func() (int, []byte) {
		defer func(began time.Time) { time.AfterFunc(rest*time.Since(began), func() { <-turn }) }(time.Now())
		return p.fill(ctx, v, fleet), p.render(v.template)
	}()
	send(w, status, body)
}

// fill gathers a view's data, and returns the page's status.
func (p *page) fill(ctx context.Context, v screen, fleet *replica) int {
	if err := fleet.Err(); err != nil {
		p.Trouble = err.Error()
	}
	var err error
	p.Live, p.Behind = v.live && fleet.changing, fleet.brake != nil && fleet.brake.applied.Load()
	p.Data, err = v.gather(ctx, fleet, p.Query)
	switch {
	case err == nil:
		return http.StatusOK
	case ctx.Err() != nil:
		p.Problem = fmt.Sprintf("This takes longer than the console's limit of %v. The commands novasched plan and novasched explain have none.", patience)
		return http.StatusServiceUnavailable
	}
	p.Problem = err.Error()
	if errors.As(err, new(notFound)) {
		return http.StatusNotFound
	}
	return http.StatusBadRequest
}

// render returns nil if a template fails, which is a bug.
func (p *page) render(content string) []byte {
	var out bytes.Buffer
	if p.Data != nil {
		if pages().ExecuteTemplate(&out, content, p) != nil {
			return nil
		}
		p.Content = template.HTML(out.String())
		out.Reset()
	}
	if pages().ExecuteTemplate(&out, "frame", p) != nil {
		return nil
	}
	return out.Bytes()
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

// link makes a URL from a path and pairs of names and values. It leaves out the empty values.
func link(path string, pairs ...string) string {
	query := url.Values{}
	for i := 0; i+1 < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	return strings.TrimSuffix(path+"?"+query.Encode(), "?")
}

// field is a form's value as people paste it, without the space around it.
func field(query url.Values, name string) string { return strings.TrimSpace(query.Get(name)) }
