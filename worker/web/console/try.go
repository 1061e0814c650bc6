package console

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/view"
	"github.com/novasched/novasched/worker/view/capacity"
	"github.com/novasched/novasched/worker/view/decisions"
)

// tryPage is the view Try. It has a DryRun or a Capacity once its form is sent.
type tryPage struct {
	Zones    []string
	DryRun   *explained
	Capacity *capacity.Answer
	// ByZone goes with Capacity, if no zone was chosen and the fleet has several.
	ByZone *capacity.Row
}

// tryFields are the fields of a view.RequestForm that the page has, with their labels there.
var tryFields = []struct{ name, label string }{
	{"vcpus", "vCPUs"}, {"ram", "RAM"}, {"disk", "Disk"}, {"count", "Instances"},
	{"zone", "Zone"}, {"project", "Project"}, {"policy", "Group policy"}, {"spread-by", "Spread by the key"},
	{"extra-spec", "Extra specs"}, {"image-property", "Image properties"}, {"hint", "Scheduler hints"},
}

// requestOf reads the form as schedule reads its flags. Each line of a field is one value.
func requestOf(query url.Values) (*messages.Request, error) {
	var form view.RequestForm
	for _, f := range tryFields {
		for line := range strings.Lines(query.Get(f.name)) {
			line = strings.TrimSpace(line)
			if line == "" {
				continue
			}
			if err := form.Set(f.name, line); err != nil {
				return nil, fmt.Errorf("%s: %q %w", f.label, line, err)
			}
		}
	}
	switch {
	case !form.Has("vcpus") || !form.Has("ram"):
		return nil, errors.New("give the instance's vCPUs and RAM")
	case form.Has("spread-by") && !form.Has("policy"):
		return nil, errors.New("only a group can be spread, so choose a group policy too")
	}
	return form.Request(messages.Request{})
}

func gatherTry(ctx context.Context, r *replica, query url.Values) (any, error) {
	page := new(tryPage)
	r.View(func(f *fleet.Fleet) { page.Zones = zonesOf(f) })
	if len(query) == 0 {
		return page, nil
	}
	asked, err := requestOf(query)
	if err == nil && query.Get("ask") == "capacity" {
		r.View(func(f *fleet.Fleet) { err = page.count(ctx, f, asked) })
	} else if err == nil {
		r.View(func(f *fleet.Fleet) { err = page.try(f, asked, field(query, "host")) })
	}
	if invalid, coded := errors.AsType[*messages.Error](err); coded {
		return page, errors.New(invalid.Message) // its code means nothing to a reader of the form
	}
	return page, err
}

func (page *tryPage) try(f *fleet.Fleet, asked *messages.Request, host string) error {
	asked.RequestID = "try"
	answer, err := f.Try(*asked, host)
	if err != nil {
		return err
	}
	if e := answer.Reply.Error; e != nil && e.Code != messages.NoValidHost {
		return e
	}
	page.DryRun, err = explain(decisions.Of(answer), host)
	return err
}

// count gives what novasched capacity gives, and then what it gives with --by zone.
func (page *tryPage) count(ctx context.Context, f *fleet.Fleet, asked *messages.Request) error {
	fleets := []*fleet.Fleet{f}
	counter, err := capacity.NewCounter(fleets, []string{asked.AvailabilityZone}, "")
	if err != nil {
		return err
	}
	page.Capacity, err = counter.One(*asked)
	if err != nil {
		return err
	}
	if asked.NumInstances > 1 {
		page.Capacity.Warnings = append(page.Capacity.Warnings, "the field Instances has no part in this count, which is of single instances")
	}
	if asked.AvailabilityZone != "" || len(page.Zones) < 2 {
		return nil
	}
	counter, err = capacity.NewCounter(fleets, nil, capacity.ByZone)
	if err != nil {
		return err
	}
	table, err := counter.Table(ctx, []*messages.Request{asked}, func(float64) {})
	if err != nil {
		return err
	}
	page.ByZone = &table.Flavors[0]
	return nil
}

func zonesOf(f *fleet.Fleet) []string {
	zones, meter := map[string]bool{}, f.Meter()
	for _, h := range f.State().Nodes() {
		for _, zone := range meter.Zones(h) {
			zones[zone] = true
		}
	}
	return slices.Sorted(maps.Keys(zones))
}
