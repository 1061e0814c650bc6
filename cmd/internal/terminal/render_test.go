package terminal

import (
	"io"
	"math"
	"strings"
	"testing"

	"github.com/novasched/novasched/messages"
)

func expect(t *testing.T, write func(io.Writer) error, want string) {
	t.Helper()
	var got strings.Builder
	if err := write(&got); err != nil || got.String() != want[1:] {
		t.Errorf("got (%v)\n%s\nwant%s", err, &got, want)
	}
}

func TestARefusalShowsTheFiltersAndTheNearestMiss(t *testing.T) {
	reply := messages.Reply{
		Error: &messages.Error{Code: messages.NoValidHost, Message: "RamFilter left none", Filters: []messages.FilterCount{
			{Name: "ComputeFilter", Start: 4, End: 2}, {Name: "RamFilter", Start: 2, End: 0},
		}},
		Explanation: &messages.Explanation{Rejected: []messages.RejectedHost{
			{Host: "a\x1b", Node: "n", Filter: "RamFilter", Reason: "needs 2 MB, 1 MB left"}, {Host: "b"},
		}},
	}
	expect(t, func(out io.Writer) error { return WriteReply(out, reply) }, `
NoValidHost: RamFilter left none

FILTER         HOSTS  LEFT
ComputeFilter      4     2  ██████████░░░░░░░░░░
RamFilter          2     0  ░░░░░░░░░░░░░░░░░░░░

Nearest miss: a\x1b/n fails RamFilter: needs 2 MB, 1 MB left
`)
}

func TestAnExplanationShowsTheWeighersThatCountedAndWhatItLeftOut(t *testing.T) {
	minusZero := math.Copysign(0, -1)
	reply := messages.Reply{
		Selections: []messages.Selection{{
			InstanceUUID: "vm", Host: "a", Node: "a", Weight: 1, Alternates: []messages.NodeName{{Host: "b", Node: "b"}},
			NUMA: &messages.NUMAClaim{Cells: []messages.CellClaim{{ID: 1, VCPUs: 2, MemoryMB: 512, PinnedCPUs: []int64{4, 5}}}},
			PCI:  []messages.PCIClaim{{VendorID: "8086", ProductID: "1520", Count: 1}},
		}},
		Explanation: &messages.Explanation{
			Filters: []messages.FilterCount{{Name: "RamFilter", Start: 4, End: 3}},
			Ranking: []messages.RankedHost{
				{Host: "a", Weight: 1, Weighers: map[string]float64{"RAMWeigher": 1, "IoOpsWeigher": minusZero, "PCIWeigher": 0}},
				{Host: "b", Weight: -0.5, Weighers: map[string]float64{"RAMWeigher": 0.5, "IoOpsWeigher": -1, "PCIWeigher": 0}},
				{Host: "c"},
			},
			Rejected: []messages.RejectedHost{{Host: "d", Filter: "RamFilter", Reason: "full"}},
		},
	}
	expect(t, func(out io.Writer) error { return WriteExplained(out, reply, 2) }, `
INSTANCE  HOST  WEIGHT  ALTERNATES  HARDWARE
vm        a      1.000  b           cell 1: 2 vCPUs, 512 MB, pinned to 4,5; 1 of PCI 8086:1520

FILTER     HOSTS  LEFT
RamFilter      4     3  ███████████████░░░░░

RANK  HOST  WEIGHT  IoOpsWeigher  RAMWeigher
   1  a      1.000         0.000       1.000
   2  b     -0.500        -1.000       0.500
... and 1 more

REJECTED  FILTER     REASON
d         RamFilter  full
`)
}

func TestHostsShowUsageAgainstTheRatioAndDroppedEvents(t *testing.T) {
	fleet := messages.HostsReply{
		Hosts: []messages.HostRow{
			{Host: "a", Up: true, NumInstances: 2, PendingClaims: 1, Detail: &messages.HostDetail{
				Resources: map[string]messages.ResourceUsage{
					"VCPU": {Used: 16, Capacity: 32, Total: 8, AllocationRatio: 4}, "MEMORY_MB": {Used: 512, Capacity: 4096, Total: 4096, AllocationRatio: 1},
				},
			}},
			{Host: "b", Disabled: true, DisabledReason: "repair", VCPUsUsed: 32, LastReportError: "vcpus: is required", Detail: &messages.HostDetail{
				Resources: map[string]messages.ResourceUsage{
					"PCPU": {Used: 32, Capacity: 32, Total: 32, AllocationRatio: 1}, "VGPU": {Used: 1, Capacity: 4, Total: 4, AllocationRatio: 1},
				},
			}},
			{Host: "c", Up: true, NumInstances: 5},
		},
		Unreported: []messages.UnreportedHost{{Host: "d", LastReportError: "not a map"}},
	}
	expect(t, func(out io.Writer) error { return WriteHosts(out, fleet, 2) }, `
HOST  STATE           VCPUS          PCPUS         RAM GB        OTHER     VMS  PENDING  REASON
a     up              ███░░░ 16/8×4                █░░░░░ 0.5/4              2        1
b     down, disabled                 ██████ 32/32                VGPU 1/4    0        0  repair
... and 1 more

3 nodes (2 up, 1 down, 1 disabled; 1 both down and disabled), 7 instances (1 pending)

HOST  LAST DROPPED EVENT
b     vcpus: is required
d     not a map (no good report yet)
`)
}
