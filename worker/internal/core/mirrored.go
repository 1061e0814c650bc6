package core

import (
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

// A cloud's mirror would soon undo a change or a claim that somebody else makes on its nodes. So the
// worker refuses those, and names the command that makes them in the cloud. This guards against mistakes, and is no access control.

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
		if slices.ContainsFunc(c.fleet.NodesOf(op.Host), (*state.HostState).Mirrored) {
			return errMirrored("openstack compute service set HOST nova-compute, with --disable, --enable, --down or --up")
		}
	case *messages.UpdateAggregates, *messages.DeleteAggregate:
		if c.fleet.HasMirroredNodes() {
			return errMirrored("openstack aggregate create, set, delete, add host or remove host")
		}
	}
	return nil
}

// claimsOnMirrored says whether a request that is not the bridge's is about to claim a mirrored node.
func (c *Core) claimsOnMirrored(reply *messages.Reply) bool {
	if !c.fleet.HasMirroredNodes() || strings.HasPrefix(reply.RequestID, messages.BridgePrefix) || strings.HasPrefix(reply.RequestID, messages.ShadowPrefix) {
		return false
	}
	return slices.ContainsFunc(reply.Selections, func(s messages.Selection) bool { return c.fleet.Node(s.Host, s.Node).Mirrored() })
}
