package replay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/recording"
)

// Inputs hands to send, in order, what nodes, callers and operators sent: a
// pointer to a NodeReport, a Heartbeat, a Request or a change. First come the
// messages that rebuild the state at a recording's start. It takes the place of Next.
func (p *Player) Inputs(ctx context.Context, send func(at time.Time, message any) error) error {
	for _, message := range p.startingInputs() {
		if err := send(p.state.Time(), message); err != nil {
			return err
		}
	}
	sent := map[string]bool{}
	for {
		if err := p.pace(ctx); err != nil {
			return err
		}
		if _, err := p.queue.peek(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		s := p.queue.take()
		if once, ok := s.Op.(*state.Once); ok {
			// A change's later tries did nothing, so they are not sent.
			key := once.ID + " " + asJSON(once.Op)
			if sent[key] {
				continue
			}
			s.Op, sent[key] = once.Op, true
		}
		if message := p.input(&s); message != nil {
			if err := send(s.Time, message); err != nil {
				return err
			}
		}
	}
}

// input returns the message that a step stands for, or nil if nothing is to be sent.
func (p *Player) input(s *recording.Step) any {
	var err error
	switch op := s.Op.(type) {
	case *recording.Request:
		p.fleet.Identify(&op.Request)
		if op.Invalid == nil {
			return &op.Request
		}
		err = op.Invalid
	case *attempt:
		if op.Invalid == nil && op.Reply != nil {
			return &op.Request
		}
		err = op.Invalid
	case *state.DroppedEvent:
		err = errors.New(op.Cause)
	case *recording.InvalidChange:
		err = op.Cause
	case *state.HoldRoom:
		// Workers move slots by themselves, so only a reservation's making is sent.
		if op.New == nil {
			return nil
		}
		asked := new(messages.Reserve)
		err = messages.Unmarshal([]byte(op.New.Request), asked)
		if err == nil {
			return asked
		}
	case *messages.UpgradeJournal:
		// Whether to upgrade another deployment is for its operator to decide.
	default:
		if recording.IsSent(op) {
			return op
		}
	}
	if err != nil {
		p.reader.WarnAt(s.Line, "it is not sent: "+err.Error())
	}
	return nil
}

func (p *Player) startingInputs() (inputs []any) {
	for _, aggregate := range p.state.Aggregates() {
		inputs = append(inputs, &messages.UpdateAggregates{Aggregates: []messages.Aggregate{*aggregate}})
	}
	var heartbeats []any
	downTime := p.fleet.Settings().DownTime()
	for _, h := range p.state.Nodes() {
		inputs = append(append(inputs, h.Report()), descriptionsOn(h)...)
		if p.state.NodesOf(h.Host())[0] != h {
			continue
		}
		if s := h.Service(); s != (state.Service{}) {
			inputs = append(inputs, &messages.UpdateService{Host: h.Host(), Disabled: &s.Disabled, DisabledReason: &s.DisabledReason, ForcedDown: &s.ForcedDown})
		}
		if age, heard := h.SinceHeartbeat(); heard && age <= downTime {
			heartbeats = append(heartbeats, &messages.Heartbeat{Host: h.Host()})
		}
	}
	return slices.Concat(inputs, p.startingClaims(), heartbeats, p.startingReservations())
}

// startingReservations returns the reservations, each for as many instances as it is still to get.
func (p *Player) startingReservations() (all []any) {
	for _, r := range p.state.Reservations() {
		asked := new(messages.Reserve)
		if err := messages.Unmarshal([]byte(r.Terms.Request), asked); err != nil {
			p.reader.WarnAt(1, fmt.Sprintf("the reservation %s is not sent: %v", r.Name, err))
			continue
		}
		if !asked.Failover {
			asked.Count -= r.Used()
		}
		if asked.Failover || asked.Count > 0 {
			all = append(all, asked)
		}
	}
	return all
}

// descriptionsOn returns the message that describes the instances which run on a node, if any is described.
func descriptionsOn(h *state.HostState) []any {
	var described messages.DescribeInstances
	for _, inst := range h.Instances() {
		if !inst.Pending && inst.Description != nil {
			described.Instances = append(described.Instances, *inst.Description)
		}
	}
	if len(described.Instances) == 0 {
		return nil
	}
	return []any{&described}
}

// startingClaims returns requests that are forced to the nodes of the pending claims.
func (p *Player) startingClaims() (requests []any) {
	used := map[string]bool{}
	for i, claim := range p.state.Claims("", "", p.state.PendingClaims()) {
		r := &messages.Request{
			RequestID: claim.RequestID, InstanceUUIDs: []string{claim.InstanceUUID},
			ForceHosts: []string{claim.Host}, ForceNodes: []string{claim.Node},
			Flavor: messages.Flavor{VCPUs: 1, MemoryMB: 1, ExtraSpecs: map[string]string{"resources:VCPU": "0", "resources:MEMORY_MB": "0"}},
		}
		for class, amount := range claim.Resources {
			r.Flavor.ExtraSpecs["resources:"+class] = strconv.FormatInt(amount, 10)
		}
		if used[r.RequestID] {
			r.RequestID = "replay-pending-" + strconv.Itoa(i)
		}
		used[r.RequestID], requests = true, append(requests, r)
	}
	if len(requests) > 0 {
		p.reader.WarnAt(1, fmt.Sprintf("the claims pending at the start (%d) are made anew on their nodes, without server groups, NUMA cells or devices", len(requests)))
	}
	return requests
}
