package scheduler

import (
	"cmp"
	"fmt"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

// recall completes a job with what the map knows of its instances: the group
// that they are in and, for a resize, what the instance holds. It returns the
// job itself if there is nothing to add, and otherwise a copy.
func (s *Scheduler) recall(j *Job) (*Job, error) {
	group, err := s.fleet.GroupFor(j.Request)
	if err != nil || group == j.Request.InstanceGroup && !j.Request.Resize {
		return j, err
	}
	recalled := &Job{request: *j.Request, Digest: j.Digest, Seed: j.Seed, Unbudgeted: j.Unbudgeted}
	recalled.Request = &recalled.request
	recalled.request.InstanceGroup = group
	if j.Request.Resize {
		recalled.resize, recalled.doubt = s.resizeOf(j.Request.InstanceUUIDs[0])
	}
	return recalled, nil
}

// resizeOf works out what an instance holds of its node. If it has to guess, or cannot, it says so in doubt.
func (s *Scheduler) resizeOf(id string) (resize *state.Resize, doubt string) {
	running, found := s.fleet.Running(id)
	switch {
	case !found:
		return nil, fmt.Sprintf("resize: no node lists the instance %q, so it is placed as a new one", id)
	case running.Duplicate:
		return nil, fmt.Sprintf("resize: several hosts list the instance %q, so each needs room for its whole new size", id)
	case running.Description != nil:
		// Hints and groups take no resources, and a hint that is no longer declared must not stand in the way.
		held := running.Description.Request()
		held.SchedulerHints, held.InstanceGroup = nil, nil
		if spec, err := s.specs.Build(&held); err == nil {
			return running.Resizing(append([]state.Amount(nil), spec.Demand...)), ""
		}
	}
	report := running.Node.Report()
	if len(report.Instances) == 1 && (report.NumInstances == nil || *report.NumInstances == 1) {
		return running.Resizing(usedByInstances(report)),
			fmt.Sprintf("resize: the size of %q is not known, so it is taken to be all that its node uses; describe_instances can give it", id)
	}
	return running.Resizing(nil),
		fmt.Sprintf("resize: the size of %q is not known, so its node needs room for the whole new size; describe_instances can give it", id)
}

func usedByInstances(r *messages.NodeReport) []state.Amount {
	return []state.Amount{
		{Class: state.VCPU, N: max(0, r.VCPUsUsed-r.VCPUsReserved)},
		{Class: state.MemoryMB, N: max(0, r.MemoryMBUsed-r.MemoryMBReserved)},
		{Class: state.DiskGB, N: max(0, r.LocalGBUsed-r.LocalGBReserved)},
	}
}

// describe adds to a claim what the fold is to remember of its instances. Format 1 has no place for that.
func (a *attempt) describe(claim *state.Claim) {
	if a.fleet.Format() < 2 {
		return
	}
	d := a.plan.Spec.Description()
	claim.Description, claim.Resize = d, a.job.resize
	if len(claim.Placements) > 1 || d.ProjectID != "" && d.Image != nil {
		return
	}
	// A move changes neither an instance's owner nor its image, so it keeps those that it does not name.
	if running, found := a.fleet.Running(claim.Placements[0].Instance); found && running.Description != nil {
		d.ProjectID, d.Image = cmp.Or(d.ProjectID, running.Description.ProjectID), cmp.Or(d.Image, running.Description.Image)
	}
}
