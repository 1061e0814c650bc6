// Package cluster tells how the servers that store a deployment stand: the members of
// a cluster of embedded servers, and the copies of the streams on those or on any NATS servers.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/internal/journal"
	"github.com/novasched/novasched/worker/internal/rollcall"
)

// Status is how the servers that store one deployment stand.
type Status struct {
	Prefix  messages.Prefix `json:"subject_prefix"`
	Servers []Server        `json:"members"`
	// Journal and Snapshots count the copies of each.
	Journal   Count `json:"journal"`
	Snapshots Count `json:"snapshots"`
	// Problems says in words what is not as it should be. It is empty if all is well.
	Problems []string `json:"problems"`
}

// Count is how many copies a stream is set to have, and how many of them are current.
type Count struct {
	Copies  int `json:"copies"`
	Current int `json:"current"`
}

// Server is a member of --cluster, or any other NATS server that has a copy.
type Server struct {
	Name string `json:"name"`
	// State is "up", "away", or "joining" for a member that waits for the others or for their data.
	State string `json:"state"`
	// Journal and Snapshots are nil if the server has no copy, or if the stream has no leader who could tell.
	Journal   *Copy `json:"journal"`
	Snapshots *Copy `json:"snapshots"`
}

// Copy is a stream on one server, as the stream's leader sees it.
type Copy struct {
	Leader  bool `json:"leader"`
	Current bool `json:"current"`
	// Lag counts the entries that the copy lacks, and SilentSeconds the time since the leader last heard of it.
	Lag           uint64  `json:"lag"`
	SilentSeconds float64 `json:"silent_seconds"`
}

// The values of Server.State.
const (
	stateUp      = "up"
	stateAway    = "away"
	stateJoining = "joining"
)

// Survey asks the members of --cluster, if there are any, for as long as wait, and then the
// streams' leaders. It needs no worker. What it cannot learn is among the status's problems.
func Survey(ctx context.Context, conn *nats.Conn, prefix messages.Prefix, domain string, wait time.Duration) (Status, error) {
	stored, err := journal.Open(conn, prefix, journal.Options{Domain: domain})
	if err != nil {
		return Status{}, err
	}
	present, err := rollcall.Take(ctx, conn, wait)
	if err != nil {
		return Status{}, err
	}
	s := survey{Status: Status{Prefix: prefix, Servers: []Server{}, Problems: []string{}}, servers: map[string]*Server{}}
	s.addMembers(present)
	streams := stored.Streams()
	s.Journal = s.addStream(ctx, stored, streams[0], "the journal", func(server *Server, c *Copy) { server.Journal = c })
	s.Snapshots = s.addStream(ctx, stored, streams[1], "the snapshots", func(server *Server, c *Copy) { server.Snapshots = c })
	for _, name := range slices.Sorted(maps.Keys(s.servers)) {
		server := s.servers[name]
		s.Servers = append(s.Servers, *server)
		if server.State != stateUp {
			s.addProblem("%s is %s", name, server.State)
		}
	}
	return s.Status, ctx.Err()
}

// survey is a Status in the making.
type survey struct {
	Status
	servers map[string]*Server
}

func (s *survey) addProblem(format string, args ...any) {
	s.Problems = append(s.Problems, fmt.Sprintf(format, args...))
}

func (s *survey) addMembers(present map[string]rollcall.Member) {
	for name, member := range present {
		s.servers[name] = &Server{Name: name, State: stateJoining}
		if member.Phase == rollcall.Joined {
			s.servers[name].State = stateUp
		}
	}
	for _, name := range rollcall.Absent(present) {
		s.servers[name] = &Server{Name: name, State: stateAway}
	}
}

// addStream gives each copy of a stream to its server with put. what names the stream in a problem.
func (s *survey) addStream(ctx context.Context, stored *journal.Journal, stream, what string, put func(*Server, *Copy)) Count {
	copies, err := settledCopies(ctx, stored, stream)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		s.addProblem("no leader of %s answers: an election takes up to 10 s, and needs a majority of the servers", what)
	case err != nil:
		s.addProblem("the copies of %s are not known: %v", what, err)
	case copies.Leader == "":
		s.addProblem("no server leads %s: that takes a majority of the %d copies", what, copies.Wanted)
	case len(copies.Copies) < copies.Wanted:
		s.addProblem("only %d of the %d copies of %s have a server", len(copies.Copies), copies.Wanted, what)
	}
	count := Count{Copies: copies.Wanted}
	for _, c := range copies.Copies {
		server := s.servers[c.Server]
		if server == nil {
			server = &Server{Name: c.Server, State: stateUp}
			if c.Offline {
				server.State = stateAway
			}
			s.servers[c.Server] = server
		}
		// The leader takes a few seconds longer to miss a member than the roll call does.
		current := c.Current && server.State != stateAway
		put(server, &Copy{Leader: c.Server == copies.Leader, Current: current, Lag: c.Lag, SilentSeconds: c.Silence.Seconds()})
		if current {
			count.Current++
		} else if server.State == stateUp {
			s.addProblem("the copy of %s on %s is not current", what, c.Server)
		}
	}
	return count
}

// settledCopies looks several times at a stream with a copy that answers and is not current. While
// entries are being written, a sound copy is often a moment behind. It counts if it was current at any look.
func settledCopies(ctx context.Context, stored *journal.Journal, stream string) (journal.Copies, error) {
	const looks, pause = 20, 25 * time.Millisecond
	wasCurrent := map[string]journal.Copy{}
	for look := 1; ; look++ {
		copies, err := stored.Copies(ctx, stream)
		settled := true
		for i, c := range copies.Copies {
			if earlier, found := wasCurrent[c.Server]; found {
				copies.Copies[i] = earlier
			} else if c.Current {
				wasCurrent[c.Server] = c
			} else if !c.Offline {
				settled = false
			}
		}
		if settled || look == looks {
			return copies, err
		}
		time.Sleep(pause)
	}
}
