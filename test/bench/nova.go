package main

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/test/harness"
)

// python is the one that Debian installs python3-nova for.
const python = "/usr/bin/python3"

//go:embed nova_peer.py
var novaPeer string

// nova returns Nova's median microseconds for a decision. It fails unless Nova and novasched choose the same hosts.
func (b *bench) nova(workload string, hosts int) float64 {
	return once(b, fmt.Sprint("nova ", workload, hosts), func() float64 {
		decisions := b.novaDecisions
		if strings.HasPrefix(workload, "mixed") {
			decisions *= 3 // its requests differ in cost
		} else if strings.Contains(workload, "pinned") {
			decisions = min(decisions, 3) // each takes ten times as long
		}
		file, config := b.scenario(workload, hosts, decisions)
		answer, _ := b.execute(python, harness.WriteFile(b, "nova_peer.py", novaPeer), file, config)
		var peer struct {
			Hosts  []string
			Median float64 `json:"median_seconds"`
		}
		b.check(json.Unmarshal(answer, &peer))
		if ours, _ := b.replayFile(file, config); !slices.Equal(ours, peer.Hosts) {
			b.Fatalf("%s: Nova chose %v, but novasched %v", workload, peer.Hosts, ours)
		}
		return peer.Median * 1e6
	})
}

// replayFile returns the hosts that replay chose, and its CPU time in microseconds.
func (b *bench) replayFile(file, config string) (hosts []string, micros float64) {
	replies, took := b.execute(harness.Binary(b), "replay", file, "--config", config, "--format", "json")
	for line := range bytes.Lines(replies) {
		var reply messages.Reply
		b.check(json.Unmarshal(line, &reply))
		for _, selection := range reply.Selections {
			hosts = append(hosts, selection.Host)
		}
	}
	return hosts, float64(took.Microseconds())
}

func (b *bench) againstNova(what, workload string, micros, times float64) {
	nova := b.nova(workload, b.hosts)
	b.row(text("%s, %s, %d hosts", what, workload, b.hosts), nova/micros, atLeast(times, "%.0f × Nova"),
		text("%.1f µs against %.0f ms", micros, nova/1000))
}

func (b *bench) replay() {
	measure := func(workload string, times float64) {
		placed, micros := b.replayFile(b.scenario(workload, b.hosts, b.replayed))
		b.mostlyPlaced(len(placed), b.replayed)
		b.againstNova(text("replay's CPU time for each of %d requests", b.replayed), workload, micros/float64(b.replayed), times)
	}
	measure("plain", 20_000)
	measure("mixed", 9000)
}

func (b *bench) mostlyPlaced(placed, asked int) {
	if placed*100 < asked*99 {
		b.Fatalf("%d of %d requests were placed, so this does not measure placing", placed, asked)
	}
}
