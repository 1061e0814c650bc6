package placement

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/novasched/novasched/worker/openstack/keystone"
)

// Allocation is what one instance takes, by provider, and which providers serve each request group.
type Allocation struct {
	Providers map[string]Share    `json:"allocations"`
	Mappings  map[string][]string `json:"mappings,omitempty"`
}

// Share is what an instance takes of one provider.
type Share struct {
	Resources map[string]int64 `json:"resources"`
}

// Owner is whom Placement counts an allocation against.
type Owner struct {
	ProjectID string `json:"project_id"`
	UserID    string `json:"user_id"`
}

// Consumer is an instance's allocation as Placement holds it. Generation is nil for an instance that holds nothing.
type Consumer struct {
	Allocation
	Owner
	Generation *int64 `json:"consumer_generation"`
}

var (
	// ErrNoRoom says that Placement refused a claim, and that nothing changed.
	ErrNoRoom = errors.New("no room in Placement")
	// ErrHolds says that an instance does not hold the allocation that the caller assumed.
	ErrHolds = errors.New("the instance's allocation has changed")
	// ErrUnreached is in the error of a claim that never got to Placement, so that nothing changed.
	ErrUnreached = errors.New("cannot reach Placement")
)

// Claim gives an instance an allocation. If it holds one already, as in an
// evacuation, it keeps that and gains the providers that are new to it. So a claim
// may be repeated. Unless its first try ends in ErrUnreached, Claim repeats it until Placement answers or the context ends.
func (c *Client) Claim(ctx context.Context, instance string, owner Owner, a *Allocation) error {
	err := c.ClaimAll(ctx, owner, map[string]*Allocation{instance: a})
	for tries := 0; errors.Is(err, ErrHolds) && tries < 3; tries++ {
		var held Consumer
		held, err = c.Held(ctx, instance)
		if err != nil {
			return err
		}
		both := maps.Clone(a.Providers)
		maps.Copy(both, held.Providers)
		held.Providers, held.Owner = both, owner
		err = c.Replace(ctx, instance, held)
	}
	return err
}

// ClaimAll gives new instances their allocations in one call: to all of them, or to none.
// After ErrHolds, an attempt whose answer was lost may have succeeded.
func (c *Client) ClaimAll(ctx context.Context, owner Owner, byInstance map[string]*Allocation) error {
	consumers := map[string]Consumer{}
	for instance, a := range byInstance {
		consumers[instance] = Consumer{Allocation: *a, Owner: owner}
	}
	err := c.write(ctx, consumers)
	if neverSent(err) {
		return fmt.Errorf("%w: %w", ErrUnreached, err)
	}
	if isFinal(err) {
		return err
	}
	return persist(ctx, func() error { return c.write(ctx, consumers) })
}

// neverSent knows a connection that could not be made, and a proxy that has no Placement behind it.
func neverSent(err error) bool {
	failed, ok := errors.AsType[*net.OpError](err)
	return ok && failed.Op == "dial" || gophercloud.ResponseCodeIs(err, http.StatusServiceUnavailable)
}

// Held reads an instance's allocation.
func (c *Client) Held(ctx context.Context, instance string) (held Consumer, err error) {
	err = persist(ctx, func() error { return c.get(ctx, "/allocations/"+instance, &held) })
	return held, err
}

// Replace stores an allocation, which may be empty, unless the instance's has changed since it was read.
func (c *Client) Replace(ctx context.Context, instance string, changed Consumer) error {
	return persist(ctx, func() error { return c.write(ctx, map[string]Consumer{instance: changed}) })
}

// Delete removes whatever an instance holds.
func (c *Client) Delete(ctx context.Context, instance string) error {
	return persist(ctx, func() error {
		_, err := c.service.Do(ctx, http.MethodDelete, "/allocations/"+instance, nil)
		if keystone.Is(err, http.StatusNotFound) {
			return nil
		}
		return err
	})
}

// write tries once to store the allocations of some instances.
func (c *Client) write(ctx context.Context, consumers map[string]Consumer) error {
	method, path := http.MethodPost, "/allocations"
	var body any = consumers
	if len(consumers) == 1 {
		for instance, consumer := range consumers {
			method, path = http.MethodPut, "/allocations/"+instance
			body = consumer
		}
	}
	_, err := c.service.Do(ctx, method, path, body)
	switch code, _ := Fault(err); {
	case code == "placement.concurrent_update":
		return c.whichChanged(ctx, consumers)
	case keystone.Is(err, http.StatusConflict), keystone.Is(err, http.StatusBadRequest): // the second, for a provider that was deleted
		return ErrNoRoom
	}
	return err
}

// whichChanged follows a conflict, which has the same code whether an instance or a provider has changed.
func (c *Client) whichChanged(ctx context.Context, assumed map[string]Consumer) error {
	for instance, consumer := range assumed {
		held, err := c.Held(ctx, instance)
		if err != nil {
			return err
		}
		if !reflect.DeepEqual(held.Generation, consumer.Generation) {
			return ErrHolds
		}
	}
	return errors.New("others keep changing the provider") // worth another try
}

// Fault returns the code and the words of Placement's refusal, or "" for any other error.
func Fault(err error) (code, detail string) {
	var body struct {
		Errors []struct{ Code, Detail string }
	}
	answer, ok := errors.AsType[*keystone.StatusError](err)
	if !ok || json.Unmarshal(answer.Body, &body) != nil || len(body.Errors) == 0 {
		return "", ""
	}
	return body.Errors[0].Code, strings.Join(strings.Fields(body.Errors[0].Detail), " ")
}

func isFinal(err error) bool {
	_, answered := errors.AsType[*keystone.StatusError](err)
	return err == nil || answered || errors.Is(err, ErrNoRoom) || errors.Is(err, ErrHolds)
}

// persist repeats a call until Placement gives a final answer, or the context ends.
func persist(ctx context.Context, call func() error) error {
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := call()
		if isFinal(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("gave up on Placement: %w", err)
		case <-time.After(pause/2 + rand.N(pause)):
		}
	}
}
