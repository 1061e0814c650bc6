package scheduler

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/novasched/novasched/messages"
)

// inherit returns the request as its running instances' descriptions complete it, or the request itself if they have none.
// The instances of a request are placed alike, so they must all end with the same.
func (s *Scheduler) inherit(r *messages.Request) (completed *messages.Request, doubts []string, err error) {
	var lastShape string
	for i, id := range r.InstanceUUIDs {
		running, _ := s.fleet.Running(id)
		if i > 0 && running.Shape == lastShape {
			continue
		}
		lastShape = running.Shape
		own := r
		if running.Description != nil {
			doubts = append(doubts, s.dropUnreadHints(running.Description, r)...)
			own = new(*r)
			own.InheritFrom(running.Description)
		} else if r.Flavor.VCPUs == 0 || r.Flavor.MemoryMB == 0 {
			return nil, nil, fmt.Errorf("flavor: must give vcpus and memory_mb, since %q is no running instance with a description to inherit them from", id)
		}
		if i == 0 {
			completed = own
		} else if !reflect.DeepEqual(own.Description(), completed.Description()) {
			return nil, nil, errors.New("instance_uuids: these instances would inherit different sizes or constraints; send a request for each")
		}
	}
	return completed, doubts, nil
}

// dropUnreadHints takes out of a description the hints that no filter reads now. A caller who sent
// such a hint would get an error, but an instance that was once placed with one must still be able to move.
func (s *Scheduler) dropUnreadHints(d *messages.InstanceDescription, r *messages.Request) (doubts []string) {
	running := s.enabled
	if r.Filters != nil {
		if own, err := s.catalog.chain(*r.Filters); err == nil {
			running = own
		}
	}
	for _, hint := range sortedKeys(nil, d.SchedulerHints) {
		if s.catalog.checkHint(running, hint, false) != nil {
			delete(d.SchedulerHints, hint)
			doubts = append(doubts, fmt.Sprintf("scheduler_hints.%.255s: is not inherited, since no enabled filter reads it", hint))
		}
	}
	return doubts
}
