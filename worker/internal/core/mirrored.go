package core

import (
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

// A cloud's mirror would soon undo a change or a claim that somebody else makes on its nodes. So the
// worker refuses those, and names the command that makes them in the cloud. This guards against mistakes, and is no access control.

func isMirrored(h *state.HostState) bool {
	return h != nil && h.Report().Stats[messages.MirrorKey] != ""
}

func errMirrored(instead string) *messages.Error {
	return messages.Errorf(messages.InvalidRequest, "nothing was changed, since this deployment mirrors an OpenStack cloud, which would undo it; use %s", instead)
}

// checkChangeOfMirrored returns nil for a change that may go ahead.
func (c *Core) checkChangeOfMirrored(t *Task) *messages.Error {
	if strings.HasPrefix(t.ChangeID, messages.MirrorChangePrefix) {
		return nil
	}
	switch op := t.Op.(type) {
	case *messages.UpdateService:
		if slices.ContainsFunc(c.fleet.NodesOf(op.Host), isMirrored) {
			return errMirrored("openstack compute service set HOST nova-compute, with --disable, --enable, --down or --up")
		}
	case *messages.UpdateAggregates, *messages.DeleteAggregate:
		// A mirror takes only a deployment that is mostly its own, so the first few nodes tell.
		const enough = 32
		if nodes := c.fleet.Nodes(); slices.ContainsFunc(nodes[:min(enough, len(nodes))], isMirrored) {
			return errMirrored("openstack aggregate create, set, delete, add host or remove host")
		}
	}
	return nil
}

// claimsOnMirrored says whether a request that is not the bridge's is about to claim a mirrored node.
func (c *Core) claimsOnMirrored(reply *messages.Reply) bool {
	if len(reply.Selections) == 0 || !isMirrored(c.fleet.Node(reply.Selections[0].Host, reply.Selections[0].Node)) {
		return false
	}
	return !strings.HasPrefix(reply.RequestID, messages.BridgePrefix) && !strings.HasPrefix(reply.RequestID, messages.ShadowPrefix)
}
