package console

import (
	"context"
	"errors"
	"html/template"
	"net/url"
	"slices"
	"strings"

	"github.com/novasched/novasched/cmd/internal/report"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/planner"
)

// plansPage is the view Plans.
type plansPage struct {
	// Hosts can be ticked, if the fleet is small. Zones, Aggregates and Keys are further choices of the form.
	Hosts                   []string
	Zones, Aggregates, Keys []string
	Ticked                  map[string]bool
	// OldFormat says that the journal describes no instance.
	OldFormat bool
	Result    template.HTML
}

func gatherPlans(ctx context.Context, r *replica, query url.Values) (any, error) {
	page := &plansPage{Ticked: map[string]bool{}}
	for _, host := range query["host"] {
		page.Ticked[host] = true
	}
	r.View(page.read)
	goal, each := query.Get("goal"), query.Get("each")
	if goal == "" && each == "" {
		return page, nil
	}
	selection := fleet.Selection{Names: given(query, "host", "hosts"), Zones: given(query, "zone"), Aggregates: given(query, "aggregate")}
	if each == "" && !selection.Given() {
		return page, errors.New("choose some hosts, a zone or an aggregate")
	}
	// A planner changes its fleet while it works, and takes too long to hold up the follower.
	loaded, err := r.Fork()
	if err != nil {
		return page, err
	}
	p, err := loaded.Planner()
	if err != nil {
		return page, err
	}
	if each == "" {
		page.Result, err = planFor(ctx, goal, &selection, loaded, p)
		return page, err
	}
	failures, err := p.Failures(ctx, planner.Task{Each: each})
	if err == nil {
		page.Result, err = report.Failures(failures)
	}
	return page, err
}

func (page *plansPage) read(p *fleet.Fleet) {
	if p.State().Len() <= maxTiles {
		for _, h := range p.State().Nodes() {
			page.Hosts = append(page.Hosts, h.Host())
		}
	}
	for _, aggregate := range p.State().Aggregates() {
		page.Aggregates = append(page.Aggregates, aggregate.Name)
	}
	page.Hosts, page.Aggregates = slices.Compact(page.Hosts), firstChoices(page.Aggregates)
	page.Zones = zonesOf(p)
	page.Keys = aggregateKeys(p.State())
	page.OldFormat = p.State().Format() < 2
}

// given lists the values of some fields that are not blank.
func given(query url.Values, names ...string) (values []string) {
	for _, name := range names {
		for _, value := range query[name] {
			value = strings.TrimSpace(value)
			if value != "" {
				values = append(values, value)
			}
		}
	}
	return values
}

func planFor(ctx context.Context, goal string, selection *fleet.Selection, loaded *fleet.Fleet, p *planner.Planner) (template.HTML, error) {
	task := planner.Task{Goal: planner.Goal(goal)}
	if task.Goal != planner.GoalDrain && task.Goal != planner.GoalFailure {
		return "", errors.New("the goal must be drain or failure")
	}
	hosts, _, err := selection.WholeHosts(loaded)
	if err != nil {
		return "", err
	}
	task.Hosts = hosts
	plan, err := p.Plan(ctx, task)
	if err != nil {
		return "", err
	}
	return report.Plan(plan)
}
