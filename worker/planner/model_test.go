package planner_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/planner"
	"github.com/novasched/novasched/worker/replay"
)

// model is a fleet as its nodes would report it. It adds up their usage by itself, so it shares nothing with a rehearsal.
type model struct {
	t          *testing.T
	folder     string
	settings   plugin.Settings
	nodes      []messages.NodeReport // each as it is when empty
	vms        []*vm
	aggregates []messages.Aggregate
	down       []string
	// tail holds further lines of the scenario.
	tail []line
	// options are those of every plan, and the judge of its moves heeds them too.
	options planner.Options
	// inherits is for instances that need a filter which is not enabled. The judge then asks for their moves as a run does, and ignores hints.
	inherits bool
}

type line struct {
	Time    string `json:"time"`
	Subject string `json:"subject"`
	Data    any    `json:"data"`
}

// vm is an instance. Its NUMA and PCI are what it really holds.
type vm struct {
	messages.InstanceDescription
	host  string
	known knowledge
}

// knowledge is what the scheduler is told of an instance.
type knowledge int

const (
	described knowledge = iota
	withoutHardware
	bySize
	byID
	notAtAll
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (m *model) report(empty messages.NodeReport) (r messages.NodeReport) {
	text, err := json.Marshal(empty)
	check(m.t, err)
	check(m.t, json.Unmarshal(text, &r))
	r.NumInstances = new(int64(0))
	for _, v := range m.vms {
		if v.host == r.Host {
			v.addTo(&r)
		}
	}
	return r
}

func (v *vm) addTo(r *messages.NodeReport) {
	*r.NumInstances++
	r.MemoryMBUsed, r.LocalGBUsed = r.MemoryMBUsed+v.Flavor.MemoryMB, r.LocalGBUsed+v.Flavor.RootGB
	if v.Flavor.ExtraSpecs["hw:cpu_policy"] != "dedicated" {
		r.VCPUsUsed += v.Flavor.VCPUs
	}
	if stock := r.Resources["VGPU"]; v.Flavor.ExtraSpecs["resources:VGPU"] != "" {
		stock.Used++
		r.Resources["VGPU"] = stock
	}
	switch v.known {
	case bySize:
		r.InstanceSizes = append(r.InstanceSizes, messages.InstanceSize{
			InstanceUUID: v.InstanceUUID, VCPUs: v.Flavor.VCPUs, MemoryMB: v.Flavor.MemoryMB, DiskGB: v.Flavor.RootGB, ExtraSpecs: v.Flavor.ExtraSpecs,
		})
	case notAtAll:
	default:
		r.Instances = append(r.Instances, v.InstanceUUID)
	}
	for _, claim := range v.PCI {
		r.PCIDevicePools[*claim.NUMANode].Count -= claim.Count
	}
	for i := 0; v.NUMA != nil && i < len(v.NUMA.Cells); i++ {
		claim := v.NUMA.Cells[i]
		cell := &r.NUMATopology.Cells[claim.ID]
		cell.PinnedCPUs = append(cell.PinnedCPUs, claim.PinnedCPUs...)
		cell.VCPUsUsed, cell.MemoryMBUsed = cell.VCPUsUsed+claim.VCPUs-int64(len(claim.PinnedCPUs)), cell.MemoryMBUsed+claim.MemoryMB
		pages := &cell.MemPages[min(1, claim.PageSizeKB/2048)]
		pages.Used += claim.MemoryMB * 1024 / pages.SizeKB
	}
}

func (m *model) load() *fleet.Fleet {
	m.t.Helper()
	var lines []line
	for _, node := range m.nodes {
		lines = append(lines, line{Subject: "compute.state." + node.Host, Data: m.report(node)})
		if !slices.Contains(m.down, node.Host) {
			lines = append(lines, line{Subject: "compute.heartbeat." + node.Host, Data: struct{}{}})
		}
	}
	var descriptions []messages.InstanceDescription
	for _, v := range m.vms {
		if d := v.InstanceDescription; v.known <= withoutHardware {
			if v.known == withoutHardware {
				d.NUMA, d.PCI = nil, nil
			}
			descriptions = append(descriptions, d)
		}
	}
	if descriptions != nil {
		lines = append(lines, line{Subject: "scheduler.describe_instances", Data: messages.DescribeInstances{Instances: descriptions}})
	}
	if m.aggregates != nil {
		lines = append(lines, line{Subject: "scheduler.update_aggregates", Data: map[string]any{"aggregates": m.aggregates}})
	}
	var text strings.Builder
	for _, l := range slices.Concat(lines, m.tail) {
		l.Time, l.Subject = "2026-01-01T00:00:00Z", "nova."+l.Subject
		check(m.t, json.NewEncoder(&text).Encode(l))
	}
	if m.folder == "" {
		m.folder = m.t.TempDir()
	}
	path := filepath.Join(m.folder, "fleet.jsonl")
	check(m.t, os.WriteFile(path, []byte(text.String()), 0o600))
	loaded, err := replay.Load(m.t.Context(), path, replay.Options{Settings: m.settings, Warn: func(text string) { m.t.Error(text) }})
	check(m.t, err)
	return loaded.Fleet()
}

func (m *model) planner() *planner.Planner {
	m.t.Helper()
	planner, err := m.load().Planner()
	check(m.t, err)
	return planner
}

func (m *model) clone() *model {
	c := *m
	c.vms = nil
	for _, v := range m.vms {
		c.vms = append(c.vms, new(*v))
	}
	return &c
}

func (m *model) vm(id string) *vm {
	return m.vms[slices.IndexFunc(m.vms, func(v *vm) bool { return v.InstanceUUID == id })]
}

// on counts the instances of some hosts.
func (m *model) on(hosts ...string) (count int64) {
	for _, v := range m.vms {
		if slices.Contains(hosts, v.host) {
			count++
		}
	}
	return count
}
