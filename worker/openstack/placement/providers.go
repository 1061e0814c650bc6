package placement

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/novasched/novasched/worker/openstack/keystone"
)

// SharingTrait marks a provider, such as a storage pool, that serves every host of its aggregates.
const SharingTrait = "MISC_SHARES_VIA_AGGREGATE"

// readAtOnce is how many providers are read side by side.
const readAtOnce = 8

// Stock is a provider's supply of one class. Capacity has the reserve taken off and the ratio applied.
type Stock struct {
	Capacity int64 `json:"capacity"`
	Used     int64 `json:"used"`
}

// Provider is a resource provider. It does not change once it has been read.
type Provider struct {
	UUID string `json:"uuid"`
	Root string `json:"root_provider_uuid"`
	// Name and Generation are set only in a provider that was listed.
	Name       string           `json:"name,omitempty"`
	Generation int64            `json:"generation,omitempty"`
	Stock      map[string]Stock `json:"resources"`
	Traits     []string         `json:"traits"`
}

// Answer is one of Placement's answers, as it came.
type Answer struct {
	Path string
	// Provider is the uuid of the provider that the answer is about. It is empty for the list of all providers.
	Provider string
	Body     []byte
	// Progress is the share of the reading that was done before this answer.
	Progress float64
}

// ReadAll reads every provider by itself. That is slower than a Catalog, but meets each provider's own totals,
// reserves and ratios. It gives the answers to take, from several goroutines at once. The list of providers comes first.
func (c *Client) ReadAll(ctx context.Context, take func(Answer) error) error {
	var all listing
	var answers atomic.Int64
	counting := func(a Answer) error {
		a.Progress = min(1, float64(answers.Add(1)-1)/float64(1+len(providerParts)*len(all.Providers)))
		return take(a)
	}
	if err := c.read(ctx, Answer{Path: "/resource_providers"}, &all, counting); err != nil {
		return err
	}
	if err := c.completeAll(ctx, all.Providers, counting); err != nil {
		return err
	}
	// Aggregates matter only for saying whom a provider shares with.
	if !slices.ContainsFunc(all.Providers, func(p *Provider) bool { return slices.Contains(p.Traits, SharingTrait) }) {
		return nil
	}
	return eachProvider(ctx, all.Providers, func(ctx context.Context, p *Provider) error {
		return c.read(ctx, p.part("aggregates"), new(any), counting)
	})
}

// part is the question for one part of a provider.
func (p *Provider) part(name string) Answer {
	return Answer{Path: "/resource_providers/" + url.PathEscape(p.UUID) + "/" + name, Provider: p.UUID}
}

// read fills in an answer's body, decodes it, and passes the answer on to take, which may be nil.
func (c *Client) read(ctx context.Context, a Answer, into any, take func(Answer) error) error {
	if err := c.get(ctx, a.Path, (*json.RawMessage)(&a.Body)); err != nil {
		return err
	}
	if err := json.Unmarshal(a.Body, into); err != nil {
		return fmt.Errorf("placement: GET %s: %w", a.Path, err)
	}
	if take == nil {
		return nil
	}
	return take(a)
}

type listing struct {
	Providers Tree `json:"resource_providers"`
}

func (c *Client) list(ctx context.Context, query string) (Tree, error) {
	var answer listing
	err := c.get(ctx, "/resource_providers?"+query, &answer)
	return answer.Providers, err
}

// eachProvider reads something of several providers side by side. It passes over one that has been deleted meanwhile.
func eachProvider(ctx context.Context, listed []*Provider, read func(context.Context, *Provider) error) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(readAtOnce)
	for _, p := range listed {
		group.Go(func() error {
			if err := read(running, p); !keystone.Is(err, http.StatusNotFound) {
				return err
			}
			return nil
		})
	}
	return group.Wait()
}

// completeAll reads the stock and the traits of listed providers. take may be nil.
func (c *Client) completeAll(ctx context.Context, listed []*Provider, take func(Answer) error) error {
	return eachProvider(ctx, listed, func(ctx context.Context, p *Provider) error { return c.complete(ctx, p, take) })
}

var providerParts = []string{"inventories", "usages", "traits"}

func (c *Client) complete(ctx context.Context, p *Provider, take func(Answer) error) error {
	var parts struct {
		Inventories map[string]struct {
			Total, Reserved int64
			Ratio           float64 `json:"allocation_ratio"`
		}
		Usages map[string]int64
		Traits []string
	}
	for _, part := range providerParts {
		if err := c.read(ctx, p.part(part), &parts, take); err != nil {
			return err
		}
	}
	p.Stock, p.Traits = map[string]Stock{}, parts.Traits
	for class, inventory := range parts.Inventories {
		p.Stock[class] = Stock{Capacity: int64(float64(inventory.Total-inventory.Reserved) * inventory.Ratio), Used: parts.Usages[class]}
	}
	return nil
}

// readPools reads the sharing providers, and whom they share with.
func (c *Client) readPools(ctx context.Context) (map[string]*pool, error) {
	sharing, err := c.list(ctx, "required="+SharingTrait)
	if err != nil {
		return nil, err
	}
	if err := c.completeAll(ctx, sharing, nil); err != nil {
		return nil, err
	}
	pools := map[string]*pool{}
	for _, p := range sharing {
		aggregates, err := c.Aggregates(ctx, p.UUID)
		if err != nil {
			return nil, err
		}
		if len(aggregates) == 0 {
			continue
		}
		members, err := c.list(ctx, "member_of=in:"+strings.Join(aggregates, ","))
		if err != nil {
			return nil, err
		}
		pools[p.UUID] = &pool{provider: p, members: map[string]bool{}}
		for _, member := range members {
			pools[p.UUID].members[member.Root] = true
		}
	}
	return pools, nil
}
