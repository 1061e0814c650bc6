// Package neutron asks Neutron on which segments of a routed network a server may be connected.
package neutron

import (
	"context"
	"net/url"

	"github.com/novasched/novasched/worker/openstack/keystone"
)

// Client is safe for concurrent use.
type Client struct{ service keystone.Service }

// New returns a client that has not logged in yet.
func New(session *keystone.Session) *Client { return &Client{session.Service("network", "")} }

// subnet has no SegmentID unless its network is routed.
type subnet struct {
	SegmentID string `json:"segment_id"`
}

// Segments lists the segments of which a server's host must reach one, for a port or else for a network.
// It lists none if the network is not routed.
func (c *Client) Segments(ctx context.Context, networkID, portID string) ([]string, error) {
	if portID == "" {
		return c.ofNetwork(ctx, networkID)
	}
	var answer struct {
		Port struct {
			NetworkID string `json:"network_id"`
			Addresses []struct {
				SubnetID string `json:"subnet_id"`
			} `json:"fixed_ips"`
		}
	}
	if err := c.service.Get(ctx, "/v2.0/ports/"+url.PathEscape(portID), &answer); err != nil {
		return nil, err
	}
	// A port that has no address yet gets one on whichever segment its host is on.
	if len(answer.Port.Addresses) == 0 {
		return c.ofNetwork(ctx, answer.Port.NetworkID)
	}
	// All of a port's addresses are on one segment.
	var found struct{ Subnet subnet }
	err := c.service.Get(ctx, "/v2.0/subnets/"+url.PathEscape(answer.Port.Addresses[0].SubnetID), &found)
	return segmentsOf(found.Subnet), err
}

func (c *Client) ofNetwork(ctx context.Context, id string) ([]string, error) {
	var answer struct{ Subnets []subnet }
	err := c.service.Get(ctx, "/v2.0/subnets?fields=segment_id&network_id="+url.QueryEscape(id), &answer)
	return segmentsOf(answer.Subnets...), err
}

func segmentsOf(subnets ...subnet) (segments []string) {
	for _, s := range subnets {
		if s.SegmentID != "" {
			segments = append(segments, s.SegmentID)
		}
	}
	return segments
}
