package client

import (
	"context"
	"iter"

	"github.com/novasched/novasched/messages"
)

// Hosts yields the nodes in order of host and node, fetching a page at a time.
// The zero Query asks for all; its Limit is the size of a page. An error ends
// the sequence. Each page shows the fleet at its own moment.
func (c *Client) Hosts(ctx context.Context, query messages.Query) iter.Seq2[messages.HostRow, error] {
	return rows(query.After, func(after string) ([]messages.HostRow, string, error) {
		var page messages.HostsReply
		err := c.call(ctx, messages.MethodHosts, &messages.Query{Host: query.Host, After: after, Limit: query.Limit, Detail: query.Detail}, &page, always)
		return page.Hosts, page.Next, err
	})
}

// UnreportedHosts lists up to 100 hosts that Hosts lacks because every report
// of theirs was dropped. A host that is not empty narrows the list to that one.
func (c *Client) UnreportedHosts(ctx context.Context, host string) ([]messages.UnreportedHost, error) {
	var page messages.HostsReply
	err := c.call(ctx, messages.MethodHosts, &messages.Query{Host: host, Limit: 1}, &page, always)
	return page.Unreported, err
}

// Claims yields the pending claims in order of instance, as Hosts does nodes.
func (c *Client) Claims(ctx context.Context, query messages.Query) iter.Seq2[messages.ClaimRow, error] {
	return rows(query.After, func(after string) ([]messages.ClaimRow, string, error) {
		var page messages.ClaimsReply
		err := c.call(ctx, messages.MethodClaims, &messages.Query{Host: query.Host, After: after, Limit: query.Limit}, &page, always)
		return page.Claims, page.Next, err
	})
}

// Aggregates yields the aggregates in order of name, as Hosts does nodes.
func (c *Client) Aggregates(ctx context.Context, query messages.AggregatesQuery) iter.Seq2[messages.Aggregate, error] {
	return rows(query.After, func(after string) ([]messages.Aggregate, string, error) {
		var page messages.AggregatesReply
		err := c.call(ctx, messages.MethodAggregates, &messages.AggregatesQuery{After: after, Limit: query.Limit}, &page, always)
		return page.Aggregates, page.Next, err
	})
}

func rows[Row any](first string, fetch func(after string) (page []Row, next string, err error)) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		for after := first; ; {
			page, next, err := fetch(after)
			if err != nil {
				yield(*new(Row), err)
				return
			}
			for _, row := range page {
				if !yield(row, nil) {
					return
				}
			}
			after = next
			if after == "" {
				return
			}
		}
	}
}
