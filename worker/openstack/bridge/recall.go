package bridge

import (
	"context"
	"errors"

	"github.com/novasched/novasched/worker/openstack/placement"
)

// A job is in one of these phases. Another scheduler may take over its call only while Placement holds nothing
// for it: that scheduler would take the allocation for the source of a move, and add its own.
const (
	// phaseClean is that of a job for which Placement holds nothing.
	phaseClean = iota
	// phaseCommitted begins before the first claim in Placement, and when the job has its answer.
	phaseCommitted
	phaseRecalled
)

// Recall takes the call away from the job if another scheduler can still decide it, and says whether it did.
// The caller should then end the job's context. Unlike the other methods, it may be called from any goroutine.
func (j *Job) Recall() bool { return j.phase.CompareAndSwap(phaseClean, phaseRecalled) }

// Recalled says that Recall succeeded. What Select returned is void then.
func (j *Job) Recalled() bool { return j.phase.Load() == phaseRecalled }

// claim runs a step that claims in Placement, and repeats it while Placement cannot be reached.
func (j *Job) claim(ctx context.Context, step func() error) (err error) {
	_ = retry(ctx, func() error {
		wasClean := j.phase.CompareAndSwap(phaseClean, phaseCommitted)
		if j.Recalled() {
			err = context.Canceled
			return nil
		}
		err = step()
		unreached := errors.Is(err, placement.ErrUnreached)
		if wasClean && (unreached || errors.Is(err, placement.ErrNoRoom)) {
			j.phase.Store(phaseClean)
		}
		if unreached {
			return err
		}
		return nil
	})
	return err
}
