package libvirt

import (
	"context"
	"fmt"
	"sync"
	"time"

	virt "github.com/digitalocean/go-libvirt"
)

// session is what is known of a hypervisor for as long as the connections to it last. One goroutine drives it.
//
// libvirtd serves five calls of a connection at a time, and then reads no more. So disks are measured on
// a connection of their own, and the calls that may hang never fill the one on which the host is read.
type session struct {
	Options
	conn, diskConn *virt.Libvirt
	events         events

	// host is the last reading of all but the domains.
	host *host
	// hostCall is the last call of askHost. Until it has ended, it owns the connections and host.
	hostCall *call[*host]

	domains domainFollower
	disks   diskGauge
}

func newSession(options Options) *session {
	return &session{
		Options: options,
		events:  events{arrived: make(chan struct{}, 1)},
		domains: newDomainFollower(),
		disks:   newDiskGauge(),
	}
}

// askHost connects if need be, and then reads the host, or for a poll only sees that libvirtd answers.
// If late fires first, it calls slow and goes on waiting.
func (s *session) askHost(ctx context.Context, d depth, late <-chan time.Time, slow func()) error {
	s.hostCall = start(newRound(), newLane(1), func() (*host, error) {
		if s.conn == nil {
			if err := s.connect(ctx); err != nil {
				return nil, err
			}
		}
		if d == poll {
			return s.host, s.ping()
		}
		return readHost(s.conn, s.Options)
	})
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-late:
			slow()
		case <-s.hostCall.done:
			s.host = s.hostCall.value
			return s.hostCall.err
		}
	}
}

// connect subscribes before anything is read, so that no change can fall between the two.
func (s *session) connect(ctx context.Context) error {
	var err error
	s.conn, err = Dial(ctx, s.URI)
	if err != nil {
		return err
	}
	s.diskConn, err = Dial(ctx, s.URI)
	if err != nil {
		return err
	}
	return s.events.subscribe(s.conn)
}

func (s *session) ping() error {
	if !s.diskConn.IsConnected() {
		return virt.ErrInterrupted
	}
	_, err := s.conn.ConnectGetLibVersion()
	return err
}

// reading follows askHost. It waits only briefly for any domain.
func (s *session) reading(ctx context.Context, d depth) (*Reading, error) {
	if err := s.domains.read(ctx, s.conn, s.events.take(), d); err != nil {
		return nil, err
	}
	h := hypervisor{host: *s.host}
	for _, known := range s.domains.all() {
		if known.isActive() || !s.OnlyActive {
			h.domains = append(h.domains, known)
		}
	}
	if h.pool != nil {
		s.disks.measure(ctx, s.diskConn, &h, d)
	}
	reading, err := h.reading(s.Options)
	if err != nil {
		return nil, err
	}
	reading.Warnings = append(reading.Warnings, s.domains.warnings()...)
	return reading, nil
}

// close does not wait, since disconnecting takes an answer from libvirtd too.
func (s *session) close() {
	go func() {
		<-s.hostCall.done
		for _, conn := range []*virt.Libvirt{s.conn, s.diskConn} {
			if conn != nil {
				_ = conn.Disconnect()
			}
		}
	}()
}

// events gathers the domains of which libvirtd announces a change.
type events struct {
	// arrived holds a token after an event.
	arrived chan struct{}

	mu      sync.Mutex
	domains map[virt.UUID]virt.Domain
}

// eventKinds are those after which a domain may hold more or less of the node.
var eventKinds = []virt.DomainEventID{
	virt.DomainEventIDLifecycle, virt.DomainEventIDDeviceAdded, virt.DomainEventIDDeviceRemoved, virt.DomainEventIDTunable,
}

func (e *events) subscribe(conn *virt.Libvirt) error {
	for _, kind := range eventKinds {
		stream, err := conn.SubscribeEvents(context.Background(), kind, nil)
		if err != nil {
			return fmt.Errorf("cannot subscribe to events: %w", err)
		}
		go func() {
			for event := range stream {
				e.add(event)
				signal(e.arrived)
			}
			// The stream ends with the connection. The reading that follows then fails, and so ends the session.
			signal(e.arrived)
		}()
	}
	return nil
}

func (e *events) add(event any) {
	var handle virt.Domain
	switch event := event.(type) {
	case *virt.DomainEventCallbackLifecycleMsg:
		handle = event.Msg.Dom
	case *virt.DomainEventCallbackDeviceAddedMsg:
		handle = event.Dom
	case *virt.DomainEventCallbackDeviceRemovedMsg:
		handle = event.Msg.Dom
	case *virt.DomainEventCallbackTunableMsg:
		handle = event.Dom
	default:
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.domains == nil {
		e.domains = map[virt.UUID]virt.Domain{}
	}
	e.domains[handle.UUID] = handle
}

// take returns the domains that events have named since the last call.
func (e *events) take() map[virt.UUID]virt.Domain {
	e.mu.Lock()
	defer e.mu.Unlock()
	domains := e.domains
	e.domains = nil
	return domains
}
