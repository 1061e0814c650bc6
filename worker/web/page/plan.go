package page

import (
	_ "embed" // the page's parts
	"fmt"
	"html/template"
	"io"
	"sync"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/planner"
	"github.com/novasched/novasched/worker/view"
)

//go:embed plan.html
var planHTML string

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
	// Steps holds the moves: one step for each wave of a rolling plan, or one for all of another.
	Steps []step
	// StepsCut says that Steps leaves some moves or waves out.
	StepsCut bool
	// Unplaced counts the instances that Stuck stands for, and Lost the failures that are not survived.
	Unplaced int64
	Lost     int

	MostRows int
	Policy   string
	Style    template.CSS
}

// step is a list of moves under a heading.
type step struct {
	Title string
	// Hosts are those that a wave empties.
	Hosts []string
	Moves []planner.Move
}

var planTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("plan").Funcs(Functions()).Funcs(template.FuncMap{
		"next":     func(i int) int { return i + 1 },
		"hardware": view.Hardware,
		"gauges":   gauges,
		"change":   change,
	}).Parse(planHTML))
})

// WritePlan writes a plan as a page that needs no other file and no script.
func WritePlan(out io.Writer, plan *planner.Plan) error {
	return planTemplate().Execute(out, pageOfPlan(plan).completed())
}

// WriteFailures does the same for a check of failures.
func WriteFailures(out io.Writer, failures *planner.Failures) error {
	return planTemplate().Execute(out, pageOfFailures(failures).completed())
}

// Plan draws a plan, to be put inside another page.
func Plan(plan *planner.Plan) (template.HTML, error) {
	return part(planTemplate(), "result", pageOfPlan(plan).completed())
}

// Failures does the same for a check of failures.
func Failures(failures *planner.Failures) (template.HTML, error) {
	return part(planTemplate(), "result", pageOfFailures(failures).completed())
}

func pageOfPlan(plan *planner.Plan) planPage {
	p := planPage{Title: string(plan.Goal), Summary: plan.Summary, Reached: plan.Reached, Warnings: plan.Warnings, Plan: plan, Stuck: plan.Stuck}
	var steps []step
	for i, wave := range plan.Waves {
		steps = append(steps, step{Title: fmt.Sprint("Wave ", i+1), Hosts: wave.Hosts, Moves: wave.Moves})
	}
	if len(steps) == 0 && len(plan.Moves) > 0 {
		steps = []step{{Title: "Moves, in order", Moves: plan.Moves}}
	}
	rowsLeft := mostPlanRows
	for _, s := range steps {
		if rowsLeft <= 0 || len(s.Moves) > rowsLeft {
			p.StepsCut = true
		}
		if rowsLeft > 0 {
			s.Moves = s.Moves[:min(len(s.Moves), rowsLeft)]
			p.Steps = append(p.Steps, s)
			rowsLeft -= max(1, len(s.Moves))
		}
	}
	return p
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

// completed fills in what both kinds of page have.
func (p planPage) completed() planPage {
	for _, stuck := range p.Stuck {
		p.Unplaced += stuck.Count
	}
	p.MostRows = mostPlanRows
	p.Style = template.CSS(Style())
	p.Policy = "default-src 'none'; base-uri 'none'; form-action 'none'; style-src " + HashSource(Style())
	return p
}

// change draws a node's use of a class before and after. It is empty if the node has none.
func change(before, after messages.ResourceUsage) template.HTML {
	if before.Capacity <= 0 {
		return ""
	}
	return gauges(view.Share(before), view.Share(after))
}

// gauges draws a share before and after, one bar above the other.
func gauges(before, after float64) template.HTML {
	return template.HTML(fmt.Sprintf(`<div class="gauges"><span class="before">%s</span><span class="muted">%.0f%%</span><span>%s</span><span>%.0f%%</span></div>`,
		bar(before, 1), view.WholePercent(before), bar(after, 1), view.WholePercent(after)))
}
