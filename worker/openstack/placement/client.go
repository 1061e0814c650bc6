// Package placement reads resource providers from Placement, asks it for candidates, and claims there.
package placement

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/novasched/novasched/worker/config"
	"github.com/novasched/novasched/worker/openstack/keystone"
)

// Microversion is the one that Nova's scheduler speaks, and that its conductor expects in an allocation request.
const Microversion = "1.36"

// Client is safe for concurrent use.
type Client struct {
	service keystone.Service
}

// New returns a client that has not logged in yet.
func New(session *keystone.Session) *Client {
	return &Client{service: session.Service("placement", Microversion)}
}

// get marks a refused account as a mistake of the configuration.
func (c *Client) get(ctx context.Context, path string, answer any) error {
	err := c.service.Get(ctx, path, answer)
	if keystone.Is(err, http.StatusForbidden) {
		return config.Mistakef("%w. The account needs the role admin or service in a project; "+
			"a reader with system scope will do only up to Placement 8", err)
	}
	return err
}

// CloudName tells this cloud from all others, since a cloud has one Placement.
func (c *Client) CloudName(ctx context.Context) (string, error) { return c.service.Identity(ctx) }

// Ping returns nil if Placement answers the account.
func (c *Client) Ping(ctx context.Context) error {
	_, err := c.list(ctx, "uuid=00000000-0000-0000-0000-000000000000")
	if err != nil {
		return fmt.Errorf("cannot ask Placement: %w", err)
	}
	return nil
}

// Aggregates lists the uuids of the aggregates that a provider is in. A provider that does not exist is in none.
func (c *Client) Aggregates(ctx context.Context, provider string) ([]string, error) {
	var answer struct{ Aggregates []string }
	err := c.get(ctx, "/resource_providers/"+url.PathEscape(provider)+"/aggregates", &answer)
	if keystone.Is(err, http.StatusNotFound) {
		return nil, nil
	}
	return answer.Aggregates, err
}
