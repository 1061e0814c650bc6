// Package libvirt reads a hypervisor through libvirtd, and makes a node report of it.
// It changes nothing there, so libvirtd's read-only socket is enough.
//
// A call about a domain can wait for ever: for a migration, a hook, or a qemu that hangs. So only calls about
// the host decide whether libvirtd is there. All others run in the background, and a reading
// that does not get an answer soon uses the last one.
package libvirt

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"time"

	"github.com/novasched/novasched/messages"
)

const (
	// reconnectPause is the time between attempts to reach a libvirtd that is away.
	reconnectPause = time.Second
	// pollInterval is how often each domain is asked for its size and state. Some changes, such as more vCPUs, send no event.
	pollInterval = 2 * time.Second
)

// Options say which hypervisor to read, and what of it may be given to instances.
type Options struct {
	URI *url.URL
	// Pool names the storage pool. If it is empty, that is "default", or else the only active one.
	Pool string
	// DedicatedCPUs are kept for pinned vCPUs.
	DedicatedCPUs []int64
	// Devices is the allow-list of PCI devices.
	Devices []DeviceRule
	// OnlyActive leaves out the domains that are shut off.
	OnlyActive bool
}

// Reading is a hypervisor at one moment. The report's instances and its usage come from the same definitions of domains.
type Reading struct {
	// Report has no host, node or traits. Its LocalGBUsed is all that is taken of the pool, even if other hosts share that.
	Report messages.NodeReport
	// Arch and Features are the CPU's, under libvirt's names.
	Arch     string
	Features []string
	// Warnings are sentences for the operator.
	Warnings []string
}

// Pace says how often Watch acts by itself.
type Pace struct {
	// Read is the time between readings of everything, disks included.
	Read time.Duration
	// Check is how long libvirtd may take to answer. It is asked at least that often.
	Check time.Duration
}

// depth says how much a reading asks of libvirtd.
type depth int

const (
	// poll asks each domain for its size and state, and reads those again that have changed.
	poll depth = iota
	// afterEvent also reads the host, its pool and its devices.
	afterEvent
	// everything also reads each domain and measures its disks.
	everything
)

// Read connects, and reads the hypervisor once.
func Read(ctx context.Context, options Options) (*Reading, error) {
	s := newSession(options)
	defer s.close()
	if err := s.askHost(ctx, everything, nil, nil); err != nil {
		return nil, err
	}
	return s.reading(ctx, everything)
}

// Watch calls update with a reading at first, and after each change. It calls it with an
// error whenever libvirtd is away, fails or is slow, and reconnects until ctx ends.
// The calls are made from the caller's goroutine.
func Watch(ctx context.Context, options Options, pace Pace, update func(*Reading, error)) {
	for ctx.Err() == nil {
		s := newSession(options)
		err := s.watch(ctx, pace, update)
		s.close()
		if ctx.Err() == nil {
			update(nil, err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(reconnectPause):
		}
	}
}

func (s *session) watch(ctx context.Context, pace Pace, update func(*Reading, error)) error {
	reads := time.Tick(pace.Read)
	polls := time.Tick(min(pollInterval, pace.Check))
	var told *Reading
	fail := func(err error) {
		told = nil
		update(nil, err)
	}
	slow := func() { fail(fmt.Errorf("libvirtd has not answered for %v", pace.Check)) }
	next := everything
	for {
		if err := s.askHost(ctx, next, time.After(pace.Check), slow); err != nil {
			return err
		}
		reading, err := s.reading(ctx, next)
		switch {
		case errors.Is(err, errDomainsUnknown):
			// A new connection would only add another call that hangs.
			fail(err)
		case err != nil:
			return err
		case !reflect.DeepEqual(reading, told):
			told = reading
			update(reading, nil)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.events.arrived:
			next = afterEvent
		case <-reads:
			next = everything
		case <-polls:
			next = poll
		}
	}
}
