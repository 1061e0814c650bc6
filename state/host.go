package state

import (
	"slices"
	"strings"
	"time"

	"github.com/novasched/novasched/messages"
)

// Service is what operators have said of a host.
type Service struct {
	Disabled       bool
	DisabledReason string
	ForcedDown     bool
}

// host is what the nodes of one service share.
type host struct {
	name        string
	nodes       []*HostState // by name
	service     Service
	heard       bool
	heartbeatAt int64
	eventAt     int64 // the last heartbeat or dropped event
	reportError string
	reportBytes int64 // what its nodes' reports count against the limits
	aggregates  *aggregateSet
}

// A host that has no node, aggregate or service flag is forgotten after this long in silence.
const strayHostLife = int64(24 * time.Hour)

func (m *HostStateMap) host(name string) *host {
	h := m.hosts[name]
	if h == nil {
		h = &host{name: name, aggregates: noAggregates}
		m.hosts[name] = h
	}
	return h
}

func (m *HostStateMap) heartbeat(op *messages.Heartbeat) Outcome {
	if limit := m.hostLimit(strayHosts, op.Host); limit != nil {
		return m.overLimit(limit)
	}
	h := m.host(op.Host)
	h.heard = true
	h.heartbeatAt = m.clock
	h.eventAt = m.clock
	for _, node := range h.nodes {
		m.notify(node, ChangedHeartbeat)
	}
	return done
}

func (m *HostStateMap) noteDropped(event *DroppedEvent) Outcome {
	if messages.CheckHost(event.Host) != nil {
		return done
	}
	if limit := m.hostLimit(strayHosts, event.Host); limit != nil {
		return m.overLimit(limit)
	}
	h := m.host(event.Host)
	h.reportError, h.eventAt = event.Cause, m.clock
	return done
}

func (m *HostStateMap) updateService(update *messages.UpdateService) Outcome {
	if limit := m.hostLimit(namedHosts, update.Host); limit != nil {
		return m.overLimit(limit)
	}
	h := m.host(update.Host)
	before := h.service
	if update.Disabled != nil {
		h.service.Disabled = *update.Disabled
	}
	if update.DisabledReason != nil {
		h.service.DisabledReason = *update.DisabledReason
	}
	if update.ForcedDown != nil {
		h.service.ForcedDown = *update.ForcedDown
	}
	if h.service != before {
		m.identityChanged(h.nodes...)
	}
	return done
}

// identityChanged voids the nodes as candidates of decisions made before now.
func (m *HostStateMap) identityChanged(nodes ...*HostState) {
	for _, node := range nodes {
		node.changedSeq = m.seq
		m.reservations.stirs++
		m.notify(node, ChangedIdentity)
	}
}

func (m *HostStateMap) forgetStrayHosts() {
	for name, h := range m.hosts {
		if len(h.nodes) == 0 && len(h.aggregates.list) == 0 && h.service == (Service{}) && m.clock-h.eventAt >= strayHostLife {
			delete(m.hosts, name)
		}
	}
}

// Unreported lists, by name, the hosts that have no node but had an event dropped.
func (m *HostStateMap) Unreported() []messages.UnreportedHost {
	var list []messages.UnreportedHost
	for _, h := range m.hosts {
		if len(h.nodes) == 0 && h.reportError != "" {
			list = append(list, messages.UnreportedHost{Host: h.name, LastReportError: h.reportError})
		}
	}
	slices.SortFunc(list, func(a, b messages.UnreportedHost) int { return strings.Compare(a.Host, b.Host) })
	return list
}
