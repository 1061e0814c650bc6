package replay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

// Inputs hands to send, in order, what nodes, callers and operators sent: a
// pointer to a NodeReport, Heartbeat, Request, Release, UpdateAggregates,
// DeleteAggregate, UpdateService, DeleteNode or DescribeInstances. First come the
// messages that rebuild the state at a recording's start. It takes the place of Next.
func (p *Player) Inputs(ctx context.Context, send func(at time.Time, message any) error) error {
	for _, message := range p.startingInputs() {
		if err := send(p.fleet.Time(), message); err != nil {
			return err
		}
	}
	sent := map[string]bool{}
	for {
		if err := p.pace(ctx); err != nil {
			return err
		}
		if _, err := p.reader.peek(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		s := p.reader.take()
		if once, ok := s.op.(*state.Once); ok {
			// A change's later tries did nothing, so they are not sent.
			key := once.ID + " " + asJSON(once.Op)
			if sent[key] {
				continue
			}
			s.op, sent[key] = once.Op, true
		}
		if message := p.input(&s); message != nil {
			if err := send(s.time, message); err != nil {
				return err
			}
		}
	}
}

func (p *Player) input(s *step) any {
	var err error
	switch op := s.op.(type) {
	case *typedRequest:
		p.identify(&op.request)
		if op.err == nil {
			return &op.request
		}
		err = op.err
	case *attempt:
		err = op.invalid
		if err == nil && op.reply != nil {
			return &op.request
		}
	case *state.DroppedEvent:
		err = errors.New(op.Cause)
	case error:
		err = op
	case *messages.UpgradeJournal:
		// Whether to upgrade another deployment is for its operator to decide.
	default:
		if t, _ := inputTopic(op); t != "" {
			return op
		}
	}
	if err != nil {
		p.warn(s.line, "it is not sent: "+err.Error())
	}
	return nil
}

func (p *Player) startingInputs() (inputs []any) {
	for _, aggregate := range p.fleet.Aggregates() {
		inputs = append(inputs, &messages.UpdateAggregates{Aggregates: []messages.Aggregate{*aggregate}})
	}
	var heartbeats []any
	downTime := p.Settings().DownTime()
	for _, h := range p.fleet.Nodes() {
		inputs = append(append(inputs, h.Report()), descriptionsOn(h)...)
		if p.fleet.NodesOf(h.Host())[0] != h {
			continue
		}
		if s := h.Service(); s != (state.Service{}) {
			inputs = append(inputs, &messages.UpdateService{Host: h.Host(), Disabled: &s.Disabled, DisabledReason: &s.DisabledReason, ForcedDown: &s.ForcedDown})
		}
		if age, heard := h.SinceHeartbeat(); heard && age <= downTime {
			heartbeats = append(heartbeats, &messages.Heartbeat{Host: h.Host()})
		}
	}
	return append(append(inputs, p.startingClaims()...), heartbeats...)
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
	for i, claim := range p.fleet.Claims("", "", p.fleet.PendingClaims()) {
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
		p.warn(1, fmt.Sprintf("the claims pending at the start (%d) are made anew on their nodes, without server groups, NUMA cells or devices", len(requests)))
	}
	return requests
}
