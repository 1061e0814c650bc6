package client

import (
	"context"
	"iter"

	"github.com/novasched/novasched/messages"
)

// DescribeInstances tells the scheduler about instances that were placed
// elsewhere, and returns those that it left out because no node lists them.
// A long list goes in several messages, so after an error a part may have been stored.
func (c *Client) DescribeInstances(ctx context.Context, instances ...messages.InstanceDescription) (unknown []string, err error) {
	for len(instances) > 0 {
		n := c.describable(instances)
		var reply messages.DescribeReply
		if err := c.call(ctx, messages.MethodDescribeInstances, &messages.DescribeInstances{Instances: instances[:n]}, &reply, always); err != nil {
			return unknown, err
		}
		unknown, instances = append(unknown, reply.Unknown...), instances[n:]
	}
	return unknown, nil
}

// describable counts the first descriptions that fit one message with ease. It is at least 1.
func (c *Client) describable(instances []messages.InstanceDescription) int {
	room := int(min(messages.MaxRequestBytes, c.conn.MaxPayload()/2))
	for i := range instances {
		payload, _ := messages.MessagePack.Marshal(&instances[i]) // sending reports the error
		room -= len(payload)
		if room < 0 {
			return max(1, i)
		}
	}
	return len(instances)
}

// Instances yields the instances that match a query in order of id, as Hosts does nodes.
func (c *Client) Instances(ctx context.Context, query messages.InstancesQuery) iter.Seq2[messages.InstanceRow, error] {
	return rows(query.After, func(after string) ([]messages.InstanceRow, string, error) {
		next := query
		next.After = after
		var page messages.InstancesReply
		err := c.call(ctx, messages.MethodInstances, &next, &page, always)
		return page.Instances, page.Next, err
	})
}
