package inventory

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker/importer"
	"github.com/novasched/novasched/worker/publisher"
)

// byCell sends each host's events to its own cell, since a router takes none.
type byCell map[string]*client.Client

func (b byCell) Report(ctx context.Context, report messages.NodeReport) error {
	return b[report.Host].Report(ctx, report)
}

func (b byCell) Heartbeat(ctx context.Context, host string) error {
	return b[host].Heartbeat(ctx, host)
}

// eventsTo returns where a fleet's nodes report: to the prefix itself or, if that is a router's, to the cells of their zones.
func eventsTo(ctx context.Context, conn *nats.Conn, prefix messages.Prefix, fleet *importer.Fleet) (publisher.Events, error) {
	cells := flags.Cells(ctx, conn, prefix).Cells
	if len(cells) == 0 {
		return client.New(conn, client.WithPrefix(prefix)), nil
	}
	ofZone, zoneOf := map[string]*client.Client{}, map[string]string{}
	for _, cell := range cells {
		for _, zone := range cell.Zones {
			ofZone[zone] = client.New(conn, client.WithPrefix(messages.Prefix(cell.Name)))
		}
	}
	for _, aggregate := range fleet.Aggregates {
		for _, host := range aggregate.Hosts {
			zoneOf[host] = cmp.Or(zoneOf[host], strings.TrimSpace(aggregate.Metadata["availability_zone"]))
		}
	}
	hosts := append([]string{}, fleet.Up...)
	for _, report := range fleet.Reports {
		hosts = append(hosts, report.Host)
	}
	clients := byCell{}
	for _, host := range hosts {
		zone := cmp.Or(zoneOf[host], plugin.Settings{}.DefaultZone())
		clients[host] = ofZone[zone]
		if clients[host] == nil {
			return nil, fmt.Errorf("nothing was published: %s is a router, and none of its cells holds the zone %q of the host %s; "+
				"import the zones too, or name one cell with --subject-prefix", prefix, zone, host)
		}
	}
	return clients, nil
}
