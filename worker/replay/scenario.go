package replay

import (
	"errors"
	"time"

	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/internal/options"
	"github.com/novasched/novasched/worker/recording"
)

// playRequest decides a request that the file holds no decision for.
func (p *Player) playRequest(s *recording.Step, r *recording.Request) (*fleet.Answer, error) {
	if err := p.tend(positionOf(s)); err != nil {
		return nil, err
	}
	answer, claim, err := p.fleet.Ask(fleet.Question{
		Request: &r.Request, Invalid: r.Invalid, Line: s.Line, At: positionOf(s), Explain: p.options.Explain, Focus: p.focus(),
	})
	if errors.Is(err, fleet.ErrFoldRejects) {
		return nil, p.reader.ErrorAt(s.Line, err)
	}
	if claim != nil {
		p.start(s, claim, answer.Reply.Selections)
	}
	return answer, err
}

// sweeper says when to look for dead nodes.
type sweeper struct {
	due int64 // by the fold's clock
	// credit bounds the nodes that are visited for each line. Without it, one
	// silent node that holds a claim would cost a scan of the fleet every line.
	credit int
}

const nodesSweptPerLine = 256

// advance does before a typed line what workers do as time passes.
func (p *Player) advance(s *recording.Step) {
	if p.state.Seq() == 0 || !s.Time.Equal(p.state.Time()) {
		p.apply(s, nil)
	}
	w := &p.sweeper
	w.credit += nodesSweptPerLine
	if p.state.Clock() < w.due || w.credit < p.state.Len() {
		return
	}
	w.credit -= p.state.Len()
	wait := time.Hour
	if silence := p.fleet.Settings().Seconds(options.NodeExpiry); silence > 0 {
		var dead []*state.DeadNode
		dead, wait = p.state.DeadNodes(silence, 0)
		for _, op := range dead {
			p.apply(s, op)
		}
		p.forgetRemovedNodes()
	}
	w.due = p.state.Clock() + int64(wait)
}

// changeOf returns a line's operation without its change id.
func changeOf(op any) any {
	if once, ok := op.(*state.Once); ok {
		return once.Op
	}
	return op
}
