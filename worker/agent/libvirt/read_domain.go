package libvirt

import (
	"strings"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/novasched/novasched/messages"
)

// vitals is what libvirtd says of a domain cheaply, and without asking its qemu.
type vitals struct {
	state  virt.DomainState
	reason int32
	vcpus  uint16
	// The sizes are in KB.
	largestMemory, memory uint64
}

func readVitals(conn *virt.Libvirt, handle virt.Domain) (vitals, error) {
	_, largestMemory, memory, vcpus, _, err := conn.DomainGetInfo(handle)
	if err != nil {
		return vitals{}, err
	}
	state, reason, err := conn.DomainGetState(handle, 0)
	return vitals{state: virt.DomainState(state), reason: reason, vcpus: vcpus, largestMemory: largestMemory, memory: memory}, err
}

// readDomain returns last, which may be nil, if the domain's vitals have not changed since.
func readDomain(conn *virt.Libvirt, handle virt.Domain, last *domain) (*domain, error) {
	now, err := readVitals(conn, handle)
	if err != nil {
		return nil, err
	}
	if last != nil && last.vitals == now {
		return last, nil
	}
	state, err := readState(conn, handle, now)
	if err != nil {
		return nil, err
	}
	d, err := readDefinition(conn, handle, now.state == virt.DomainShutoff && state == messages.StateSuspended)
	if err != nil {
		return nil, err
	}
	d.handle = handle
	d.vitals = now
	d.state = state
	for _, address := range d.pciAddresses() {
		held, err := parse[device](conn.NodeDeviceGetXMLDesc("pci_"+strings.NewReplacer(":", "_", ".", "_").Replace(address), 0))
		if isRefusal(err) {
			held = new(device) // all that is known is that the domain has some device
		} else if err != nil {
			return nil, err
		}
		d.heldDevices = append(d.heldDevices, held)
	}
	return d, nil
}

// readDefinition reads a saved guest from its image, since it will come back with all that was plugged in while it ran.
func readDefinition(conn *virt.Libvirt, handle virt.Domain, isSaved bool) (*domain, error) {
	if isSaved {
		d, err := parse[domain](conn.DomainManagedSaveGetXMLDesc(handle, 0))
		if !isRefusal(err) {
			return d, err
		}
	}
	return parse[domain](conn.DomainGetXMLDesc(handle, 0))
}

// readState asks the further question that two of libvirt's states leave open. Not every driver can answer them.
func readState(conn *virt.Libvirt, handle virt.Domain, v vitals) (messages.InstanceState, error) {
	state := v.instanceState()
	var err error
	switch {
	case v.state == virt.DomainShutoff:
		var isSaved int32
		isSaved, err = conn.DomainHasManagedSaveImage(handle, 0)
		if isSaved != 0 {
			state = messages.StateSuspended
		}
	case v.state == virt.DomainPaused && virt.DomainPausedReason(v.reason) == virt.DomainPausedMigration:
		// A guest that was saved while paused still gives this reason after it has been restored, when it has no job.
		// The target of a migration refuses the question.
		var job int32
		job, _, _, _, _, _, _, _, _, _, _, _, err = conn.DomainGetJobInfo(handle)
		if err == nil && virt.DomainJobType(job) == virt.DomainJobNone {
			state = messages.StatePaused
		}
	}
	if isRefusal(err) && !virt.IsNotFound(err) {
		return state, nil
	}
	return state, err
}

// instanceState is busy at the target of a migration from its beginning, and at the
// source from the switch-over. So one end is busy for as long as both have the domain.
func (v vitals) instanceState() messages.InstanceState {
	switch v.state {
	case virt.DomainShutoff:
		return messages.StateStopped
	case virt.DomainPmsuspended:
		return messages.StateSuspended
	case virt.DomainCrashed:
		return messages.StateError
	case virt.DomainShutdown:
		return messages.StateBusy
	case virt.DomainPaused:
		return pausedState(virt.DomainPausedReason(v.reason))
	case virt.DomainRunning:
		reason := virt.DomainRunningReason(v.reason)
		if reason == virt.DomainRunningPostcopy || reason == virt.DomainRunningPostcopyFailed {
			return messages.StateBusy
		}
	}
	return messages.StateRunning
}

func pausedState(reason virt.DomainPausedReason) messages.InstanceState {
	switch reason {
	case virt.DomainPausedMigration, virt.DomainPausedPostcopy, virt.DomainPausedPostcopyFailed, virt.DomainPausedStartingUp,
		virt.DomainPausedShuttingDown, virt.DomainPausedSave, virt.DomainPausedDump, virt.DomainPausedSnapshot:
		return messages.StateBusy
	case virt.DomainPausedIoerror, virt.DomainPausedWatchdog, virt.DomainPausedCrashed, virt.DomainPausedAPIError:
		return messages.StateError
	}
	return messages.StatePaused
}
