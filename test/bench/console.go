package main

import (
	"context"
	"io"
	"net/http"
	"sync"
	"time"
)

// console compares placements with and without two open tabs on the worker's own console. The runs take turns.
func (b *bench) console() {
	var closed, open []float64
	for range b.rounds {
		closed = append(closed, b.rateWithTabs())
		open = append(open, b.rateWithTabs("/", "/decisions"))
	}
	b.row(text("what an open console costs placements over NATS: %d hosts, two tabs", b.natsHosts), 100*(1-median(open)/median(closed)),
		atMost(10, "%.1f%%"), text("%.0f against %.0f a second", median(open), median(closed)))
}

func (b *bench) rateWithTabs(paths ...string) float64 {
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
	return b.load(workers, b.natsHosts, "--duration", (b.loadTime / 2).String(), "--echo=false").Placements.PerSecond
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
