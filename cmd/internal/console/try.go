package console

import (
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/view"
)

// tryPage is the view Try. It has a DryRun or a Capacity once its form is sent.
type tryPage struct {
	Zones    []string
	DryRun   *explained
	Capacity *capacity
}

type capacity struct {
	fleet.Capacity
	Size   string
	ByZone map[string]int64
}

// tryFields are flags of novasched schedule. None that names a file may be among them.
var tryFields = []string{"vcpus", "ram", "disk", "count", "zone", "project", "policy", "spread-by", "extra-spec", "image-property", "hint"}

// requestOf reads the form as schedule reads its flags, so both take the same units and refuse the same mistakes. Each line is one use of a flag.
func requestOf(query url.Values) (*messages.Request, error) {
	if field(query, "vcpus") == "" || field(query, "ram") == "" {
		return nil, errors.New("give the instance's vCPUs and RAM")
	}
	var flags flags.Request
	command := new(cobra.Command)
	flags.Bind(command)
	for _, name := range tryFields {
		for line := range strings.Lines(query.Get(name)) {
			line = strings.TrimSpace(line)
			if line == "" {
				continue
			}
			if err := command.Flags().Set(name, line); err != nil {
				return nil, err
			}
		}
	}
	return flags.Request(command)
}

func gatherTry(_ context.Context, r *replica, query url.Values) (any, error) {
	page := new(tryPage)
	r.View(func(p *fleet.Fleet) { page.Zones = zonesOf(p) })
	if len(query) == 0 {
		return page, nil
	}
	asked, err := requestOf(query)
	if err != nil {
		return page, err
	}
	if query.Get("ask") == "capacity" {
		r.View(func(p *fleet.Fleet) { page.Capacity, err = capacityOf(p, asked) })
		return page, err
	}
	var answer *fleet.Answer
	asked.RequestID = "try"
	r.View(func(p *fleet.Fleet) { answer, err = p.Try(*asked, field(query, "host")) })
	if err != nil {
		return page, err
	}
	if e := answer.Reply.Error; e != nil && e.Code != messages.NoValidHost {
		return page, errors.New(e.Message)
	}
	page.DryRun, err = explain(answer, field(query, "host"))
	return page, err
}

func capacityOf(p *fleet.Fleet, asked *messages.Request) (*capacity, error) {
	c, meter := &capacity{Size: view.Size(&messages.Request{Flavor: asked.Flavor}), ByZone: map[string]int64{}}, p.Meter()
	var err error
	c.Capacity, err = fleet.CapacityOf([]*fleet.Fleet{p}, *asked, func(h *state.HostState, fit int64) { c.ByZone[meter.Zones(h)[0]] += fit })
	if err != nil {
		return nil, err
	}
	return c, nil
}

func zonesOf(p *fleet.Fleet) []string {
	zones, meter := map[string]bool{}, p.Meter()
	for _, h := range p.State().Nodes() {
		zones[meter.Zones(h)[0]] = true
	}
	return firstChoices(slices.Sorted(maps.Keys(zones)))
}
