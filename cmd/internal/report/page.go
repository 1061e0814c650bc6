package report

import (
	"crypto/sha256"
	_ "embed" // the page's parts
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"math"
	"strings"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/novasched/novasched/worker/replay"
	"github.com/novasched/novasched/worker/view"
)

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.css
	pageCSS string
	//go:embed page.js
	pageJS string
)

// page is what page.html shows.
type page struct {
	Name                  string
	IsRecording, IsWhatIf bool
	ChangedSettings       []replay.ChangedSetting
	First, Last           time.Time
	Totals                totals
	End                   point
	Causes                []cause
	Decisions             []*decision
	Warnings              []string
	MoreWarnings          int
	Charts                charts
	RequestStep           int

	Policy string
	Style  template.CSS
	Script template.JS
}

// charts is what page.js draws.
type charts struct {
	ByRequest []point `json:"byRequest"`
	// ByTime has one point if the file has one time.
	ByTime []point `json:"byTime"`
	Fleet  heatMap `json:"fleet"`
}

// Write writes the page for what has been played, under the file's name.
func (r *Report) Write(out io.Writer, name string) error {
	end := r.point()
	c := charts{
		ByRequest: endWith(r.byRequest.values(), end, func(last point) bool { return last.Requests == end.Requests }),
		ByTime:    endWith(r.byTime.values(), end, func(last point) bool { return last.UnixMilli == end.UnixMilli }),
		Fleet:     newHeatMap(endWith(r.frames.values(), r.frame(), func(last frame) bool { return last.moment == end.moment })),
	}
	return pageTemplate().Execute(out, page{
		Name: plain(name), IsRecording: r.player.IsRecording(), IsWhatIf: r.player.IsWhatIf(), ChangedSettings: r.player.ChangedSettings(),
		First: time.UnixMilli(c.ByTime[0].UnixMilli), Last: time.UnixMilli(end.UnixMilli),
		Totals: r.decisions.totals, End: end, Causes: r.decisions.causes(), Decisions: r.decisions.listed(),
		Warnings: r.warnings, MoreWarnings: r.warningCount - len(r.warnings),
		Charts: c, RequestStep: 1 << r.byRequest.shift,
		Policy: fmt.Sprintf("default-src 'none'; base-uri 'none'; form-action 'none'; style-src %s; script-src %s", HashSource(pageCSS), HashSource(pageJS)),
		Style:  template.CSS(pageCSS), Script: template.JS(pageJS),
	})
}

// endWith appends the end to a series, in place of a last item that it supersedes.
func endWith[T any](series []T, end T, supersedes func(last T) bool) []T {
	if n := len(series); n > 0 && supersedes(series[n-1]) {
		series = series[:n-1]
	}
	return append(series, end)
}

// HashSource lets a Content-Security-Policy allow one inline text, and no other.
func HashSource(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// Functions are those that every page's template may use.
func Functions() template.FuncMap {
	english := message.NewPrinter(language.English)
	return template.FuncMap{
		"number": func(n any) string { return english.Sprint(n) },
		"plain":  plain,
		"share":  share,
		"bar":    func(part, whole int) template.HTML { return bar(float64(part), float64(whole)) },
		"weight": bar,
		"stamp":  func(t time.Time) string { return t.UTC().Format(time.DateTime) },
	}
}

// share is 0% only for none, and 100% only for all.
func share(part, whole int) string {
	switch percent := 100 * float64(part) / float64(whole); {
	case part == 0:
		return "0%"
	case part == whole:
		return "100%"
	case percent < 0.1:
		return "<0.1%"
	case percent > 99.9:
		return ">99.9%"
	default:
		return fmt.Sprintf("%.1f%%", percent)
	}
}

// bar is an SVG because the policy forbids style attributes. It is empty only for nothing.
func bar(part, whole float64) template.HTML {
	width, class := 0.0, "bar"
	if part != 0 {
		width = min(max(100*math.Abs(part)/whole, 1), 100)
	}
	if part < 0 {
		class += " negative"
	}
	return template.HTML(fmt.Sprintf(`<svg class="%s"><rect width="%.1f%%" height="100%%"/></svg>`, class, width))
}

// plain shortens users' text, and spells out characters that would hide or reorder it.
// Markup in it is left to the template and to textContent.
func plain(text string) string {
	const most = 600 // bytes
	if len(text) > most {
		text = strings.ToValidUTF8(text[:most], "") + "…"
	}
	return view.Safe(text)
}
