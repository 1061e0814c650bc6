package state

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
)

// profile is the description that nodes of the same build share.
type profile struct {
	key     string
	nodes   int
	traits  []string // sorted
	triples [][3]string
	cpuText string
	cpuInfo map[string]any // parsed on first use
}

// Kind is equal for nodes with the same traits, cpu_info, supported_instances,
// hypervisor type and version, and aggregates. Such nodes may also differ in it.
type Kind struct {
	profile    *profile
	aggregates *aggregateSet
}

// Kind lets a filter that reads only those facts be run once for many nodes.
func (h *HostState) Kind() Kind { return Kind{h.profile, h.host.aggregates} }

// HasTrait says whether the node reports a trait.
func (h *HostState) HasTrait(trait string) bool {
	_, found := slices.BinarySearch(h.profile.traits, trait)
	return found
}

// CPUInfo is the node's cpu_info, with numbers as json.Number. It is nil if there is none.
func (h *HostState) CPUInfo() map[string]any {
	p := h.profile
	if p.cpuInfo == nil && p.cpuText != "" {
		dec := json.NewDecoder(strings.NewReader(p.cpuText))
		dec.UseNumber()
		_ = dec.Decode(&p.cpuInfo) // decoding the report checked the text
	}
	return p.cpuInfo
}

// share makes a report use its profile's memory, and counts it as a user.
func (m *HostStateMap) share(r *messages.NodeReport) *profile {
	slices.Sort(r.Traits)
	c := codec{buf: m.scratch[:0]}
	c.profile(r)
	m.scratch = c.buf
	p := m.profiles[string(c.buf)]
	if p == nil {
		p = &profile{key: string(c.buf), traits: r.Traits, triples: r.SupportedInstances, cpuText: r.CPUInfo}
		m.profiles[p.key] = p
	}
	p.nodes++
	r.Traits = p.traits
	r.SupportedInstances = p.triples
	r.CPUInfo = p.cpuText
	return p
}

func (m *HostStateMap) unshare(p *profile) {
	p.nodes--
	if p.nodes == 0 {
		delete(m.profiles, p.key)
	}
}
