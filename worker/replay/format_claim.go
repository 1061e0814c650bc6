package replay

import (
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/state/hardware"
)

// claimData is a state.Claim as a recording holds it.
type claimData struct {
	Placements    []placementData         `json:"placements"`
	Demand        []amountData            `json:"demand,omitempty"`
	Needs         []needData              `json:"needs,omitempty"`
	Group         *messages.InstanceGroup `json:"group,omitempty"`
	EnforceGroup  bool                    `json:"enforce_group,omitempty"`
	Guest         *guestData              `json:"guest,omitempty"`
	TTL           time.Duration           `json:"ttl_ns,omitempty"`
	MaxAlternates int64                   `json:"max_alternates,omitempty"`

	Description *messages.InstanceDescription `json:"description,omitempty"`
	Resize      *resizeData                   `json:"resize,omitempty"`
	Spares      []candidateData               `json:"spares,omitempty"`
}

type resizeData struct {
	On   messages.NodeName `json:"on"`
	Held []amountData      `json:"held,omitempty"`
	From id                `json:"from"`
}

type placementData struct {
	Instance   string              `json:"instance"`
	Candidates []candidateData     `json:"candidates"`
	Alternates []messages.NodeName `json:"alternates,omitempty"`
	Seats      []int64             `json:"seats,omitempty"`
}

type candidateData struct {
	Host   string  `json:"host"`
	Node   string  `json:"node"`
	Weight float64 `json:"weight"`
}

type amountData struct {
	Class string `json:"class"`
	N     int64  `json:"n"`
}

type needData struct {
	limitData
	Amount int64 `json:"amount"`
}

type limitData struct {
	Kind         state.LimitKind `json:"kind,omitempty"`
	Class        string          `json:"class,omitempty"`
	Default      float64         `json:"default,omitempty"`
	ByAggregate  bool            `json:"by_aggregate,omitempty"`
	PhysicalDisk bool            `json:"physical_disk,omitempty"`
}

type guestData struct {
	Cells           []cellData   `json:"cells,omitempty"`
	PageSizeKB      int64        `json:"page_size_kb,omitempty"`
	ThreadPolicy    string       `json:"thread_policy,omitempty"`
	IsolateEmulator bool         `json:"isolate_emulator,omitempty"`
	Devices         []deviceData `json:"devices,omitempty"`
	Pack            bool         `json:"pack,omitempty"`
	DefaultCPURatio float64      `json:"default_cpu_ratio,omitempty"`
	DefaultRAMRatio float64      `json:"default_ram_ratio,omitempty"`
}

type cellData struct {
	SharedCPUs    int64 `json:"shared_cpus,omitempty"`
	DedicatedCPUs int64 `json:"dedicated_cpus,omitempty"`
	MemoryMB      int64 `json:"memory_mb"`
}

type deviceData struct {
	Alias  string     `json:"alias"`
	Count  int64      `json:"count"`
	Policy string     `json:"policy"`
	Specs  []specData `json:"specs"`
}

type specData struct {
	VendorID        string `json:"vendor_id,omitempty"`
	ProductID       string `json:"product_id,omitempty"`
	DevType         string `json:"dev_type,omitempty"`
	PhysicalNetwork string `json:"physical_network,omitempty"`
}

func each[From, To any](list []From, convert func(From) To) (converted []To) {
	for _, item := range list {
		converted = append(converted, convert(item))
	}
	return converted
}

func newClaimData(c *state.Claim) *claimData {
	if c == nil {
		return nil
	}
	candidates := func(list []state.Candidate) []candidateData {
		return each(list, func(c state.Candidate) candidateData { return candidateData(c) })
	}
	amounts := func(list []state.Amount) []amountData {
		return each(list, func(a state.Amount) amountData { return amountData(a) })
	}
	data := &claimData{
		Placements: each(c.Placements, func(p state.Placement) placementData {
			return placementData{Instance: p.Instance, Candidates: candidates(p.Candidates), Alternates: p.Alternates, Seats: p.Seats}
		}),
		Demand: amounts(c.Demand),
		Needs:  each(c.Needs, func(n state.Need) needData { return needData{limitData(n.Limit), n.Amount} }),
		Group:  c.Group, EnforceGroup: c.EnforceGroup, Guest: newGuestData(c.Guest), TTL: c.TTL, MaxAlternates: c.MaxAlternates,
		Description: c.Description, Spares: candidates(c.Spares),
	}
	if r := c.Resize; r != nil {
		data.Resize = &resizeData{On: r.On, Held: amounts(r.Held), From: id(r.From)}
	}
	return data
}

func (c *claimData) claim() *state.Claim {
	if c == nil {
		return nil
	}
	candidates := func(list []candidateData) []state.Candidate {
		return each(list, func(c candidateData) state.Candidate { return state.Candidate(c) })
	}
	amounts := func(list []amountData) []state.Amount {
		return each(list, func(a amountData) state.Amount { return state.Amount(a) })
	}
	claim := &state.Claim{
		Placements: each(c.Placements, func(p placementData) state.Placement {
			return state.Placement{Instance: p.Instance, Candidates: candidates(p.Candidates), Alternates: p.Alternates, Seats: p.Seats}
		}),
		Demand: amounts(c.Demand),
		Needs:  each(c.Needs, func(n needData) state.Need { return state.Need{Limit: state.Limit(n.limitData), Amount: n.Amount} }),
		Group:  c.Group, EnforceGroup: c.EnforceGroup, Guest: c.Guest.guest(), TTL: c.TTL, MaxAlternates: c.MaxAlternates,
		Description: c.Description, Spares: candidates(c.Spares),
	}
	if r := c.Resize; r != nil {
		claim.Resize = &state.Resize{On: r.On, Held: amounts(r.Held), From: uint64(r.From)}
	}
	return claim
}

func newGuestData(g *hardware.Guest) *guestData {
	if g == nil {
		return nil
	}
	return &guestData{
		Cells: each(g.Cells, func(c hardware.GuestCell) cellData { return cellData(c) }),
		Devices: each(g.Devices, func(d hardware.DeviceRequest) deviceData {
			return deviceData{d.Alias, d.Count, d.Policy, each(d.Specs, func(s hardware.DeviceSpec) specData { return specData(s) })}
		}),
		PageSizeKB: g.PageSizeKB, ThreadPolicy: g.ThreadPolicy, IsolateEmulator: g.IsolateEmulator,
		Pack: g.Pack, DefaultCPURatio: g.DefaultCPURatio, DefaultRAMRatio: g.DefaultRAMRatio,
	}
}

func (g *guestData) guest() *hardware.Guest {
	if g == nil {
		return nil
	}
	return &hardware.Guest{
		Cells: each(g.Cells, func(c cellData) hardware.GuestCell { return hardware.GuestCell(c) }),
		Devices: each(g.Devices, func(d deviceData) hardware.DeviceRequest {
			specs := each(d.Specs, func(s specData) hardware.DeviceSpec { return hardware.DeviceSpec(s) })
			return hardware.DeviceRequest{Alias: d.Alias, Count: d.Count, Policy: d.Policy, Specs: specs}
		}),
		PageSizeKB: g.PageSizeKB, ThreadPolicy: g.ThreadPolicy, IsolateEmulator: g.IsolateEmulator,
		Pack: g.Pack, DefaultCPURatio: g.DefaultCPURatio, DefaultRAMRatio: g.DefaultRAMRatio,
	}
}
