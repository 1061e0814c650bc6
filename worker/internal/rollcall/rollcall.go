// Package rollcall lets the members of a cluster of embedded servers find each other, and be found by commands.
package rollcall

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
)

// subject lies among those of NATS's service discovery, which the operator's role may use.
const subject = "$SRV.MEMBERS.novasched"

// Phase says how far a member has got with joining its cluster.
type Phase string

// A member with an empty data folder is New, and one with the journal of a single
// server is Bringing. Once it knows that the cluster holds all the data there is, it has Joined, for good.
const (
	New      Phase = "new"
	Bringing Phase = "bringing"
	Joined   Phase = "joined"
)

// Member is what an embedded server says of itself.
type Member struct {
	// Name is its entry of --cluster, and the name of its NATS server.
	Name string `json:"name"`
	// Members are all the entries of its --cluster, sorted.
	Members []string `json:"members"`
	Phase   Phase    `json:"phase"`
	// Stored has the last sequence of each stream on its own disk, until it has joined.
	Stored map[string]uint64 `json:"stored,omitempty"`
	// JustCopied says that it has copied its journal into the cluster within the last minute.
	JustCopied bool `json:"just_copied,omitempty"`
}

// Answer answers with what describe returns, for as long as the connection is open.
func Answer(conn *nats.Conn, describe func() Member) error {
	_, err := conn.Subscribe(subject, func(msg *nats.Msg) {
		answer, _ := json.Marshal(describe()) // strings cannot fail
		_ = msg.Respond(answer)               // the asker takes silence for absence, and asks again
	})
	return err
}

// Take returns the members that answer within the wait, by name. It returns
// sooner once all have answered that any of them lists. On other NATS servers it finds none.
func Take(ctx context.Context, conn *nats.Conn, wait time.Duration) (map[string]Member, error) {
	answers, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return nil, err
	}
	defer answers.Unsubscribe() //nolint:errcheck // it fails only with the connection, which ends it too
	if err := conn.PublishRequest(subject, answers.Subject, nil); err != nil {
		return nil, err
	}
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	present := map[string]Member{}
	for len(present) == 0 || len(Absent(present)) > 0 {
		answer, err := answers.NextMsgWithContext(waiting)
		if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, nats.ErrNoResponders) {
			break
		}
		if err != nil {
			return nil, err
		}
		var member Member
		if json.Unmarshal(answer.Data, &member) == nil && member.Name != "" {
			present[member.Name] = member
		}
	}
	return present, ctx.Err()
}

// Absent lists, sorted, the members that some of those present name, and that are not present themselves.
func Absent(present map[string]Member) (names []string) {
	for _, member := range present {
		for _, name := range member.Members {
			if _, answered := present[name]; !answered {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
