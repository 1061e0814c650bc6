package embedded

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/novasched/novasched/worker/internal/rollcall"
)

const (
	rollCallWait  = time.Second
	rollCallPause = 200 * time.Millisecond
)

// gatedSubjects are the calls with which a worker looks for a journal, and creates one.
var gatedSubjects = []string{"$JS.API.STREAM.INFO.*", "$JS.API.STREAM.CREATE.*"}

// joining is a member's way into its cluster.
//
// Two new members are a majority of three, and their workers would start an empty journal
// although the third is about to bring one. So a member keeps a gate closed until it has
// heard that no data is missing. The gate diverts gatedSubjects to an answer that says what
// the member waits for. It is in the server, so it also holds the workers of other processes.
type joining struct {
	// gateSubject is where the gate diverts calls to.
	gateSubject string
	// sent has the last sequence of each stream that this process has copied whole. Only the goroutine that joins uses it.
	sent map[string]uint64

	mu    sync.Mutex
	phase rollcall.Phase
	// obstacle is what the member waits for.
	obstacle error
	// copiedAt is when it finished copying its journal into the cluster, if it did so since it started.
	copiedAt atomic.Pointer[time.Time]
}

func newJoining(phase rollcall.Phase) *joining {
	return &joining{
		phase: phase, sent: map[string]uint64{},
		gateSubject: "novasched.joining." + nuid.Next(), obstacle: errors.New("it is asking the other members"),
	}
}

func (j *joining) now() (rollcall.Phase, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.phase, j.obstacle
}

func (j *joining) set(phase rollcall.Phase, obstacle error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.phase, j.obstacle = phase, obstacle
}

// hasJoined is true of a server that is alone, too.
func (s *Server) hasJoined() bool {
	if s.joining == nil {
		return true
	}
	phase, _ := s.joining.now()
	return phase == rollcall.Joined
}

// accountsOf returns a server's accounts, which are not the objects in its options.
func accountsOf(running *server.Server, o *server.Options) []*server.Account {
	accounts := []*server.Account{running.GlobalAccount()}
	for _, configured := range o.Accounts {
		if account, err := running.LookupAccount(configured.Name); err == nil && account != running.SystemAccount() {
			accounts = append(accounts, account)
		}
	}
	return accounts
}

// closeGate is for a server that has not started yet.
func (s *Server) closeGate(prepared *server.Server, o *server.Options) error {
	s.gated = accountsOf(prepared, o)
	for _, account := range s.gated {
		for _, subject := range gatedSubjects {
			if err := account.AddMapping(subject, s.joining.gateSubject); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Server) openGate() {
	s.changing.Lock()
	defer s.changing.Unlock()
	s.joining.set(rollcall.Joined, nil)
	for _, account := range s.gated {
		for _, subject := range gatedSubjects {
			account.RemoveMapping(subject)
		}
	}
}

// answerAtGate answers as JetStream does when it cannot serve yet.
func (j *joining) answerAtGate(msg *nats.Msg) {
	const temporarilyUnavailable = 10008
	_, obstacle := j.now()
	answer, _ := json.Marshal(map[string]jetstream.APIError{"error": { // strings and numbers cannot fail
		Code: 503, ErrorCode: temporarilyUnavailable, Description: fmt.Sprint("this member has not joined its cluster: ", obstacle),
	}})
	_ = msg.Respond(answer) // the worker asks again
}

// connectMember opens the connection on which the member answers, for as long as it runs.
func (s *Server) connectMember() (*nats.Conn, error) {
	conn, err := nats.Connect(s.url, append(s.ClientOptions(),
		nats.Name("novasched member"), nats.MaxReconnects(-1), nats.ReconnectWait(rollCallPause), nats.Timeout(time.Minute))...)
	if err != nil {
		return nil, err
	}
	_, gateErr := conn.Subscribe(s.joining.gateSubject, s.joining.answerAtGate)
	rollCallErr := rollcall.Answer(conn, s.describeMember)
	if err := errors.Join(gateErr, rollCallErr, conn.Flush()); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func (s *Server) describeMember() rollcall.Member {
	phase, _ := s.joining.now()
	copiedAt := s.joining.copiedAt.Load()
	member := rollcall.Member{
		Name: s.member.name, Members: s.member.members, Phase: phase,
		JustCopied: copiedAt != nil && time.Since(*copiedAt) < time.Minute,
	}
	if phase != rollcall.Joined {
		member.Stored = storedOn(s.nats.Load())
	}
	return member
}

// join returns once the member has joined or ctx has ended, or with an error that waiting cannot mend.
func (s *Server) join(ctx context.Context, conn *nats.Conn) error {
	for !s.hasJoined() && ctx.Err() == nil {
		err := s.tryToJoin(ctx, conn)
		if errors.As(err, new(lasting)) {
			return err
		}
		if err != nil {
			s.joining.set(s.describeMember().Phase, err)
			sleep(ctx, rollCallPause)
		}
	}
	return nil
}

// lasting marks an error that waiting cannot mend.
type lasting struct{ error }

func (s *Server) tryToJoin(ctx context.Context, conn *nats.Conn) error {
	present, err := rollcall.Take(ctx, conn, rollCallWait)
	if err != nil {
		return err
	}
	self := s.describeMember()
	if err := obstacleTo(self, present); err != nil {
		return err
	}
	members := slices.Collect(maps.Values(present))
	if self.Phase == rollcall.Bringing {
		s.joining.set(self.Phase, errors.New("it is copying its journal into the cluster"))
		if err := s.bringStreams(ctx, conn, members); err != nil {
			return fmt.Errorf("copying the journal into the cluster: %w", err)
		}
		s.joining.copiedAt.Store(new(time.Now()))
	}
	// The copying leaves an entry in the cluster's log that crashes nats-server 2.15 when a member with a new
	// disk replays it. Each server compacts that entry away after a minute, or when it stops, which is sooner.
	if self.Phase == rollcall.Bringing || slices.ContainsFunc(members, func(m rollcall.Member) bool { return m.JustCopied }) {
		if err := s.restart(); err != nil {
			return lasting{err}
		}
	}
	if err := s.folder.noteJoined(self.Name); err != nil {
		return err
	}
	s.openGate()
	s.log.Info("joined the cluster", "member", self.Name, "members", strings.Join(self.Members, ","))
	return nil
}

// obstacleTo says what a member that has not joined must wait for, given those that answer.
func obstacleTo(self rollcall.Member, present map[string]rollcall.Member) error {
	present = maps.Clone(present)
	present[self.Name] = self
	var joined bool
	var bringing, differing []string
	for _, name := range slices.Sorted(maps.Keys(present)) {
		member := present[name]
		joined = joined || member.Phase == rollcall.Joined
		if member.Phase == rollcall.Bringing {
			bringing = append(bringing, name)
		}
		if !slices.Equal(member.Members, self.Members) {
			differing = append(differing, name)
		}
	}
	switch absent := rollcall.Absent(present); {
	case joined:
		// That member has waited for all the data already.
		return nil
	case len(differing) > 0:
		return fmt.Errorf("--cluster lists other members on %s than here", strings.Join(differing, " and "))
	case len(absent) > 0:
		return fmt.Errorf("a new cluster waits for all its members, and has no answer from %s; each must run, be reachable, and have the same %s",
			strings.Join(absent, " and "), TokenVariable)
	case len(bringing) > 1:
		return fmt.Errorf("%s each have the journal of a single server, and the cluster can take only one; start the others with an empty --data",
			strings.Join(bringing, " and "))
	case len(bringing) == 1 && self.Phase != rollcall.Bringing:
		return fmt.Errorf("%s is copying its journal into the cluster", bringing[0])
	}
	return nil
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
