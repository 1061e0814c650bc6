package importer

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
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

// EventsTo returns where the nodes of a fleet report when it is published to a router: to the cells
// of their zones. cells has the subject prefix of each zone's cell. The result is nil if it is empty.
func (f *Fleet) EventsTo(conn *nats.Conn, cells map[string]messages.Prefix) (publisher.Events, error) {
	if len(cells) == 0 {
		return nil, nil
	}
	clientOf := map[string]*client.Client{}
	for zone, prefix := range cells {
		clientOf[zone] = client.New(conn, client.WithPrefix(prefix))
	}
	zones := zonesOf(f)
	clients := byCell{}
	for _, report := range f.Reports {
		zone := cmp.Or(strings.TrimSpace(zones[report.Host]), defaultZone)
		if clientOf[zone] == nil {
			return nil, fmt.Errorf("none of its cells holds the zone %q of the host %s; "+
				"import the zones too, or name one cell with --subject-prefix", zone, report.Host)
		}
		clients[report.Host] = clientOf[zone]
	}
	return clients, nil
}
