package scheduler

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

// recall completes a job with what the map knows of its instances: what the request is to inherit, the group
// that they are in and, for a resize, what the instance holds. It returns the job itself if there is nothing to add, and otherwise a copy.
func (s *Scheduler) recall(j *Job) (*Job, error) {
	r := j.Request
	if err := s.checkInstances(r); err != nil {
		return j, err
	}
	var doubts []string
	if r.Inherit {
		var err error
		r, doubts, err = s.inherit(r)
		if err != nil {
			return j, err
		}
	}
	group, err := s.fleet.GroupFor(r)
	if err != nil {
		return j, err
	}
	if r.Inherit && group == nil {
		doubts = append(doubts, s.doubtsOfAbsence(r.InstanceUUIDs[0])...)
	}
	running, moves := s.fleet.Running(r.InstanceUUIDs[0])
	if r == j.Request && group == r.InstanceGroup && !r.Resize && !moves && doubts == nil {
		return j, nil
	}
	recalled := &Job{Request: new(*r), Digest: j.Digest, Seed: j.Seed, Unbudgeted: j.Unbudgeted, forSlots: j.forSlots, doubts: doubts}
	recalled.Request.InstanceGroup = group
	recalled.asItIs = j.asItIs || moves && movesAsItIs(j.Request)
	if moves {
		recalled.doubts = append(doubts, doubtsOfMove(recalled.Request, running)...)
	}
	if r.Resize {
		var doubt string
		recalled.resize, doubt = s.resizeOf(r.InstanceUUIDs[0])
		if doubt != "" {
			recalled.doubts = append(recalled.doubts, doubt)
		}
	}
	return recalled, nil
}

// checkInstances refuses what the fold would never accept, however often it were decided.
func (s *Scheduler) checkInstances(r *messages.Request) error {
	if r.Move != nil {
		if err := s.fleet.CheckMove(r.InstanceUUIDs, r.Move.From); err != nil {
			return messages.Errorf(messages.Superseded, "move: %v; nothing changed", err)
		}
	}
	// Ids that differ only in case were different instances in the older formats, which recordings may hold.
	if len(r.InstanceUUIDs) == 1 || s.fleet.Format() < 3 {
		return nil
	}
	seen := make(map[string]bool, len(r.InstanceUUIDs))
	for _, id := range r.InstanceUUIDs {
		if seen[messages.CanonicalID(id)] {
			return fmt.Errorf("instance_uuids: must hold distinct ids, but %q is there twice", messages.CanonicalID(id))
		}
		seen[messages.CanonicalID(id)] = true
	}
	return nil
}

// doubtsOfAbsence tells a caller who expects to inherit a group that an absent instance does not keep its own.
func (s *Scheduler) doubtsOfAbsence(id string) []string {
	former := s.fleet.GroupOfAbsent(id)
	if former == "" {
		return nil
	}
	return []string{fmt.Sprintf("instance_group: %q was in the group %q, but no node lists it now, so it starts afresh in none; name the group to keep it", id, former)}
}

// doubtsOfMove tells of what a request leaves out that placed its instance. As in Nova, the filters see only the request.
func doubtsOfMove(r *messages.Request, running state.Instance) (doubts []string) {
	if running.Group != "" && r.InstanceGroup == nil {
		doubts = append(doubts, fmt.Sprintf(
			"instance_group: %q is in the group %q, whose policy is not known, so none is kept; name the group, or describe the instance", running.ID, running.Group))
	}
	d := running.Description
	if d == nil {
		return doubts
	}
	var missing []string
	for _, field := range []struct {
		name    string
		leftOut bool
	}{
		{"project_id", d.ProjectID != "" && r.ProjectID == ""},
		{"image", d.Image != nil && len(d.Image.Properties) > 0 && r.Image == nil},
		{"availability_zone", d.AvailabilityZone != "" && r.AvailabilityZone == ""},
		{"is_bfv", d.IsBFV && !r.IsBFV && r.Flavor.RootGB > 0},
	} {
		if field.leftOut {
			missing = append(missing, field.name)
		}
	}
	if len(missing) > 0 {
		doubts = append(doubts, fmt.Sprintf("%s: %q was placed with that, but this request leaves it out, so no filter heeds it; inherit keeps it", strings.Join(missing, ", "), running.ID))
	}
	return doubts
}

// describe adds to a claim what the fold is to remember of its instances.
func (a *attempt) describe(claim *state.Claim) {
	d := a.prepared.Spec.Description()
	claim.Description = d
	claim.Resize = a.job.resize
	if move := a.job.Request.Move; move != nil {
		claim.From = move.From
		claim.TTL = cmp.Or(time.Duration(move.TTL)*time.Second, claim.TTL)
	}
	if len(claim.Placements) > 1 || d.ProjectID != "" && d.Image != nil {
		return
	}
	// A move changes neither an instance's owner nor its image, so it keeps those that it does not name.
	if running, found := a.fleet.Running(claim.Placements[0].Instance); found && running.Description != nil {
		d.ProjectID, d.Image = cmp.Or(d.ProjectID, running.Description.ProjectID), cmp.Or(d.Image, running.Description.Image)
	}
}
