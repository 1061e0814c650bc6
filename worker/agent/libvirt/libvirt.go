// Package libvirt reads a hypervisor through libvirtd, and makes a node report of it.
// It changes nothing there, so libvirtd's read-only socket is enough.
package libvirt

import (
	"context"
	"fmt"
	"net/url"
	"time"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/novasched/novasched/messages"
)

// reconnectPause is the time between attempts to reach a libvirtd that is away.
const reconnectPause = time.Second

// Options say which hypervisor to read, and what of it may be given to instances.
type Options struct {
	URI *url.URL
	// Pool names the storage pool. If it is empty, that is "default", or else the only active one.
	Pool string
	// DedicatedCPUs are kept for pinned vCPUs.
	DedicatedCPUs []int64
	// Devices is the allow-list of PCI devices.
	Devices []DeviceRule
	// CountStopped makes a domain keep its room while it is shut off.
	CountStopped bool
}

// Reading is a hypervisor at one moment. The report's instances and its usage come from the same definitions of domains.
type Reading struct {
	// Report has no host, node or traits.
	Report messages.NodeReport
	// Arch and Features are the CPU's, under libvirt's names.
	Arch     string
	Features []string
}

// Pace says how often Watch acts by itself.
type Pace struct {
	// Read is the time between readings when no event comes.
	Read time.Duration
	// Check is the time between checks that libvirtd answers, and how long it may take to.
	Check time.Duration
}

// changes are the events after which a domain may hold more or less of the node.
var changes = []virt.DomainEventID{
	virt.DomainEventIDLifecycle, virt.DomainEventIDDeviceAdded, virt.DomainEventIDDeviceRemoved,
	virt.DomainEventIDBalloonChange, virt.DomainEventIDTunable,
}

// Read connects, and reads the hypervisor once.
func Read(ctx context.Context, options Options) (*Reading, error) {
	s := &session{Options: options}
	return s.await(ctx, nil, nil, func() (*Reading, error) {
		defer s.close()
		return s.read()
	})
}

// Watch calls update with a reading at first, after each change, and at intervals. It calls
// it with an error whenever libvirtd is away, fails or is slow, and reconnects until ctx ends.
// The calls are made from the caller's goroutine.
func Watch(ctx context.Context, options Options, pace Pace, update func(*Reading, error)) {
	for ctx.Err() == nil {
		s := &session{Options: options, changed: make(chan struct{}, 1)}
		if err := s.watch(ctx, pace, update); ctx.Err() == nil {
			update(nil, err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(reconnectPause):
		}
	}
}

// session is one connection. Its calls cannot be cancelled, so they run in a
// goroutine of their own, one at a time; see await.
type session struct {
	Options
	conn *virt.Libvirt
	// changed holds a token if an event has come since the last reading began. It is nil if no events are wanted.
	changed chan struct{}
	// running is closed when the last work that await started has ended.
	running chan struct{}
}

func (s *session) watch(ctx context.Context, pace Pace, update func(*Reading, error)) error {
	// Closing waits for libvirtd too, so nothing waits for it.
	defer func() {
		go func() {
			<-s.running
			s.close()
		}()
	}()
	reads, checks := time.Tick(pace.Read), time.Tick(pace.Check)
	work := s.read
	for {
		wasSlow := false
		reading, err := s.await(ctx, time.After(pace.Check), func() {
			wasSlow = true
			update(nil, fmt.Errorf("libvirtd has not answered for %v", pace.Check))
		}, work)
		work = s.read
		switch {
		case err != nil:
			return err
		case reading != nil:
			update(reading, nil)
		case wasSlow:
			continue
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.changed:
		case <-reads:
		case <-checks:
			work = s.check
		}
	}
}

// await waits for work until ctx ends. If late fires first, it calls slow and goes on waiting.
func (s *session) await(ctx context.Context, late <-chan time.Time, slow func(), work func() (*Reading, error)) (*Reading, error) {
	var reading *Reading
	var err error
	done := make(chan struct{})
	s.running = done
	go func() {
		defer close(done)
		reading, err = work()
	}()
	for {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-late:
			slow()
		case <-done:
			return reading, err
		}
	}
}

// check only sees that libvirtd answers.
func (s *session) check() (*Reading, error) {
	_, err := s.conn.ConnectGetLibVersion()
	return nil, err
}

// connect subscribes before anything is read, so that no change can fall between the two.
func (s *session) connect() (err error) {
	s.conn, err = virt.ConnectToURI(s.URI)
	if err != nil || s.changed == nil {
		return err
	}
	for _, kind := range changes {
		events, err := s.conn.SubscribeEvents(context.Background(), kind, nil)
		if err != nil {
			return fmt.Errorf("cannot subscribe to events: %w", err)
		}
		// The channel closes with the connection. The reading that follows then fails, and so ends the session.
		go func() {
			for open := true; open; {
				_, open = <-events
				select {
				case s.changed <- struct{}{}:
				default:
				}
			}
		}()
	}
	return nil
}

func (s *session) close() {
	if s.conn != nil {
		_ = s.conn.Disconnect()
	}
}
