package console

import (
	"context"
	"errors"
	"fmt"
	"html/template"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/planner"
	"github.com/novasched/novasched/worker/web/page"
)

// plansPage is the view Plans.
type plansPage struct {
	// Hosts can be ticked, if the fleet is small. Zones, Aggregates and Keys are further choices of the form.
	Hosts                   []string
	Zones, Aggregates, Keys []string
	Ticked                  map[string]bool
	// Typed holds the chosen hosts that have no box to tick.
	Typed string
	// Each is the chosen one of Keys for a check of every failure, or "" for each host.
	Each    string
	Options []planOption
	Result  template.HTML
}

// planOption is a box of the form. Its Name is that of the flag of novasched plan, which a plan's reasons may mention.
type planOption struct {
	Name, Label string
	set         func(*planner.Options)
}

var planOptions = []planOption{
	{"allow-cold", "Stop running instances if need be", func(o *planner.Options) { o.AllowCold = true }},
	{"cross-zones", "Let instances change their zone", func(o *planner.Options) { o.CrossZones = true }},
	{"move-groups", "Move affinity groups whole", func(o *planner.Options) { o.MoveGroups = true }},
	{"one-cpu-model", "All guests see one CPU model", func(o *planner.Options) { o.OneCPUModel = true }},
}

func gatherPlans(ctx context.Context, r *replica, query url.Values) (any, error) {
	p := &plansPage{Ticked: map[string]bool{}, Options: planOptions}
	if each := query.Get("each"); each != "host" {
		p.Each = each
	}
	r.View(p.read)
	typed := given(query, "hosts")
	for _, host := range given(query, "host") {
		p.Ticked[host] = true
		if !slices.Contains(p.Hosts, host) {
			typed = append(typed, host)
		}
	}
	p.Typed = strings.Join(typed, " ")
	if !query.Has("goal") && !query.Has("each") {
		return p, nil
	}
	var err error
	p.Result, err = plan(ctx, r, query)
	return p, err
}

func (p *plansPage) read(f *fleet.Fleet) {
	if f.State().Len() <= maxTiles {
		for _, h := range f.State().Nodes() {
			p.Hosts = append(p.Hosts, h.Host())
		}
		p.Hosts = slices.Compact(p.Hosts)
	}
	for _, aggregate := range f.State().Aggregates() {
		p.Aggregates = append(p.Aggregates, aggregate.Name)
	}
	p.Zones = zonesOf(f)
	p.Keys = append([]string{"zone"}, aggregateKeys(f.State())...)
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

// plan draws what novasched plan would print for the form.
func plan(ctx context.Context, r *replica, query url.Values) (template.HTML, error) {
	task, err := taskOf(query)
	if err != nil {
		return "", err
	}
	selection := fleet.Selection{Names: given(query, "host", "hosts"), Zones: given(query, "zone"), Aggregates: given(query, "aggregate")}
	switch {
	case task.Goal != everyFailure && task.Goal.NeedsHosts() && !selection.Given():
		return "", errors.New("choose some hosts, a zone or an aggregate")
	case task.Goal == everyFailure && len(selection.Names) > 0:
		return "", errors.New("this checks every case in turn, so choose no hosts; a zone or an aggregate can narrow it")
	}
	// A planner changes its fleet while it works, and takes too long to hold up the follower.
	own, err := r.Fork()
	if err != nil {
		return "", err
	}
	var warnings []string
	task.Hosts, err = selection.WholeHosts(own, func(text string) { warnings = append(warnings, text) })
	if err != nil {
		return "", err
	}
	p, err := own.Planner()
	if err != nil {
		return "", err
	}
	if task.Goal == everyFailure {
		failures, err := p.Failures(ctx, task)
		if err != nil {
			return "", err
		}
		failures.Warnings = append(warnings, failures.Warnings...)
		return page.Failures(failures)
	}
	made, err := p.Plan(ctx, task)
	if err != nil {
		return "", err
	}
	made.Warnings = append(warnings, made.Warnings...)
	return page.Plan(made)
}

// everyFailure stands for the check of the failure of each host, zone or value of a key, which has no goal.
const everyFailure planner.Goal = ""

func taskOf(query url.Values) (planner.Task, error) {
	task := planner.Task{Goal: planner.Goal(query.Get("goal"))}
	for _, option := range planOptions {
		if query.Get(option.Name) != "" {
			option.set(&task.Options)
		}
	}
	switch task.Goal {
	case planner.GoalDrain, planner.GoalFailure, planner.GoalMend:
	case everyFailure:
		task.Each = query.Get("each")
	case planner.GoalRolling:
		task.Each = query.Get("wave")
		if text := field(query, "max-hosts"); text != "" {
			task.MaxHosts, _ = strconv.Atoi(text)
			if task.MaxHosts < 1 {
				return task, fmt.Errorf("the most hosts in a wave must be a whole number from 1, not %q", text)
			}
		}
	default:
		return task, fmt.Errorf("the console has no goal %q; novasched plan has more", task.Goal)
	}
	return task, nil
}
