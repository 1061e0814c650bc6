package report

import (
	"html/template"
	"strings"
	"sync"

	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/planner"
)

// This file lends the report's parts to the console, so that both have one look and one way to draw a thing.

// Style is the style sheet of the parts below.
func Style() string { return pageCSS + planCSS }

// Plain shortens users' text, and spells out characters that would hide or reorder it. It does not escape markup.
func Plain(text string) string { return plain(text) }

var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page").Funcs(Functions()).Parse(pageHTML))
})

// Explanation draws why a request got its answer.
func Explanation(a *fleet.Answer, wording Wording) (template.HTML, error) {
	var out strings.Builder
	d := decisions{Wording: wording}
	err := pageTemplate().ExecuteTemplate(&out, "why", d.describe(a, d.kindOf(a)))
	return template.HTML(out.String()), err
}

// Plan draws a plan, before and after.
func Plan(plan *planner.Plan) (template.HTML, error) { return pageOfPlan(plan).result() }

// Failures draws a check of failures.
func Failures(failures *planner.Failures) (template.HTML, error) {
	return pageOfFailures(failures).result()
}

func (p planPage) result() (template.HTML, error) {
	var out strings.Builder
	err := p.write(&out, "result")
	return template.HTML(out.String()), err
}
