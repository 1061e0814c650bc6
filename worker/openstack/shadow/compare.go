package shadow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/openstack/bridge"
)

// Verdict says how our answer stands to Nova's.
type Verdict string

// The verdicts.
const (
	SameHost    Verdict = "same_host"
	EqualWeight Verdict = "equal_weight"
	BothRefuse  Verdict = "both_refuse"
	Differs     Verdict = "differs"
	Unknown     Verdict = "unknown"
)

// Verdicts lists them all.
var Verdicts = []Verdict{SameHost, EqualWeight, BothRefuse, Differs, Unknown}

// Result is the comparison for one instance, or for one call that Nova refused.
type Result struct {
	Verdict   Verdict `json:"verdict"`
	Instance  string  `json:"instance_uuid"`
	RequestID string  `json:"request_id"`
	Flavor    string  `json:"flavor"`
	// Nova and Ours are the chosen hosts, or empty for a refusal.
	Nova string `json:"nova,omitempty"`
	Ours string `json:"novasched,omitempty"`
	Why  string `json:"why,omitempty"`
}

func (w *watched) result(instance string) Result {
	return Result{Instance: instance, RequestID: w.requestID, Flavor: w.Spec.Flavor.Data.Name}
}

func (r Result) with(verdict Verdict, why string) Result {
	r.Verdict, r.Why = verdict, why
	return r
}

func (r Result) unknown(why string) Result { return r.with(Unknown, why) }

// failed gives the verdict for a refusal of ours, and Unknown for any other error.
func (r Result) failed(verdict Verdict, err error) Result {
	refusal, ok := errors.AsType[*bridge.Refusal](err)
	if !ok {
		return r.unknown(err.Error())
	}
	why := refusal.Reason
	if e := refusal.Explanation; e != nil && len(e.Rejected) > 0 {
		miss := e.Rejected[max(0, slices.IndexFunc(e.Rejected, func(h messages.RejectedHost) bool { return h.Host == r.Nova }))]
		why += fmt.Sprintf(" %s: %s %s.", miss.Filter, miss.Host, miss.Reason)
	}
	return r.with(verdict, why)
}

func (w *watched) compareRefusal(ctx context.Context) Result {
	r := w.result(w.Instances[0])
	if err := cmp.Or(w.unsupported, w.refusal); err != nil {
		return r.failed(BothRefuse, err)
	}
	if err := w.job.Verify(ctx, r.Instance); err != nil {
		return r.failed(BothRefuse, err)
	}
	reply, err := w.job.Try(ctx, w.Instances, nil)
	if err != nil {
		return r.failed(BothRefuse, err)
	}
	r.Ours = reply.Selections[0].Host
	return r.with(Differs, "Nova told no host, so it refused the request or gave it up")
}

// compareChoice decides for one instance now, when Nova's earlier choices have been followed and this one has not.
func (w *watched) compareChoice(ctx context.Context, instance, host, node string) Result {
	r := w.result(instance)
	r.Nova = host
	if w.unsupported != nil {
		return r.failed(Differs, w.unsupported)
	}
	defer w.job.Follow(ctx, instance, host, node)
	result := w.rank(ctx, r)
	// Placement is asked only where it could explain a difference, to spare it the load.
	if vetoes := w.job.Vetoes; result.Verdict == Differs && result.Ours != "" {
		_ = w.job.Verify(ctx, instance)
		if w.job.Vetoes > vetoes {
			return w.rank(ctx, r)
		}
	}
	return result
}

func (w *watched) rank(ctx context.Context, r Result) Result {
	instances := []string{r.Instance}
	reply, err := w.job.Try(ctx, instances, nil)
	if err != nil {
		return r.failed(Differs, err)
	}
	r.Ours = reply.Selections[0].Host
	if r.Ours == r.Nova {
		return r.with(SameHost, "")
	}
	ours, theirs := find(reply, r.Ours), find(reply, r.Nova)
	if ours == nil || theirs == nil {
		// An explanation lists only the best nodes. So Nova's host is filtered by itself, and then weighed beside ours.
		_, err = w.job.Try(ctx, instances, func(q *messages.Request) { q.RequestedDestination = &messages.Destination{Host: r.Nova} })
		if err == nil {
			reply, err = w.job.Try(ctx, instances, func(q *messages.Request) { q.ForceHosts = []string{r.Ours, r.Nova} })
		}
		if err != nil {
			return r.failed(Differs, err)
		}
		ours, theirs = find(reply, r.Ours), find(reply, r.Nova)
		if ours == nil || theirs == nil {
			return r.unknown("the fleet changed during the comparison")
		}
	}
	if math.Abs(ours.Weight-theirs.Weight) < 1e-9 {
		return r.with(EqualWeight, "")
	}
	return r.with(Differs, fmt.Sprintf("%s weighs %.4g and %s %.4g: %s", r.Ours, ours.Weight, r.Nova, theirs.Weight, gaps(ours, theirs)))
}

func find(reply messages.Reply, host string) *messages.RankedHost {
	if reply.Explanation != nil {
		for _, ranked := range reply.Explanation.Ranking {
			if ranked.Host == host {
				return &ranked
			}
		}
	}
	return nil
}

// gaps lists the weighers that tell two hosts apart, by how much more they give the first.
func gaps(ours, theirs *messages.RankedHost) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(ours.Weighers)) {
		if gap := ours.Weighers[name] - theirs.Weighers[name]; math.Abs(gap) >= 1e-9 {
			parts = append(parts, fmt.Sprintf("%s %+.3g", name, gap))
		}
	}
	return strings.Join(parts, ", ")
}
