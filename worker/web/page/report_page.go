package page

import (
	_ "embed" // the page's parts
	"fmt"
	"html/template"
	"io"
	"sync"
	"time"

	"github.com/novasched/novasched/worker/replay"
	"github.com/novasched/novasched/worker/view"
	"github.com/novasched/novasched/worker/view/decisions"
)

var (
	//go:embed report.html
	reportHTML string
	//go:embed report.js
	reportJS string

	reportTemplate = sync.OnceValue(func() *template.Template {
		return template.Must(template.New("report").Funcs(Functions()).Parse(reportHTML))
	})
)

// reportPage is what report.html shows.
type reportPage struct {
	Name                  string
	IsRecording, IsWhatIf bool
	ChangedSettings       []replay.ChangedSetting
	First, Last           time.Time
	Tally                 *decisions.Tally
	// End is the fleet's usage at the end of the file.
	End          *view.Usage
	Causes       []cause
	Decisions    []*decision
	Warnings     []string
	MoreWarnings int
	Charts       charts
	RequestStep  int

	Policy string
	Style  template.CSS
	Script template.JS
}

// charts is what report.js draws.
type charts struct {
	// Lines names the entries of each point's Percent.
	Lines     []string `json:"lines"`
	ByRequest []point  `json:"byRequest"`
	// ByTime has one point if the file has one time.
	ByTime []point `json:"byTime"`
	Fleet  heatMap `json:"fleet"`
}

// Write writes the page for what has been played, under the file's name.
func (r *Report) Write(out io.Writer, name string) error {
	end := r.point()
	frames := endWith(r.frames.values(), r.frame(), func(last frame) bool { return last.moment == end.moment })
	c := charts{
		Lines:     lineNames(),
		ByRequest: endWith(r.byRequest.values(), end, func(last point) bool { return last.Requests == end.Requests }),
		ByTime:    endWith(r.byTime.values(), end, func(last point) bool { return last.UnixMilli == end.UnixMilli }),
		Fleet:     newHeatMap(frames, r.classes),
	}
	return reportTemplate().Execute(out, reportPage{
		Name:            Plain(name),
		IsRecording:     r.player.IsRecording(),
		IsWhatIf:        r.player.IsWhatIf(),
		ChangedSettings: r.player.ChangedSettings(),
		First:           time.UnixMilli(c.ByTime[0].UnixMilli),
		Last:            time.UnixMilli(end.UnixMilli),
		Tally:           &r.sampler.tally,
		End:             r.player.Fleet().Usage(),
		Causes:          r.sampler.causes(),
		Decisions:       boundFurther(r.sampler.listed()),
		Warnings:        r.warnings.First,
		MoreWarnings:    r.warnings.More,
		Charts:          c,
		RequestStep:     1 << r.byRequest.shift,

		Policy: fmt.Sprintf("default-src 'none'; base-uri 'none'; form-action 'none'; style-src %s; script-src %s", HashSource(pageCSS), HashSource(reportJS)),
		Style:  template.CSS(pageCSS),
		Script: template.JS(reportJS),
	})
}

// endWith appends the end to a series, in place of a last item that it supersedes.
func endWith[T any](series []T, end T, supersedes func(last T) bool) []T {
	if n := len(series); n > 0 && supersedes(series[n-1]) {
		series = series[:n-1]
	}
	return append(series, end)
}
