package bridge

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/openstack/keystone"
	"github.com/novasched/novasched/worker/openstack/mirror"
	"github.com/novasched/novasched/worker/openstack/objects"
	"github.com/novasched/novasched/worker/openstack/placement"
)

// translation is a call as the scheduler and Placement are asked it, for the fleet and the settings of one moment.
type translation struct {
	rules *rules
	view  *mirror.View

	request messages.Request
	query   placement.Query
	// onVCPUs, unless nil, takes the place of query on the nodes that pin guests on their VCPU.
	onVCPUs *placement.Query
	// routed says that a routed network confines the query to some hosts, which the scheduler does not know of.
	routed bool
	// ignoresNUMA says that the guest has NUMA cells, but that no filter reads them.
	ignoresNUMA bool
	// devices is nil unless the request's PCI devices are chosen by more than the scheduler knows.
	devices *deviceCheck

	// vetoed holds the nodes that the scheduler must pass over, and vetoer names what turned the last of them down.
	vetoed map[messages.NodeName]bool
	vetoer string
}

func (t *translation) veto(name messages.NodeName, vetoer string) {
	t.vetoed[name] = true
	t.vetoer = vetoer
}

// prepare translates the call for the fleet as it is now.
func (j *Job) prepare(ctx context.Context) error {
	spec := j.call.Spec
	j.translation = translation{rules: j.bridge.rules.Load(), view: j.bridge.Mirror.View(), request: spec.Request(), vetoed: map[messages.NodeName]bool{}}
	j.trimGroup()
	if zone := j.request.AvailabilityZone; zone != "" && !j.view.Confines(zone) {
		j.ignore("the zone %.64q, which no aggregate names", zone)
		j.request.AvailabilityZone = ""
	}
	if spec.IsRebuild() {
		j.narrowToRebuild()
		return nil
	}
	built, err := j.rules.build(j.request)
	if err != nil {
		return err
	}
	j.prepareQueries(built)
	if err := j.ignoreUnread(built); err != nil {
		return err
	}
	j.Ignored = j.request.Ignored
	if forbidden := j.forbiddenTraits(); len(forbidden) > 0 {
		j.request.RequestedResources = append(j.request.RequestedResources, messages.RequestGroup{RequesterID: "nova", ForbiddenTraits: forbidden})
	}
	if err := j.prepareDevices(); err != nil {
		return err
	}
	return j.confineToSegments(ctx)
}

// mostMembers keeps a request within its limit. The scheduler adds the members that it has placed or been told of by itself.
const mostMembers = 2000

// trimGroup leaves out the members that are on no host. Nova never takes a deleted server out of its group.
func (j *Job) trimGroup() {
	if group := j.request.InstanceGroup; group != nil {
		hosted := slices.DeleteFunc(slices.Clone(group.Members), func(id string) bool { return j.bridge.Mirror.HostOf(id) == "" })
		group.Members = hosted[max(0, len(hosted)-mostMembers):]
	}
}

func (j *Job) prepareQueries(built *plugin.RequestSpec) {
	spec, amounts := j.call.Spec, amountsOf(built)
	j.query = spec.Query(amounts)
	j.query.Groups[0].Required = append(j.query.Groups[0].Required, encryptionTraits(built)...)
	// Nova falls back to VCPU only for a guest that is pinned by its policy, and not for one that asks for PCPU by name.
	if amounts["PCPU"] == 0 || cmp.Or(built.Flavor.ExtraSpecs["hw:cpu_policy"], built.ImageProperties["hw_cpu_policy"]) == "" {
		return
	}
	amounts = maps.Clone(amounts)
	amounts["VCPU"] = built.Flavor.VCPUs
	delete(amounts, "PCPU")
	j.onVCPUs = new(spec.Query(amounts))
	j.onVCPUs.Groups[0].Required = j.query.Groups[0].Required
}

// queryFor is what an instance asks of Placement on one node.
func (j *Job) queryFor(node mirror.Node) placement.Query {
	if node.PinsOnVCPUs && j.onVCPUs != nil {
		return *j.onVCPUs
	}
	return j.query
}

// forbiddenTraits keeps a request off disabled hosts and cells, where no filter would.
func (j *Job) forbiddenTraits() (traits []string) {
	if j.isForced() || !j.rules.enables("ComputeFilter") {
		traits = append(traits, mirror.DisabledTrait)
	}
	to := cmp.Or(j.request.RequestedDestination, new(messages.Destination))
	for _, cell := range j.view.Cells {
		if cell.Disabled && (to.Cell == "" || to.AllowCrossCellMove) {
			return append(traits, mirror.DisabledCellTrait)
		}
	}
	return traits
}

func (j *Job) isForced() bool { return len(j.request.ForceHosts)+len(j.request.ForceNodes) > 0 }

// confineToSegments asks Placement only for the hosts that reach each routed network of the server's.
func (j *Job) confineToSegments(ctx context.Context) error {
	if j.bridge.Neutron == nil {
		return nil
	}
	for _, network := range j.call.Spec.NamedNetworks() {
		aggregates, err := j.aggregatesOf(ctx, network)
		if err != nil {
			return err
		}
		if len(aggregates) == 0 {
			continue
		}
		j.routed = true
		j.query.Groups[0].Aggregates = append(j.query.Groups[0].Aggregates, aggregates)
		if j.onVCPUs != nil {
			j.onVCPUs.Groups[0].Aggregates = j.query.Groups[0].Aggregates
		}
	}
	return nil
}

// aggregatesOf lists the aggregates of a network's segments. Neutron keeps a provider for each segment, under the segment's id.
func (j *Job) aggregatesOf(ctx context.Context, network objects.Network) (aggregates []string, err error) {
	name := cmp.Or(network.PortID, network.NetworkID)
	var segments []string
	err = retry(ctx, func() (err error) {
		segments, err = j.bridge.Neutron.Segments(ctx, network.NetworkID, network.PortID)
		if keystone.Is(err, http.StatusNotFound) {
			return &Refusal{Reason: "Neutron does not know the port or network " + name + "."}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, segment := range segments {
		var found []string
		err := retry(ctx, func() (err error) {
			found, err = j.bridge.Mirror.Placement.Aggregates(ctx, segment)
			return err
		})
		if err != nil {
			return nil, err
		}
		if len(found) == 0 {
			return nil, &Refusal{Reason: "A segment of the port or network " + name + " has no aggregate in Placement."}
		}
		aggregates = append(aggregates, found...)
	}
	return aggregates, nil
}
