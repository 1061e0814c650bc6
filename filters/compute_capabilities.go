package filters

import (
	"fmt"
	"strings"

	"github.com/novasched/novasched/filters/internal/attribute"
	"github.com/novasched/novasched/filters/internal/extraspec"
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
)

var computeCapabilitiesFilter = Filter{
	Name: "ComputeCapabilitiesFilter",
	Once: true,
	New: func(s plugin.Settings) (Prepare, error) {
		attributes := attribute.NewTable(s.Ratios())
		knowsAddressBits := s.NovaRelease().Knows(sinceAddressBits)
		return func(spec *plugin.RequestSpec) (Check, error) {
			specs, key := pairsOf(spec.Flavor.ExtraSpecs, func(key, _ string) bool {
				return inScope(key, capabilitiesScope) || key == addressBitsSpec && knowsAddressBits
			})
			if specs == nil {
				return Check{}, nil
			}
			c := &capabilities{stability: attribute.OfKind}
			for _, p := range specs {
				if p.key == addressBitsSpec {
					p = pair{capabilitiesScope + "cpu_info:maxphysaddr:bits", ">= " + p.value}
				}
				c.add(p, attributes)
			}
			return Check{Reads: readsOf(c.stability), Key: key, Cost: c.cost, Passes: c.passes, Reason: c.reason}, nil
		}, nil
	},
}

const capabilitiesScope = "capabilities:"

// From this release on, Nova holds a guest's physical address bits against those of the host's CPU.
const (
	addressBitsSpec                 = "hw:maxphysaddr_bits"
	sinceAddressBits plugin.Release = 29
)

// inScope says whether an extra spec has this scope, or none.
func inScope(key, scope string) bool {
	return strings.HasPrefix(key, scope) || !strings.Contains(key, ":")
}

type capability struct {
	pair
	read    attribute.Reader
	pattern extraspec.Pattern
}

type capabilities struct {
	demanded []*capability
	// ifInStats holds the unscoped specs that count only for nodes with that key in their stats.
	ifInStats map[string]*capability
	stability attribute.Stability
	cost      int64
}

func (c *capabilities) add(p pair, attributes attribute.Table) {
	name, scoped := strings.CutPrefix(p.key, capabilitiesScope)
	path := strings.Split(name, ":")
	read, stability := attributes.Find(path)
	optional := read == nil && !scoped && !attribute.IsCounted(name)
	if read == nil {
		read, stability = attribute.Stat(path), attribute.OfUsage
	}
	c.stability = min(c.stability, stability)
	wanted := &capability{p, read, extraspec.Parse(p.value)}
	if !optional {
		c.demanded, c.cost = append(c.demanded, wanted), c.cost+wanted.pattern.Steps()
		return
	}
	if c.ifInStats == nil {
		c.ifInStats = map[string]*capability{}
	}
	c.ifInStats[name] = wanted
}

// unmet returns the first capability that the node fails, or nil.
func (c *capabilities) unmet(h *state.HostState) (first *capability) {
	for _, wanted := range c.demanded {
		if !wanted.pattern.Matches(wanted.read(h)) {
			return wanted
		}
	}
	if c.ifInStats == nil {
		return nil
	}
	for key, text := range h.Report().Stats {
		wanted := c.ifInStats[key]
		if wanted != nil && (first == nil || key < first.key) && !wanted.pattern.Matches(attribute.OfText(text)) {
			first = wanted
		}
	}
	return first
}

func (c *capabilities) passes(h *state.HostState) bool { return c.unmet(h) == nil }

func (c *capabilities) reason(h *state.HostState) string {
	wanted := c.unmet(h)
	if wanted == nil {
		return ""
	}
	if value := wanted.read(h); value.Kind != attribute.Missing {
		return fmt.Sprintf("needs %s %.80q, has %.80q", wanted.key, wanted.value, value)
	}
	return fmt.Sprintf("needs %s %.80q, has no such value", wanted.key, wanted.value)
}
