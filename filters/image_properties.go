package filters

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/novasched/novasched/filters/internal/attribute"
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
)

var defaultArchitecture = plugin.Option{
	Section: "filter_scheduler", Name: "image_properties_default_architecture",
	Help: "The architecture of images that name none. Empty: any.",
	Check: func(value string) error {
		if _, mustBe := plugin.CanonicalProperty("hw_architecture", value); value != "" && mustBe != nil {
			return fmt.Errorf("must be one of %s, not %q", strings.Join(mustBe, ", "), value)
		}
		return nil
	},
}

var imagePropertiesFilter = Filter{
	Name:    "ImagePropertiesFilter",
	Options: []plugin.Option{defaultArchitecture},
	Once:    true,
	New: func(s plugin.Settings) (Prepare, error) {
		architecture, _ := plugin.CanonicalProperty("hw_architecture", s.String(defaultArchitecture))
		anyVersion := remembering(func(triple [3]string) Check { return platform{triple: triple}.check() })
		plain := anyVersion([3]string{architecture})
		return func(spec *plugin.RequestSpec) (Check, error) {
			if len(spec.ImageProperties) == 0 {
				return plain, nil
			}
			p := platform{versions: spec.ImageProperties["img_hv_requested_version"], accepts: spec.AcceptsVersion}
			for i, name := range attribute.TripleProperties {
				p.triple[i] = spec.ImageProperties[name]
			}
			p.triple[0] = cmp.Or(p.triple[0], architecture)
			if p.accepts == nil && p.versions == "" {
				return anyVersion(p.triple), nil
			}
			return p.check(), nil
		}, nil
	},
}

// platform is what an image runs on. An empty place in the triple is any value.
type platform struct {
	triple   [3]string
	versions string
	accepts  func(int64) bool
}

func (p platform) check() Check {
	if p.triple == [3]string{} {
		return Check{}
	}
	return Check{Reads: ReadsKind, Key: keyOf(p.triple[0], p.triple[1], p.triple[2], p.versions), Passes: p.passes, Reason: p.reason}
}

func (p platform) passes(h *state.HostState) bool {
	r := h.Report()
	return slices.ContainsFunc(r.SupportedInstances, p.within) && (p.accepts == nil || p.accepts(r.HypervisorVersion))
}

// within takes a value at any place of the triple, as Nova does.
func (p platform) within(supported [3]string) bool {
	supported = attribute.CanonicalTriple(supported)
	return !slices.ContainsFunc(p.triple[:], func(value string) bool { return value != "" && !slices.Contains(supported[:], value) })
}

func (p platform) reason(h *state.HostState) string {
	r := h.Report()
	if slices.ContainsFunc(r.SupportedInstances, p.within) {
		return fmt.Sprintf("needs a hypervisor version %.80q, has %d", p.versions, r.HypervisorVersion)
	}
	var supported []string
	for _, triple := range r.SupportedInstances {
		supported = append(supported, strings.Join(triple[:], "/"))
	}
	return fmt.Sprintf("needs %s/%s/%s, supports %s",
		cmp.Or(p.triple[0], "any"), cmp.Or(p.triple[1], "any"), cmp.Or(p.triple[2], "any"), listed(supported))
}
