package report

import (
	_ "embed" // the page's parts
	"fmt"
	"html/template"
	"io"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/planner"
	"github.com/novasched/novasched/worker/view"
)

var (
	//go:embed plan.html
	planHTML string
	//go:embed plan.css
	planCSS string
)

// mostPlanRows keeps each table of a plan's page within what a browser shows at once.
const mostPlanRows = 2000

// planPage is what plan.html shows. It has either a Plan or Failures.
type planPage struct {
	Title, Summary string
	Reached        bool
	Warnings       []string
	Plan           *planner.Plan
	Failures       *planner.Failures
	Stuck          []planner.Stuck
	// Unplaced counts the instances that Stuck stands for, and Lost the failures that are not survived.
	Unplaced int64
	Lost     int

	MostRows int
	Policy   string
	Style    template.CSS
}

// WritePlan writes a plan as a page that needs no other file and no script.
func WritePlan(out io.Writer, plan *planner.Plan) error { return pageOfPlan(plan).write(out, "plan") }

// WriteFailures does the same for a check of failures.
func WriteFailures(out io.Writer, failures *planner.Failures) error {
	return pageOfFailures(failures).write(out, "plan")
}

func pageOfPlan(plan *planner.Plan) planPage {
	return planPage{Title: string(plan.Goal), Summary: plan.Summary, Reached: plan.Reached, Warnings: plan.Warnings, Plan: plan, Stuck: plan.Stuck}
}

func pageOfFailures(failures *planner.Failures) planPage {
	p := planPage{Title: "failures of each " + failures.Each, Summary: failures.Summary, Reached: failures.Reached, Warnings: failures.Warnings, Failures: failures}
	for _, f := range failures.Cases {
		p.Stuck = append(p.Stuck, f.Stuck...)
		if !f.Survived {
			p.Lost++
		}
	}
	return p
}

// write executes one template of plan.html.
func (p planPage) write(out io.Writer, name string) error {
	for _, stuck := range p.Stuck {
		p.Unplaced += stuck.Count
	}
	style := Style()
	p.MostRows, p.Style = mostPlanRows, template.CSS(style)
	p.Policy = "default-src 'none'; base-uri 'none'; form-action 'none'; style-src " + HashSource(style)
	parsed, err := template.New("plan").Funcs(Functions()).Funcs(template.FuncMap{
		"node":     func(host, node string) string { return plain(view.NodeName(host, node)) },
		"next":     func(i int) int { return i + 1 },
		"hardware": view.Hardware,
		"gauges":   gauges,
		"change": func(before, after messages.ResourceUsage) template.HTML {
			if before.Capacity <= 0 {
				return ""
			}
			return gauges(float64(before.Used)/float64(before.Capacity), float64(after.Used)/float64(after.Capacity))
		},
	}).Parse(planHTML)
	if err != nil {
		return err
	}
	return parsed.ExecuteTemplate(out, name, p)
}

// gauges draws a share before and after, one bar above the other.
func gauges(before, after float64) template.HTML {
	return template.HTML(fmt.Sprintf(`<div class="gauges"><span class="before">%s</span><span class="muted">%.0f%%</span><span>%s</span><span>%.0f%%</span></div>`,
		bar(before, 1), 100*before, bar(after, 1), 100*after))
}
