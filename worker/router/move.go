package router

import (
	"cmp"
	"context"
	"slices"

	"github.com/novasched/novasched/messages"
)

// bringAlong completes a request with what its cell cannot know, if any of the instances
// comes from another cell. It returns the group that the request is decided under, or nil.
func (p *placement) bringAlong(sources sightings) (*messages.InstanceGroup, *messages.Error) {
	foreign := sources.outside(p.to)
	if len(foreign) == 0 {
		// The cell will find the same group, and has its own words for one that cannot be found.
		group, _ := p.groupAmong(sources)
		return group, nil
	}
	if p.request.Move != nil {
		return nil, messages.Errorf(messages.InvalidRequest, "move: %q is in the cell %s, and this guard holds only within one cell; leave it out to move to %s",
			foreign[0].InstanceUUID, foreign[0].cell, p.to)
	}
	if refusal := p.fillFrom(sources); refusal != nil {
		return nil, refusal
	}
	return p.request.InstanceGroup, nil
}

// fillFrom writes into the request what a cell that had these instances would add to it.
func (p *placement) fillFrom(sources sightings) *messages.Error {
	group, refusal := p.groupAmong(sources)
	if refusal != nil {
		return refusal
	}
	p.request.InstanceGroup = group
	p.changed = true
	if p.request.Inherit && sources[0].Flavor != nil {
		p.request.InheritFrom(sources[0].description())
		p.request.Inherit = false
	}
	return nil
}

// groupAmong returns the group that the request names, or else the one that all of its instances are in.
func (p *placement) groupAmong(sources sightings) (*messages.InstanceGroup, *messages.Error) {
	members := sources.where(func(s sighting) bool { return s.InstanceGroup != nil })
	if len(members) == 0 {
		return p.request.InstanceGroup, nil
	}
	first := members[0]
	if named := p.request.InstanceGroup; named != nil {
		return withKeptDomains(named, first.InstanceGroup, &p.request), nil
	}
	if first.InstanceGroup.Policy == "" {
		return nil, messages.Errorf(messages.InvalidRequest, "instance_group: %q is in the group %q, whose policy the cell %s does not know; name the group",
			first.InstanceUUID, first.InstanceGroup.UUID, first.cell)
	}
	group := *first.InstanceGroup
	group.Members = nil
	alike := members.where(func(s sighting) bool {
		return s.InstanceGroup.UUID == group.UUID && s.InstanceGroup.Policy == group.Policy
	})
	if len(alike) != len(p.instances) {
		return nil, messages.Errorf(messages.InvalidRequest,
			"instance_uuids: these instances are not all in one server group; send a request for each, or name the instance_group")
	}
	for _, s := range alike {
		group.Members = append(group.Members, s.InstanceGroup.Members...)
	}
	slices.Sort(group.Members)
	group.Members = slices.Compact(group.Members)
	return &group, nil
}

// withKeptDomains gives a group that a request names again the rule for failure domains that it had, unless the request has its own.
func withKeptDomains(named, had *messages.InstanceGroup, request *messages.Request) *messages.InstanceGroup {
	same := named.UUID != "" && messages.CanonicalID(named.UUID) == messages.CanonicalID(had.UUID)
	if !same || had.Rules == nil || had.Rules.SpreadBy == "" || spreadKey(named, request) != "" {
		return named
	}
	rules := *had.Rules
	rules.MaxServerPerHost = cmp.Or(named.Rules, new(messages.GroupRules)).MaxServerPerHost
	kept := *named
	kept.Rules = &rules
	return &kept
}

// description needs a row that has a flavor.
func (s sighting) description() *messages.InstanceDescription {
	return &messages.InstanceDescription{
		Flavor:             *s.Flavor,
		Image:              s.Image,
		ProjectID:          s.ProjectID,
		AvailabilityZone:   s.AvailabilityZone,
		IsBFV:              s.IsBFV,
		SchedulerHints:     s.SchedulerHints,
		PCIRequests:        s.PCIRequests,
		RequestedResources: s.RequestedResources,
	}
}

// finishMove does, for a request that has been placed, what a single deployment does as part of the
// claim. The instances keep their name, owner, image and movability, and lose their claims elsewhere.
// After a failure the caller repeats the request, which comes here again.
func (r *router) finishMove(p *placement, found sightings, requestID string) *messages.Error {
	ctx, cancel := context.WithTimeout(context.Background(), r.Timeout)
	defer cancel()
	foreign := found.outside(p.to)
	var descriptions []messages.InstanceDescription
	for _, s := range found.where(func(s sighting) bool { return !s.placedBy(p) }).sources(p.to).outside(p.to) {
		d := p.request.Description()
		d.InstanceUUID = s.InstanceUUID
		d.Name = s.Name
		d.Movable = &s.Movable
		d.ProjectID = cmp.Or(d.ProjectID, s.ProjectID)
		d.Image = cmp.Or(d.Image, s.Image)
		descriptions = append(descriptions, *d)
	}
	if _, err := p.to.client.DescribeInstances(ctx, descriptions...); err != nil {
		return unfinished(p.to, err)
	}
	for _, s := range foreign.where(func(s sighting) bool { return s.Pending }) {
		release := messages.Release{InstanceUUIDs: []string{s.InstanceUUID}, RequestID: s.RequestID}
		if _, err := s.cell.client.Release(ctx, release); err != nil {
			return unfinished(s.cell, err)
		}
	}
	if err := r.moves.note(ctx, requestID, descriptions); err != nil {
		r.Log.Warn("a move between cells could not be noted, so it may be listed as a duplicate", "request_id", requestID, "cause", err)
	}
	return nil
}

func unfinished(c *cell, err error) *messages.Error {
	return messages.Errorf(messages.Unavailable, "the request is placed, but the cell %s has not taken the rest of the move: %v; retry with the same request_id", c, err)
}
