package libvirt

import (
	"context"
	"fmt"
	"slices"
	"time"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/agent/storage"
)

// firstDiskPatience replaces patience in the first reading, which has no earlier figures to use.
const firstDiskPatience = 5 * time.Second

// diskUse is what a domain's disks take of the pool, in bytes.
type diskUse struct{ size, unwritten int64 }

// diskGauge keeps the last measure of each domain's disks, and of the file system of the pool.
type diskGauge struct {
	byUUID map[string]*gauged
	lane   lane

	fileSystem storage.FileSystem
	inspecting *call[storage.FileSystem]
	hasRun     bool
}

type gauged struct {
	last diskUse
	// subject is the domain as it was when the last measuring began.
	subject *domain
	// measuring is that call, until its answer has been used.
	measuring *call[diskUse]
}

func newDiskGauge() diskGauge { return diskGauge{lane: newLane(4)} }

// measure fills in the hypervisor's disks and its file system. It waits briefly for
// the disks of a domain that is new or has changed, and not at all for the others.
func (g *diskGauge) measure(ctx context.Context, conn *virt.Libvirt, h *hypervisor, d depth) {
	g.takeAnswers()
	urgent := newRound()
	routine := newRound()
	if (d != poll || !g.hasRun) && g.inspecting == nil && h.pool.canBeInspected() {
		folder := h.pool.Folder
		g.inspecting = start(urgent, newLane(1), func() (storage.FileSystem, error) { return storage.Inspect(ctx, folder) })
	}
	present := map[string]*gauged{}
	for _, subject := range h.domains {
		one := g.byUUID[subject.UUID]
		if one == nil {
			one = new(gauged)
		}
		present[subject.UUID] = one
		switch {
		case one.measuring != nil:
		case !hasSameDisks(one.subject, subject):
			g.begin(urgent, conn, h.pool, one, subject)
		case d == everything:
			g.begin(routine, conn, h.pool, one, subject)
		}
	}
	g.byUUID = present

	if g.hasRun {
		urgent.wait(ctx, patience)
	} else {
		urgent.wait(ctx, firstDiskPatience)
	}
	g.hasRun = true
	g.takeAnswers()
	h.fileSystem = g.fileSystem
	h.disks = map[string]diskUse{}
	for uuid, one := range g.byUUID {
		h.disks[uuid] = one.last
	}
}

// hasSameDisks is false after a change of state too, since a disk may be grown while its
// domain is shut off, and may not have been measured while it was busy.
func hasSameDisks(before, now *domain) bool {
	return before != nil && before.ID == now.ID && before.state == now.state && slices.Equal(before.Disks, now.Disks)
}

func (g *diskGauge) begin(calls *round, conn *virt.Libvirt, p *pool, one *gauged, subject *domain) {
	one.subject = subject
	last := one.last
	one.measuring = start(calls, g.lane, func() (diskUse, error) {
		use, err := measureDisks(conn, p, subject)
		// A sum that lacks a disk must not replace a larger one.
		if err != nil && use.size < last.size {
			return last, err
		}
		return use, err
	})
}

func (g *diskGauge) takeAnswers() {
	if g.inspecting.hasEnded() {
		if g.inspecting.err == nil {
			g.fileSystem = g.inspecting.value
		}
		g.inspecting = nil
	}
	for _, one := range g.byUUID {
		if one.measuring.hasEnded() {
			one.last = one.measuring.value
			one.measuring = nil
		}
	}
}

// measureDisks sums a domain's disks that lie in the pool. After an error, the sum is that of the other disks.
func measureDisks(conn *virt.Libvirt, p *pool, d *domain) (sum diskUse, failure error) {
	for _, disk := range d.Disks {
		name, found := p.holds(disk)
		if !found {
			continue
		}
		size, written, err := measureVolume(conn, p, name, disk.Driver.Type)
		// The pool knows only the files that were there at its last refresh. The domain knows
		// all of its own, but does not answer while it is busy.
		if err != nil && d.state != messages.StateBusy {
			written, size, _, err = conn.DomainGetBlockInfo(d.handle, disk.Target.Dev, 0)
		}
		if err != nil {
			failure = err
			continue
		}
		sum.size += int64(size)
		sum.unwritten += int64(size - min(size, written))
	}
	return sum, failure
}

// measureVolume asks the pool, which needs nothing of a domain or its qemu.
func measureVolume(conn *virt.Libvirt, p *pool, name, format string) (size, written uint64, err error) {
	handle, err := conn.StorageVolLookupByName(p.handle, name)
	if err != nil {
		return 0, 0, err
	}
	volume, err := parse[struct {
		Capacity   uint64   `xml:"capacity"`
		Allocation uint64   `xml:"allocation"`
		Format     typeAttr `xml:"target>format"`
	}](conn.StorageVolGetXMLDesc(handle, 0))
	if err != nil {
		return 0, 0, err
	}
	// A pool guesses the format from the first bytes, and those of a raw disk are the guest's to write.
	if guessed := volume.Format.Type; guessed != "" && format != "" && guessed != format {
		return 0, 0, fmt.Errorf("the pool takes the %s disk %s for %s", format, name, guessed)
	}
	return volume.Capacity, volume.Allocation, nil
}
