// Package placement reads resource providers from Placement, asks it for candidates, and claims there.
package placement

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/novasched/novasched/worker/openstack/keystone"
)

// Microversion is the one that Nova's scheduler speaks, and that its conductor expects in an allocation request.
const Microversion = "1.36"

// SharingTrait marks a provider, such as a storage pool, that serves every host of its aggregates.
const SharingTrait = "MISC_SHARES_VIA_AGGREGATE"

// Client is safe for concurrent use.
type Client struct{ service keystone.Service }

// New returns a client that has not logged in yet.
func New(session *keystone.Session) *Client {
	return &Client{session.Service("placement", Microversion)}
}

func (c *Client) get(ctx context.Context, path string, answer any) error {
	body, err := c.service.Do(ctx, http.MethodGet, path, nil)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(body, answer); err != nil {
		return fmt.Errorf("placement: GET %.60s: %w", path, err)
	}
	return nil
}

// Stock is a provider's supply of one class. Capacity has the reserve taken off and the ratio applied.
type Stock struct {
	Capacity int64 `json:"capacity"`
	Used     int64 `json:"used"`
}

// Provider is a resource provider. It does not change once it has been read.
type Provider struct {
	UUID   string           `json:"uuid"`
	Root   string           `json:"root_provider_uuid"`
	Stock  map[string]Stock `json:"resources"`
	Traits []string         `json:"traits"`
}

// Tree is all the providers that can serve an instance on one node: the node's own, and those that share with it.
type Tree []*Provider

// Trees reads the tree of each root that Placement knows.
func (c *Client) Trees(ctx context.Context, roots []string) (map[string]Tree, error) {
	// One call sums up every tree that has any memory left. The few others are read one by one.
	var answer candidates
	if err := c.get(ctx, "/allocation_candidates?resources=MEMORY_MB:1", &answer); err != nil {
		return nil, err
	}
	trees := map[string]Tree{}
	for _, id := range slices.Sorted(maps.Keys(answer.Summaries)) {
		p := answer.Summaries[id]
		p.UUID, trees[p.Root] = id, append(trees[p.Root], p)
	}
	var mu sync.Mutex
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(4)
	for _, root := range slices.DeleteFunc(slices.Clone(roots), func(root string) bool { return trees[root] != nil }) {
		group.Go(func() error {
			tree, err := c.providers(running, "in_tree="+root)
			mu.Lock()
			defer mu.Unlock()
			trees[root] = tree
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return trees, c.addSharing(ctx, trees)
}

func (c *Client) list(ctx context.Context, query string) (Tree, error) {
	var answer struct {
		Providers Tree `json:"resource_providers"`
	}
	err := c.get(ctx, "/resource_providers?"+query, &answer)
	return answer.Providers, err
}

// providers reads the providers that match a query. It leaves out one that is deleted meanwhile.
func (c *Client) providers(ctx context.Context, query string) (found Tree, err error) {
	listed, err := c.list(ctx, query)
	if err != nil {
		return nil, err
	}
	for _, p := range listed {
		if err := c.complete(ctx, p); err == nil {
			found = append(found, p)
		} else if !keystone.Is(err, http.StatusNotFound) {
			return nil, err
		}
	}
	return found, nil
}

func (c *Client) complete(ctx context.Context, p *Provider) error {
	var parts struct {
		Inventories map[string]struct {
			Total, Reserved int64
			Ratio           float64 `json:"allocation_ratio"`
		}
		Usages map[string]int64
		Traits []string
	}
	for _, part := range []string{"inventories", "usages", "traits"} {
		if err := c.get(ctx, "/resource_providers/"+p.UUID+"/"+part, &parts); err != nil {
			return err
		}
	}
	p.Stock, p.Traits = map[string]Stock{}, parts.Traits
	for class, inventory := range parts.Inventories {
		p.Stock[class] = Stock{Capacity: int64(float64(inventory.Total-inventory.Reserved) * inventory.Ratio), Used: parts.Usages[class]}
	}
	return nil
}

func (c *Client) addSharing(ctx context.Context, trees map[string]Tree) error {
	sharing, err := c.providers(ctx, "required="+SharingTrait)
	if err != nil {
		return err
	}
	for _, p := range sharing {
		var of struct{ Aggregates []string }
		if err := c.get(ctx, "/resource_providers/"+p.UUID+"/aggregates", &of); err != nil && !keystone.Is(err, http.StatusNotFound) {
			return err
		}
		if len(of.Aggregates) == 0 {
			continue
		}
		members, err := c.list(ctx, "member_of=in:"+strings.Join(of.Aggregates, ","))
		if err != nil {
			return err
		}
		for _, member := range members {
			if tree := trees[member.Root]; len(tree) > 0 && member.Root != p.Root && !slices.Contains(tree, p) {
				trees[member.Root] = append(tree, p)
			}
		}
	}
	return nil
}

// Shares says whether a provider from outside the root's own tree offers the class.
func (t Tree) Shares(root, class string) bool {
	return slices.ContainsFunc(t, func(p *Provider) bool {
		_, offers := p.Stock[class]
		return offers && p.Root != root
	})
}

// Direct returns the one allocation that there can be of these amounts, or nil
// unless each class has exactly one provider. Whether there is room, only the claim tells.
func (t Tree) Direct(amounts map[string]int64) *Allocation {
	a := &Allocation{Providers: map[string]Share{}}
	for class, n := range amounts {
		var offering []string
		for _, p := range t {
			if _, offers := p.Stock[class]; offers {
				offering = append(offering, p.UUID)
			}
		}
		if len(offering) != 1 {
			return nil
		}
		if a.Providers[offering[0]].Resources == nil {
			a.Providers[offering[0]] = Share{Resources: map[string]int64{}}
		}
		a.Providers[offering[0]].Resources[class] = n
	}
	a.Mappings = map[string][]string{"": slices.Sorted(maps.Keys(a.Providers))}
	return a
}
