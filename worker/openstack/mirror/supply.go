package mirror

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/openstack/database"
	"github.com/novasched/novasched/worker/openstack/placement"
)

// DisabledTrait is on the nodes of a disabled service. Nova forbids it in every request, even a forced one.
const DisabledTrait = "COMPUTE_STATUS_DISABLED"

// DisabledCellTrait is on the nodes of a disabled cell, which takes moves within it but no new instances.
const DisabledCellTrait = "CUSTOM_NOVASCHED_CELL_DISABLED"

// supply is what Placement adds to a node's row. Placement is read less often than
// the rows, so for the three standard classes it keeps a correction and not a usage.
type supply struct {
	tree   placement.Tree
	traits []string
	other  map[string]messages.Inventory
	// pool names the sharing provider that has all the node's disk, if one has.
	pool string
	// standard is in the order of standardFields.
	standard [3]correction
}

type correction struct {
	total, reserved int64
	ratio           float64
	// extra is added to the usage that the row gives.
	extra int64
}

type fields struct {
	class                 string
	total, used, reserved *int64
	ratio                 *float64
}

func standardFields(r *messages.NodeReport) [3]fields {
	return [3]fields{
		{"VCPU", &r.VCPUs, &r.VCPUsUsed, &r.VCPUsReserved, &r.CPUAllocationRatio},
		{"MEMORY_MB", &r.MemoryMB, &r.MemoryMBUsed, &r.MemoryMBReserved, &r.RAMAllocationRatio},
		{"DISK_GB", &r.LocalGB, &r.LocalGBUsed, &r.LocalGBReserved, &r.DiskAllocationRatio},
	}
}

// newSupply sums a node's providers. pending is what the scheduler's own claims
// take there: Placement counts it already, and the scheduler will add it again.
//
// Nova ranks by the row's usage, and takes room from Placement's. If every choice is
// checked in Placement, a larger usage there is left for that check to find, so that nodes
// rank as in Nova. A smaller one is always taken, lest a node with room be refused.
func newSupply(root string, row messages.NodeReport, tree placement.Tree, pending map[string]int64, checked bool) *supply {
	s := &supply{tree: tree, other: map[string]messages.Inventory{}}
	for _, p := range tree {
		s.traits = append(s.traits, p.Traits...)
		for class, stock := range p.Stock {
			s.other[class] = messages.Inventory{Total: s.other[class].Total + stock.Capacity, Used: s.other[class].Used + stock.Used}
		}
	}
	// The service's row says sooner than Placement whether the host is disabled.
	s.traits = slices.DeleteFunc(s.traits, func(trait string) bool { return trait == DisabledTrait || trait == placement.SharingTrait })
	slices.Sort(s.traits)
	s.traits = slices.Clip(slices.Compact(s.traits))
	for class, sum := range s.other {
		s.other[class] = messages.Inventory{Total: sum.Total, Used: max(0, sum.Used-pending[class]), AllocationRatio: 1, MaxUnit: maxUnit(tree, class)}
	}
	if pool := tree.Pool(root, "DISK_GB"); pool != nil {
		s.pool = cmp.Or(pool.Name, pool.UUID)
	}
	for i, f := range standardFields(&row) {
		sum, shared := s.other[f.class], tree.Shares(root, f.class)
		c := fit(*f.total, *f.used, *f.ratio, sum.Total)
		if shared {
			c = correction{total: sum.Total, ratio: 1}
		}
		c.extra = sum.Used - (*f.used - c.reserved)
		if checked && !shared {
			c.extra = min(0, c.extra)
		}
		s.standard[i] = c
		delete(s.other, f.class)
	}
	return s
}

// maxUnit is the capacity of a class's largest provider, or 0 if one provider has it all.
func maxUnit(tree placement.Tree, class string) (largest int64) {
	if offering := tree.Offering(class); len(offering) > 1 {
		for _, p := range offering {
			largest = max(largest, p.Stock[class].Capacity)
		}
	}
	return largest
}

// addPinnableCPUs gives a report the class PCPU, and says so, if Placement has none there but the node can pin guests.
// A libvirt host is like that unless its cpu_dedicated_set or cpu_shared_set is configured.
func addPinnableCPUs(report *messages.NodeReport) bool {
	if _, reported := report.Resources["PCPU"]; reported || report.NUMATopology == nil {
		return false
	}
	stock := messages.Inventory{AllocationRatio: 1}
	for _, cell := range report.NUMATopology.Cells {
		stock.Total += int64(len(cell.PCPUSet))
		stock.Used += int64(len(cell.PinnedCPUs))
	}
	if stock.Total == 0 {
		return false
	}
	report.Resources = maps.Clone(report.Resources)
	report.Resources["PCPU"] = stock
	return true
}

// fit finds the reserve that gives Placement's capacity under the row's total and ratio.
// If none does, the ratio was changed in Placement, and fit finds a ratio instead.
func fit(total, used int64, ratio float64, capacity int64) correction {
	if total == 0 || capacity == 0 {
		return correction{total: capacity, ratio: 1}
	}
	if ratio > 0 {
		reserved := total - int64(math.Ceil(float64(capacity)/ratio-1e-6))
		if reserved >= 0 && reserved <= used && int64(float64(total-reserved)*ratio) == capacity {
			return correction{total: total, reserved: reserved, ratio: ratio}
		}
	}
	return correction{total: total, ratio: (float64(capacity) + 0.01) / float64(total)}
}

func (s *supply) apply(report *messages.NodeReport) {
	report.Traits, report.Resources = s.traits, s.other
	report.StoragePool = s.pool
	for i, f := range standardFields(report) {
		c := s.standard[i]
		*f.total = c.total
		*f.reserved = c.reserved
		*f.ratio = c.ratio
		*f.used = max(c.reserved, *f.used+c.extra)
	}
}

// newSupplies makes the supplies of some nodes. One is nil if Placement does not know its node. known has the nodes that claims may be on.
func newSupplies(catalog *placement.Catalog, nodes []database.Node, pending pendingAmounts, known map[messages.NodeName]Node, checked bool) map[string]*supply {
	roots := map[messages.NodeName]string{}
	for _, node := range nodes {
		roots[nameOfNode(node)] = node.UUID
	}
	// The scheduler counts a claim against every node of its storage pool.
	pendingInPool := map[string]int64{}
	for name, amounts := range pending {
		root := cmp.Or(roots[name], known[name].UUID)
		if pool := catalog.Tree(root).Pool(root, "DISK_GB"); pool != nil {
			pendingInPool[pool.UUID] += amounts["DISK_GB"]
		}
	}
	supplies := map[string]*supply{}
	for _, node := range nodes {
		tree, amounts := catalog.Tree(node.UUID), map[string]int64{}
		maps.Copy(amounts, pending[nameOfNode(node)])
		if pool := tree.Pool(node.UUID, "DISK_GB"); pool != nil {
			amounts["DISK_GB"] = pendingInPool[pool.UUID]
		}
		supplies[node.UUID] = nil
		if len(tree) > 0 {
			supplies[node.UUID] = newSupply(node.UUID, node.Report, tree, amounts, checked)
		}
	}
	return supplies
}

func nameOfNode(node database.Node) messages.NodeName {
	return messages.NodeName{Host: node.Report.Host, Node: node.Report.Node}
}

func nodesOf(cloud *database.Cloud) (nodes []database.Node) {
	for _, cell := range cloud.Cells {
		nodes = append(nodes, cell.Nodes...)
	}
	return nodes
}

// pendingAmounts holds what the scheduler's claims take, by node and class.
type pendingAmounts map[messages.NodeName]map[string]int64

// pendingByNode sums the claims by class. It leaves out one whose instance has arrived, which ends with the report that is about to be sent.
func pendingByNode(cloud *database.Cloud, claims []messages.ClaimRow) pendingAmounts {
	claimOf := map[string]messages.ClaimRow{}
	for _, claim := range claims {
		claimOf[claim.InstanceUUID] = claim
	}
	for _, cell := range cloud.Cells {
		for _, i := range cell.Instances {
			if claim := claimOf[i.UUID]; claim.Host == i.Host && claim.Node == i.Node {
				delete(claimOf, i.UUID)
			}
		}
	}
	pending := pendingAmounts{}
	for _, claim := range claimOf {
		name := messages.NodeName{Host: claim.Host, Node: claim.Node}
		if pending[name] == nil {
			pending[name] = map[string]int64{}
		}
		for class, n := range claim.Resources {
			pending[name][class] += n
		}
	}
	return pending
}
