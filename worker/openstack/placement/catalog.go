package placement

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

// freedWithin is how soon Nova frees an allocation after it has changed its own database.
const freedWithin = 5 * time.Second

// Catalog keeps Placement's providers, and reads again only those that may have changed. It is safe for concurrent use.
//
// Most changes show in a provider's generation. Freeing an allocation does not, so
// the caller says where it has reason to expect that, or asks where there is room.
type Catalog struct {
	client *Client

	mu    sync.Mutex
	roots map[string]*root
	// pools holds the sharing providers, by uuid.
	pools map[string]*pool
	// news holds the roots that TakeNews has yet to return.
	news map[string]bool
}

// root is what is known of the providers under one root.
type root struct {
	// providers are in order of uuid.
	providers Tree
	// generations are those of a list that was made before the providers were read.
	generations map[string]int64
	// readAt is when that reading began, and doubtedAt is zero unless a later one is due.
	readAt, doubtedAt time.Time
}

type pool struct {
	provider *Provider
	// members holds the roots that it shares with.
	members map[string]bool
	readAt  time.Time
}

// NewCatalog returns a catalog that has read nothing yet.
func NewCatalog(client *Client) *Catalog {
	return &Catalog{client: client, roots: map[string]*root{}, pools: map[string]*pool{}, news: map[string]bool{}}
}

// Tree returns the providers that can serve an instance under a root. It is empty for a root that is not known.
func (c *Catalog) Tree(id string) Tree {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.roots[id] == nil {
		return nil
	}
	tree := slices.Clone(c.roots[id].providers)
	for _, uuid := range slices.Sorted(maps.Keys(c.pools)) {
		if p := c.pools[uuid]; p.members[id] && p.provider.Root != id {
			tree = append(tree, p.provider)
		}
	}
	return tree
}

// Doubt has a root read again, whatever its generations say.
func (c *Catalog) Doubt(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r := c.roots[id]; r != nil {
		r.doubtedAt = time.Now()
	}
}

// TakeNews returns the roots whose trees have changed since its last call, and the doubted ones that have been read.
func (c *Catalog) TakeNews() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	news := slices.Collect(maps.Keys(c.news))
	c.news = map[string]bool{}
	return news
}

// Read lists the providers, and reads the trees that have changed or are doubted.
// With all, it also reads every tree that has room, which finds what was freed without a sign.
func (c *Catalog) Read(ctx context.Context, all bool) error {
	began := time.Now()
	everyone, err := c.client.list(ctx, "")
	if err != nil {
		return err
	}
	listed := byRoot(everyone)
	read, err := c.client.readTrees(ctx, listed, c.due(listed), all)
	if err != nil {
		return err
	}
	pools, err := c.client.readPools(ctx)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, providers := range read {
		if c.store(id, providers, began) {
			c.roots[id].generations = generationsOf(listed[id])
		}
	}
	for id, r := range c.roots {
		if listed[id] == nil && r.readAt.Before(began) {
			delete(c.roots, id)
			c.news[id] = true
		}
	}
	for uuid, p := range c.pools {
		if pools[uuid] == nil && p.readAt.Before(began) {
			delete(c.pools, uuid)
			maps.Copy(c.news, p.members)
		}
	}
	for _, p := range pools {
		c.storePool(p.provider, p.members, began)
	}
	return nil
}

func generationsOf(listed Tree) map[string]int64 {
	generations := map[string]int64{}
	for _, p := range listed {
		generations[p.UUID] = p.Generation
	}
	return generations
}

// due returns the roots of a list that must be read.
func (c *Catalog) due(listed map[string]Tree) (due []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, providers := range listed {
		if r := c.roots[id]; r == nil || !r.doubtedAt.IsZero() || !maps.Equal(r.generations, generationsOf(providers)) {
			due = append(due, id)
		}
	}
	return due
}

// store keeps a root's providers, and says so, unless it has a newer reading of them.
func (c *Catalog) store(id string, providers Tree, readAt time.Time) bool {
	if c.roots[id] == nil {
		c.roots[id] = new(root)
	}
	r := c.roots[id]
	if r.readAt.After(readAt) {
		return false
	}
	if !r.doubtedAt.IsZero() || !slices.EqualFunc(r.providers, providers, sameSupply) {
		c.news[id] = true
	}
	if readAt.Sub(r.doubtedAt) > freedWithin {
		r.doubtedAt = time.Time{}
	}
	r.providers = providers
	r.readAt = readAt
	return true
}

// storePool keeps a sharing provider, unless it has a newer reading of it.
func (c *Catalog) storePool(provider *Provider, members map[string]bool, readAt time.Time) {
	last := c.pools[provider.UUID]
	if last != nil && last.readAt.After(readAt) {
		return
	}
	if last == nil || !sameSupply(last.provider, provider) || last.provider.Name != provider.Name || !maps.Equal(last.members, members) {
		maps.Copy(c.news, members)
		if last != nil {
			maps.Copy(c.news, last.members)
		}
	}
	c.pools[provider.UUID] = &pool{provider: provider, members: members, readAt: readAt}
}

func sameSupply(a, b *Provider) bool {
	return a.UUID == b.UUID && maps.Equal(a.Stock, b.Stock) && slices.Equal(slices.Sorted(slices.Values(a.Traits)), slices.Sorted(slices.Values(b.Traits)))
}

// FindRoom reads, in one call, the trees that have room for a query. It sets no limit: that might hide the
// one tree that the caller can use, and would save no time, since Placement finds all candidates before it drops any.
func (c *Catalog) FindRoom(ctx context.Context, q Query) error {
	began := time.Now()
	answer, err := c.client.candidates(ctx, q, 0)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, providers := range answer.trees() {
		c.store(id, providers, began)
	}
	for uuid, members := range answer.sharedWith() {
		provider := *answer.Summaries[uuid]
		if last := c.pools[uuid]; last != nil {
			provider.Name = last.provider.Name
			maps.Copy(members, last.members)
		}
		c.storePool(&provider, members, began)
	}
	return nil
}
