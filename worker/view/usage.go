package view

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

// Status says why a node takes no instances. Down and Disabled are bits, since a node can be both.
type Status int

// Only a node that is Up takes instances.
const (
	Up       Status = 0
	Down     Status = 1
	Disabled Status = 2
)

// StatusOf returns a node's status.
func StatusOf(row *messages.HostRow) Status {
	status := Up
	if !row.Up {
		status |= Down
	}
	if row.Disabled {
		status |= Disabled
	}
	return status
}

func (s Status) String() string { return [...]string{"up", "down", "disabled", "down, disabled"}[s] }

// Resources returns a node's usage by class. It is empty for a row that was listed without detail.
func Resources(row *messages.HostRow) map[string]messages.ResourceUsage {
	if row.Detail == nil {
		return nil
	}
	return row.Detail.Resources
}

// Share is used over capacity, and 0 for a class that the node lacks.
func Share(u messages.ResourceUsage) float64 { return stockOf("", u).Share() }

// Stock is the use of one resource class, on one node or on several.
type Stock struct {
	Class          string
	Used, Capacity float64
	// Held is what reservations hold. It is neither used nor free.
	Held float64
	// Free leaves out what overfull nodes lack, since that takes no room from the others.
	Free float64
}

func stockOf(class string, u messages.ResourceUsage) Stock {
	return Stock{Class: class, Used: float64(u.Used), Capacity: float64(u.Capacity), Held: float64(u.Held), Free: float64(max(0, u.Capacity-u.Used-u.Held))}
}

// Share is used over capacity, and 0 if there is no capacity.
func (s Stock) Share() float64 {
	if s.Capacity <= 0 {
		return 0
	}
	return s.Used / s.Capacity
}

// Percent words the share that is used.
func (s Stock) Percent() string { return Percent(s.Used, s.Capacity) }

// Label names the class for people.
func (s Stock) Label() string { return ClassLabel(s.Class) }

// Headroom reads "252 of 256 GB free", or "48 GB of 3 TB free, 64 GB held".
func (s Stock) Headroom() string {
	free, freeUnit := amountWithUnit(s.Class, s.Free)
	capacity, capacityUnit := amountWithUnit(s.Class, s.Capacity)
	if freeUnit == capacityUnit || s.Free == 0 {
		freeUnit = ""
	}
	text := free + freeUnit + " of " + capacity + capacityUnit + " free"
	if s.Held > 0 {
		held, heldUnit := amountWithUnit(s.Class, s.Held)
		// Its spaces do not break, so a narrow table wraps the text at the comma.
		text += ", " + strings.ReplaceAll(held+heldUnit+" held", " ", "\u00a0")
	}
	return text
}

var classLabels = map[string]string{state.VCPU: "vCPUs", state.PCPU: "pCPUs", state.MemoryMB: "RAM", state.DiskGB: "Disk"}

// ClassLabel names a resource class for people.
func ClassLabel(class string) string { return cmp.Or(classLabels[class], class) }

var standardClasses = []string{state.VCPU, state.PCPU, state.MemoryMB, state.DiskGB}

// compareStocks puts the standard classes first, and the others in the order of their names.
func compareStocks(a, b Stock) int {
	rank := func(s Stock) int {
		if at := slices.Index(standardClasses, s.Class); at >= 0 {
			return at
		}
		return len(standardClasses)
	}
	return cmp.Or(rank(a)-rank(b), strings.Compare(a.Class, b.Class))
}

// Node is what every screen shows of one node's usage.
type Node struct {
	Host, Node         string
	Status             Status
	Instances, Pending int64
	// Pool names the storage pool whose disk the node shares with others, if any. Its stock of disk is then the whole pool's.
	Pool string
	// Stocks has each class that the node has, with the standard ones first.
	Stocks []Stock
}

// Read fills the node in. It reuses the memory of Stocks, so one Node can serve a pass over a large fleet.
func (n *Node) Read(row *messages.HostRow, resources iter.Seq2[string, messages.ResourceUsage]) {
	*n = Node{
		Host: row.Host, Node: row.Node, Status: StatusOf(row), Pool: row.StoragePool,
		Instances: row.NumInstances, Pending: row.PendingClaims, Stocks: n.Stocks[:0],
	}
	for class, usage := range resources {
		n.Stocks = append(n.Stocks, stockOf(class, usage))
	}
	slices.SortFunc(n.Stocks, compareStocks)
}

// Fullest returns the node's stock of a class or, for "", of the class of which it has used most.
// The result is false if the node has no capacity of that class.
func (n *Node) Fullest(class string) (fullest Stock, found bool) {
	for _, s := range n.Stocks {
		if s.Capacity > 0 && (class == "" || class == s.Class) && (!found || s.Share() > fullest.Share()) {
			fullest, found = s, true
		}
	}
	return fullest, found
}

// Usage adds up nodes. The zero value has none.
type Usage struct {
	// A node that is both down and disabled counts in Down, in Disabled and in Both.
	Nodes, Up, Down, Disabled, Both int
	// Hosts and HostsInUse are right only if the nodes of each host are added one after another.
	Hosts, HostsInUse  int
	Instances, Pending int64

	stocks map[string]*Stock
	// pools holds the storage pools whose disk has been added.
	pools map[string]bool
	// lastHost is that of the node that was added last, and lastInUse the last host that had an instance.
	lastHost, lastInUse string
}

// UsageOf adds up the rows of a listing.
func UsageOf(rows []messages.HostRow) *Usage {
	usage := new(Usage)
	var node Node
	for i := range rows {
		node.Read(&rows[i], maps.All(Resources(&rows[i])))
		usage.Add(&node)
	}
	return usage
}

// Add counts a node. The resources of one that is down or disabled are left out, since its room is of no use to anybody.
func (u *Usage) Add(n *Node) {
	u.Nodes++
	u.Instances += n.Instances
	u.Pending += n.Pending
	if n.Host != u.lastHost {
		u.lastHost = n.Host
		u.Hosts++
	}
	if n.Instances > 0 && n.Host != u.lastInUse {
		u.lastInUse = n.Host
		u.HostsInUse++
	}
	switch n.Status {
	case Up:
		u.Up++
		u.addStocks(n)
	case Down:
		u.Down++
	case Disabled:
		u.Disabled++
	default:
		u.Down++
		u.Disabled++
		u.Both++
	}
}

// addStocks adds the disk of a storage pool once, however many nodes share it.
func (u *Usage) addStocks(n *Node) {
	if u.stocks == nil {
		u.stocks = map[string]*Stock{}
		u.pools = map[string]bool{}
	}
	for _, s := range n.Stocks {
		if s.Class == state.DiskGB && n.Pool != "" {
			if u.pools[n.Pool] {
				continue
			}
			u.pools[n.Pool] = true
		}
		sum := u.stocks[s.Class]
		if sum == nil {
			sum = &Stock{Class: s.Class}
			u.stocks[s.Class] = sum
		}
		sum.Used += s.Used
		sum.Capacity += s.Capacity
		sum.Held += s.Held
		sum.Free += s.Free
	}
}

// Stock returns the sum of one class over the nodes that are up and enabled.
func (u *Usage) Stock(class string) Stock {
	if sum := u.stocks[class]; sum != nil {
		return *sum
	}
	return Stock{Class: class}
}

// Stocks returns the Stock of each class that has any capacity, with the standard ones first.
func (u *Usage) Stocks() []Stock {
	var stocks []Stock
	for _, sum := range u.stocks {
		if sum.Capacity > 0 {
			stocks = append(stocks, *sum)
		}
	}
	slices.SortFunc(stocks, compareStocks)
	return stocks
}

// Held returns what reservations hold on the nodes that are up and enabled, by class. It is nil if they hold nothing.
func (u *Usage) Held() (byClass map[string]int64) {
	for class, sum := range u.stocks {
		if sum.Held == 0 {
			continue
		}
		if byClass == nil {
			byClass = map[string]int64{}
		}
		byClass[class] = int64(sum.Held)
	}
	return byClass
}

// LeftOut says how many nodes the stocks do not cover. It is "" if they cover all.
func (u *Usage) LeftOut() string {
	if u.Up == u.Nodes {
		return ""
	}
	return fmt.Sprintf("Left out as down or disabled: %s.", Count(u.Nodes-u.Up, "node"))
}

// Totals counts the nodes and the instances in one line.
func (u *Usage) Totals() string {
	statuses := fmt.Sprintf("%d up%s, %d disabled", u.Up, Also(u.Down, "down"), u.Disabled)
	if u.Both > 0 {
		statuses += fmt.Sprintf("; %d both down and disabled", u.Both)
	}
	return fmt.Sprintf("%s (%s), %s (%d pending)", Count(u.Nodes, "node"), statuses, Count(u.Instances, "instance"), u.Pending)
}
