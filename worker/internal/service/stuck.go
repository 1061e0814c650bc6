package service

import (
	"errors"
	"time"
)

const (
	progressInterval = 100 * time.Millisecond
	// stuckAfter is how long the loop may make no progress before the worker leaves the queue group.
	stuckAfter = 3 * time.Second
)

// watchLoop takes the worker out of the queue group while its loop is stuck, as
// in a plug-in that does not return. It counts its own rounds instead of time, so a pause of the whole process is no alarm.
func (ss *session) watchLoop() {
	var seen uint64
	for still := time.Duration(0); ss.ctx.Err() == nil; pause(ss.ctx, progressInterval) {
		if progress := ss.progress.Load(); progress != seen {
			seen, still = progress, 0
			continue
		}
		still += progressInterval
		if still == stuckAfter {
			ss.leave(errors.New("its loop is stuck"))
			ss.evicted.Store(true)
			// The log may be what the loop waits for.
			go ss.Log.Error("the worker's loop is stuck: leaving the queue group until it moves again", "for", still.String())
		}
		if still >= taskPatience {
			ss.refuseQueued("the worker is stuck")
		}
	}
}
