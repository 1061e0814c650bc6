package state

// InstanceNames yields the id and the name of each of the node's Instances, in no order and perhaps twice.
// It decodes no description, so it is cheap enough for a search of the whole fleet.
func (h *HostState) InstanceNames(yield func(id, name string) bool) {
	for inst := range h.instances {
		if !yield(inst.id, inst.name) {
			return
		}
	}
}
