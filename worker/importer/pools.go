package importer

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/novasched/novasched/messages"
)

// This file finds the nodes that share their storage.

// sharesStorage says whether the provider offers its disk to the others in its aggregates.
func (p *provider) sharesStorage() bool {
	return p.has("DISK_GB") && slices.Contains(p.traits, "MISC_SHARES_VIA_AGGREGATE")
}

// applySharedStorage gives the disk of a sharing provider to each node in its aggregates that has none of its own.
// Placement says only what the whole pool has given out. What the described instances do not explain goes to the first node.
func (in *Inventory) applySharedStorage(sums map[*node]instanceSums) {
	byName := map[string]*provider{}
	for _, p := range in.providers {
		byName[p.name] = p
	}
	hasPool := map[*node]bool{}
	for _, name := range sortedKeys(byName) {
		pool := byName[name]
		if !pool.sharesStorage() {
			continue
		}
		isPools := func(aggregate string) bool { return slices.Contains(pool.aggregates, aggregate) }
		unexplained := pool.usages["DISK_GB"]
		var members []*node
		for _, n := range in.nodes {
			if own := byName[n.name()]; own != nil && !own.has("DISK_GB") && !hasPool[n] && slices.ContainsFunc(own.aggregates, isPools) {
				members = append(members, n)
				unexplained -= sums[n].amounts["local_gb"]
			}
		}
		if len(members) == 0 {
			in.notes.add("shared storage was left out, since no node without a disk of its own is in its aggregates (export each provider's aggregates)", name)
		}
		for _, n := range members {
			hasPool[n] = true
			in.applyInventory(n, pool, "DISK_GB")
			n.facts["storage_pool"] = name
			n.facts["local_gb_used"] = n.count("local_gb_reserved") + sums[n].amounts["local_gb"] + max(unexplained, 0)
			delete(n.facts, "disk_available_least")
			unexplained = 0
		}
	}
}

// findSharedDisks looks for nodes that each report all of one pool, as Nova's do on Ceph or NFS. reports is in the order of the nodes.
// Nova counts only a node's own instances as its usage, so its nodes can be joined as they are. A sheet may count anything.
func (in *Inventory) findSharedDisks(reports []messages.NodeReport) {
	bySize := map[int64][]*messages.NodeReport{}
	fromSheet := map[int64]bool{}
	var sizes []int64
	for i, n := range in.nodes {
		size := reports[i].LocalGB
		if n.has("storage_pool") || size == 0 {
			continue
		}
		if bySize[size] == nil {
			sizes = append(sizes, size)
		}
		bySize[size] = append(bySize[size], &reports[i])
		fromSheet[size] = fromSheet[size] || !n.fromNova
	}
	for _, size := range sizes {
		nodes := bySize[size]
		isLikely, isSure := judgeOnePool(nodes)
		note := fmt.Sprintf("%d nodes seem to share one disk pool of %d GB, ", len(nodes), size)
		for _, n := range nodes {
			switch {
			case isSure && !fromSheet[size]:
				n.StoragePool = fmt.Sprintf("%.200s:disk", cmp.Or(nodes[0].Node, nodes[0].Host))
				in.notes.add(note+"which is counted once (--assume storage_pool=none gives each its own)", n.Node)
			case isLikely:
				in.notes.add(note+"which is counted once for each (if they do, name it with a column or --assume storage_pool=NAME)", n.Node)
			}
		}
	}
}

// judgeOnePool judges disks of one size. Only the room that is really left on them is proof: it is the same on all, though their
// own usage differs, or though something else has filled much of a disk that is larger than a host's own usually is.
func judgeOnePool(nodes []*messages.NodeReport) (isLikely, isSure bool) {
	const largestLocalGB = 50_000
	size := nodes[0].LocalGB
	var left, used []int64
	var allUsed int64
	for _, n := range nodes {
		if n.DiskAvailableLeast != nil {
			left = append(left, *n.DiskAvailableLeast)
			used = append(used, n.LocalGBUsed)
			allUsed += n.LocalGBUsed
		}
	}
	if len(left) < 2 {
		return len(nodes) > 1 && size > largestLocalGB, false
	}
	spread := func(values []int64) int64 { return slices.Max(values) - slices.Min(values) }
	if spread(left) > size/50 {
		return false, false
	}
	isFilledByOthers := size-slices.Max(used)-slices.Max(left) > size/5
	isUnexplained := spread(used) > spread(left)+size/20
	// A driver that does not measure the room says 0, and one pool would hardly have given out more than its size.
	isCredible := slices.Max(left) > 0 && allUsed <= size
	isSure = isCredible && (isUnexplained || size > largestLocalGB && isFilledByOthers)
	return isUnexplained || isFilledByOthers || size > largestLocalGB, isSure
}
