package admin

import (
	"context"
	"errors"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
)

// Schedule is client.Schedule, but fails for a reply that cannot be a worker's.
// With explainRefusal, a refusal gets an explanation though the request asks for none.
func (a Admin) Schedule(ctx context.Context, request messages.Request, explainRefusal bool) (messages.Reply, error) {
	reply, err := a.Client.Schedule(ctx, request)
	if errors.Is(err, client.ErrNoValidHost) && explainRefusal && !request.Explain {
		reply.Explanation = a.explainRefusal(ctx, request)
	}
	if err == nil && len(reply.Selections) == 0 {
		err = errors.New("the reply names no host, so it is not a worker's; something else answers on the scheduler's subjects, " +
			"such as a JetStream stream that captures them")
	}
	return reply, err
}

// explainRefusal asks again as a dry run, because an explanation is too dear to
// ask of every request. It returns nil if the fleet has since made room.
func (a Admin) explainRefusal(ctx context.Context, refused messages.Request) *messages.Explanation {
	refused.RequestID = ""
	refused.DryRun = true
	refused.Explain = true
	if reply, err := a.Client.Schedule(ctx, refused); errors.Is(err, client.ErrNoValidHost) {
		return reply.Explanation
	}
	return nil
}

// ClaimedBy lists the instances for which a request has a pending claim.
func (a Admin) ClaimedBy(ctx context.Context, requestID string) ([]string, error) {
	ids := []string{}
	for claim, err := range a.Client.Claims(ctx, messages.Query{}) {
		if err != nil {
			return nil, err
		}
		if claim.RequestID == requestID {
			ids = append(ids, claim.InstanceUUID)
		}
	}
	return ids, nil
}
