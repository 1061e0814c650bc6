package planner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

// moveRules holds what the rules need that a move must keep beyond the scheduler's filters.
type moveRules struct {
	platforms map[string]*platform
	// zonesUp counts the nodes of each zone that are up, and that the goal does not empty all at once.
	zonesUp map[string]int
	// avoiders lists, by an instance's canonical id, those whose different_host hint names it.
	avoiders map[string][]string
	// kept holds the canonical ids of the task's Keep.
	kept map[string]bool
}

func newMoveRules(keep []string) moveRules {
	r := moveRules{
		platforms: map[string]*platform{}, zonesUp: map[string]int{},
		avoiders: map[string][]string{}, kept: map[string]bool{},
	}
	for _, id := range keep {
		r.kept[messages.CanonicalID(id)] = true
	}
	return r
}

// The names under which these rules appear beside the filters.
const (
	zoneRule     = "its zone"
	platformRule = "its platform"
	liveRule     = "live migration"
	hintRule     = "another instance's hint"
)

// OwnRule is the Filter of a stuck instance whose nearest target the plan itself has ruled out.
const OwnRule = "the plan"

// lost says whether the instances of a node must be restarted, since they cannot migrate.
func (s *search) lost(n *node) bool { return s.restarts || !n.up }

// mayStop says whether a resident may move cold. Nova does that with no paused server.
func (s *search) mayStop(r *resident) bool {
	return r.state == messages.StateStopped || s.task.AllowCold && r.state != messages.StatePaused
}

func (s *search) kindOf(r *resident, from, to *node) Kind {
	switch {
	case s.lost(from):
		return Restart
	case r.state == messages.StateStopped || r.own.neverLive != "" || from.platform.whyNotLive(to.platform, s.task.OneCPUModel) != "":
		return Cold
	default:
		return Live
	}
}

// giveUp notes that some nodes are emptied all at once. The instances of a zone that has no other node up may leave it.
func (s *search) giveUp(nodes []*node) { s.countZones(nodes, -1) }

func (s *search) countZones(nodes []*node, sign int) {
	for _, n := range nodes {
		for _, zone := range n.zones {
			if n.up {
				s.zonesUp[zone] += sign
			}
		}
	}
}

// keepsZone says whether a resident is held in the zone of its origin. One whose description names a zone is held by a filter instead.
func (s *search) keepsZone(r *resident, origin *node) bool {
	return !s.task.CrossZones && r.description.AvailabilityZone == "" &&
		slices.ContainsFunc(origin.zones, func(zone string) bool { return s.zonesUp[zone] > 0 })
}

// ruleVerdicts returns the verdicts that an instance's target must pass beyond the filters' own.
// preferred, unless nil, is one without which its move is allowed but costs something: a stop, or its disks.
func (s *search) ruleVerdicts(inst *instance) (required []*verdict, preferred *verdict) {
	from := inst.origin
	required = append(required, s.platformVerdict(from.platform))
	for _, r := range inst.residents {
		switch {
		case s.lost(from) && r.own.wants(state.DiskGB) > 0 && from.Report().StoragePool != "":
			preferred = s.poolVerdict(from.Report().StoragePool)
		case s.lost(from) || r.state == messages.StateStopped || r.own.neverLive != "":
		case s.mayStop(r):
			preferred = s.liveVerdict(from.platform)
		default:
			required = append(required, s.liveVerdict(from.platform))
		}
		if s.keepsZone(r, from) {
			required = append(required, s.zoneVerdict(from.zones))
		}
	}
	return required, preferred
}

func (s *search) platformVerdict(from *platform) *verdict {
	return s.ruleVerdict(verdictKey{name: platformRule, number: int64(from.id)}, "", func(n *node) string { return from.whyNoMove(n.platform) })
}

func (s *search) liveVerdict(from *platform) *verdict {
	advice := "A node with room cannot take it live; give --allow-cold to stop it for the move"
	if !s.task.OneCPUModel {
		advice += ", or --one-cpu-model if only the CPUs differ and all guests see one fixed model"
	}
	return s.ruleVerdict(verdictKey{name: liveRule, number: int64(from.id)}, advice, func(n *node) string {
		return from.whyNotLive(n.platform, s.task.OneCPUModel)
	})
}

// poolVerdict passes the nodes on which a restarted instance finds its disks.
func (s *search) poolVerdict(pool string) *verdict {
	return s.verdict(verdictKey{name: "its storage pool", text: pool}, verdict{}, func(n *node) bool { return n.Report().StoragePool == pool })
}

func (s *search) zoneVerdict(zones []string) *verdict {
	const advice = "Another zone has room; give --cross-zones to use it"
	return s.ruleVerdict(verdictKey{name: zoneRule, text: strings.Join(zones, ",")}, advice, func(n *node) string {
		if slices.ContainsFunc(n.zones, func(zone string) bool { return slices.Contains(zones, zone) }) {
			return ""
		}
		return fmt.Sprintf("is in zone %s, not %s", some(n.zones), some(zones))
	})
}

// ruleVerdict takes a test that says why a node fails, and that reads only what nodes of one kind share.
func (s *search) ruleVerdict(key verdictKey, advice string, why func(*node) string) *verdict {
	if known := s.verdicts[key]; known != nil {
		return known
	}
	return s.verdict(key, verdict{filter: key.name, why: why, advice: advice}, s.byKind(func(n *node) bool { return why(n) == "" }))
}

// ruleObjection judges by the rules that depend on the very instance. It returns the zero value if none objects.
func (s *search) ruleObjection(inst *instance, n *node) objection {
	switch {
	case n.Host() == inst.origin.Host():
		return objection{filter: OwnRule, why: "is its own host"}
	case inst.allowed != nil && !inst.allowed(n):
		return objection{filter: OwnRule, why: "would not mend its server group"}
	case s.ejectsNatives && s.wouldWaitInCircle(inst, n):
		return objection{filter: OwnRule, why: "has room only after a move that needs this one's room"}
	}
	for _, sibling := range s.nodesOf(n.Host()) {
		if !sibling.hintsNoted {
			s.readInstances(sibling)
		}
	}
	for _, r := range inst.residents {
		if s.task.Forbidden != nil && s.task.Forbidden(r.id, n.Host()) {
			return objection{filter: OwnRule, why: "is ruled out as a target"}
		}
		for _, avoider := range s.avoiders[messages.CanonicalID(r.id)] {
			if n.HasInstance(avoider) {
				return objection{filter: hintRule, why: "has " + avoider + ", whose different_host names this instance"}
			}
		}
	}
	return objection{}
}

// readInstances lists the instances of a node, with only the hints that a filter reads. The first time,
// it remembers whom they must be apart from, since the filters see only the hints of the instance that moves.
func (s *search) readInstances(n *node) []state.Instance {
	instances := n.Instances()
	for i := range instances {
		d := instances[i].Description
		if d == nil {
			continue
		}
		s.scheduler.DropUnreadHints(d)
		for _, id := range d.SchedulerHints["different_host"] {
			id = messages.CanonicalID(id)
			if !n.hintsNoted {
				s.avoiders[id] = append(s.avoiders[id], instances[i].ID)
			}
		}
	}
	n.hintsNoted = true
	return instances
}

// softGroup measures how well a node suits an instance's soft server group.
type softGroup struct {
	census *state.Census
	inst   *instance
}

// softGroupOf returns nil for an instance that is in no soft group. The result holds until the next move.
func (s *search) softGroupOf(inst *instance) *softGroup {
	if inst.policy() != messages.SoftAffinity && inst.policy() != messages.SoftAntiAffinity {
		return nil
	}
	return &softGroup{census: s.censusOf(inst.resident), inst: inst}
}

// harm is lower the better the node suits. It counts the other members there, and in its failure domain if the group has those.
func (g *softGroup) harm(n *node) int64 {
	others := g.census.Members(n.HostState)
	if n.HasInstance(g.inst.id) {
		others--
	}
	if g.census.Policy() == messages.SoftAffinity {
		return -others
	}
	if g.census.SpreadBy() == "" {
		return others
	}
	others += g.census.InDomain(n.HostState)
	if at := g.inst.at; at != nil && sameDomain(g.census, at, n) {
		others--
	}
	return others
}

func sameDomain(census *state.Census, a, b *node) bool {
	first, found := census.Domain(a.HostState)
	second, _ := census.Domain(b.HostState)
	return found && first == second
}
