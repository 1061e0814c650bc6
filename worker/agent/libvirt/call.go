package libvirt

import (
	"context"
	"sync/atomic"
	"time"
)

// patience is how long a reading waits for calls that have stopped being answered.
const patience = time.Second

// call is work that runs in the background, since it may never end. Its value and err are set once done is closed.
type call[T any] struct {
	done  chan struct{}
	value T
	err   error
}

// hasEnded is false for a nil call.
func (c *call[T]) hasEnded() bool {
	if c == nil {
		return false
	}
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

// lane limits how many calls run at once, and so how many of libvirtd's threads can hang on the agent's account.
type lane chan struct{}

func newLane(width int) lane { return make(lane, width) }

// round is the calls that one step of a reading has started, and waits for.
type round struct {
	pending  atomic.Int64
	progress chan struct{}
}

func newRound() *round { return &round{progress: make(chan struct{}, 1)} }

// start runs work as soon as the lane has room.
func start[T any](r *round, l lane, work func() (T, error)) *call[T] {
	c := &call[T]{done: make(chan struct{})}
	r.pending.Add(1)
	go func() {
		l <- struct{}{}
		c.value, c.err = work()
		<-l
		close(c.done)
		r.pending.Add(-1)
		signal(r.progress)
	}()
	return c
}

// wait returns when all the round's calls have ended, or when none has for as long as the limit.
func (r *round) wait(ctx context.Context, limit time.Duration) {
	for r.pending.Load() > 0 {
		select {
		case <-r.progress:
		case <-time.After(limit):
			return
		case <-ctx.Done():
			return
		}
	}
}

// signal leaves a token in a channel, unless one is there already.
func signal(tokens chan<- struct{}) {
	select {
	case tokens <- struct{}{}:
	default:
	}
}
