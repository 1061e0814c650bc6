package main

import (
	"context"
	"io"
	"net/http"
	"sync"
	"time"
)

// console compares placements with and without two open tabs on the worker's own console. The runs take turns.
// At this rate that console stops following the journal, so what is measured is its subscription and its pages.
func (b *bench) console() {
	var closed, open, closedMicros, openMicros []float64
	for range b.rounds {
		without, with := b.loadWithTabs(), b.loadWithTabs("/", "/decisions")
		closed, closedMicros = append(closed, without.Placements.PerSecond), append(closedMicros, without.busiestMicros)
		open, openMicros = append(open, with.Placements.PerSecond), append(openMicros, with.busiestMicros)
	}
	b.row(text("what an open console costs placements over NATS: %d hosts, two tabs; it stops following at this rate", b.natsHosts), 100*(1-median(open)/median(closed)), atMost(10, "%.1f%%"),
		text("%.0f against %.0f a second; %.0f against %.0f µs of CPU each", median(open), median(closed), median(openMicros), median(closedMicros)))
}

func (b *bench) loadWithTabs(paths ...string) loadRun {
	workers := b.deploy("plain", 1)
	defer kill(workers...)
	ctx, closeTabs := context.WithCancel(b.Context())
	var tabs sync.WaitGroup
	defer tabs.Wait()
	defer closeTabs()
	for _, path := range paths {
		if status, page := workers[0].Get(path); status != http.StatusOK && status != http.StatusServiceUnavailable {
			b.Fatalf("%s: %d %.200s", path, status, page)
		}
		tabs.Go(func() { refreshTab(ctx, workers[0].HTTP+path) })
	}
	return b.load(workers, b.natsHosts, "--duration", (b.loadTime / 2).String(), "--echo=false")
}

// refreshTab asks as the console's script does.
func refreshTab(ctx context.Context, url string) {
	for ctx.Err() == nil {
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, url, nil) // the URL is the harness's own
		request.Header.Set("Console-Refresh", "1")
		if reply, err := http.DefaultClient.Do(request); err == nil {
			_, _ = io.Copy(io.Discard, reply.Body)
			_ = reply.Body.Close()
		}
		select {
		case <-ctx.Done():
		case <-time.After(2 * time.Second):
		}
	}
}
