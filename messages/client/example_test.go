package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
)

func ExampleClient_Schedule() {
	conn, stop := deployment() // in a program: nats.Connect(url, nats.MaxReconnects(-1))
	defer stop()
	ctx, scheduler := context.Background(), client.New(conn)

	reply, err := scheduler.Schedule(ctx, messages.Request{
		InstanceUUIDs: []string{"db-1", "db-2"},
		Flavor:        messages.Flavor{VCPUs: 2, MemoryMB: 4096},
		InstanceGroup: &messages.InstanceGroup{UUID: "db", Policy: messages.AntiAffinity},
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, selection := range reply.Selections {
		fmt.Println(selection.InstanceUUID, "goes to", selection.Host)
	}

	// Say db-2 fails to build. The request id makes the release safe to retry.
	released, err := scheduler.Release(ctx, messages.Release{InstanceUUIDs: []string{"db-2"}, RequestID: reply.RequestID})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("released", released)
	// Output:
	// db-1 goes to a
	// db-2 goes to b
	// released [db-2]
}

func ExampleClient_Schedule_refusal() {
	conn, stop := deployment()
	defer stop()

	_, err := client.New(conn).Schedule(context.Background(), messages.Request{
		Flavor: messages.Flavor{VCPUs: 2, MemoryMB: 1 << 20},
	})
	var refusal *messages.Error
	if errors.Is(err, client.ErrNoValidHost) && errors.As(err, &refusal) {
		last := refusal.Filters[len(refusal.Filters)-1]
		fmt.Println(last.Name, "rejected the last", last.Start, "hosts")
	}
	// Output: RamFilter rejected the last 2 hosts
}

// A node reports on every change and once a minute, and heartbeats every 10 seconds.
func ExampleClient_Report() {
	conn, stop := deployment()
	defer stop()
	ctx, scheduler := context.Background(), client.New(conn)

	report := messages.NodeReport{
		Host: "c", VCPUs: 16, MemoryMB: 65536,
		VCPUsUsed: 2, MemoryMBUsed: 4096, Instances: []string{"vm-1"},
	}
	if err := errors.Join(scheduler.Report(ctx, report), scheduler.Heartbeat(ctx, report.Host)); err != nil {
		log.Fatal(err)
	}
	for row, err := range scheduler.Hosts(ctx, messages.Query{}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(row.Host, row.Up, row.MemoryMB-row.MemoryMBUsed)
	}
	// Output:
	// a true 16384
	// b true 16384
	// c true 61440
}
