//go:build unix

package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// copies is how many workers each cell has, and how many routers there are, so that any one can be killed.
const copies = 2

// service is a novasched process, by its name and its arguments apart from --nats and --http.
type service struct {
	name string
	args []string
}

func cellName(i int) string { return fmt.Sprint("cell", i+1) }

// services lists each cell's workers and then the routers.
func (c cluster) services() (list []service) {
	serve := func(more ...string) []string {
		return slices.Concat([]string{"serve"}, more, c.workerArgs)
	}
	route := []string{"route", "--set", "DEFAULT.default_schedule_zone=zone1"}
	for i := range c.cells {
		route = append(route, "--cell", fmt.Sprint(cellName(i), "=zone", i+1))
		for n := range copies {
			// A host that is in no aggregate is then in its cell's zone.
			args := serve("--subject-prefix", cellName(i), "--set", fmt.Sprint("DEFAULT.default_availability_zone=zone", i+1))
			list = append(list, service{fmt.Sprint(cellName(i), "-", n+1), args})
		}
	}
	for n := range copies {
		list = append(list, service{fmt.Sprint("router-", n+1), route})
	}
	return list
}

// spreadLeaders gives the cells' journals their leaders on the servers in turn. A leader
// does most of a stream's work, and NATS elects them without regard to each other.
func (c cluster) spreadLeaders(ctx context.Context) error {
	conn, err := nats.Connect(strings.Join(addresses("nats://", c.port, size), ","))
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	for i := 0; i < c.cells && err == nil; i++ {
		server := fmt.Sprint("nats-", i%size+1)
		err = moveLeader(ctx, js, "novasched-"+cellName(i), server)
		if err == nil {
			fmt.Printf("%s holds zone%d, and %s leads its journal.\n", cellName(i), i+1, server)
		}
	}
	return err
}

// moveLeader asks again until the server leads, since one that has not caught up with the stream cannot take over.
func moveLeader(ctx context.Context, js jetstream.JetStream, name, server string) error {
	for end := time.Now().Add(time.Minute); time.Now().Before(end) && ctx.Err() == nil; time.Sleep(250 * time.Millisecond) {
		stream, err := js.Stream(ctx, name)
		if err != nil {
			continue // an election is under way
		}
		if leader := stream.CachedInfo().Cluster.Leader; leader == server {
			return nil
		} else if leader != "" {
			// The next round shows whether it worked.
			_, _ = js.Conn().Request("$JS.API.STREAM.LEADER.STEPDOWN."+name, fmt.Appendf(nil, `{"placement": {"preferred": %q}}`, server), time.Second)
		}
	}
	return fmt.Errorf("%s did not become the leader of %s", server, name)
}
