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
			doubts = append(doubts, s.dropUninheritedHints(running.Description, r)...)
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
