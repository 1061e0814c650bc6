package bench

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/recording"
	"github.com/novasched/novasched/worker/workload"
)

// CheckScenario fails for a number of requests that WriteScenario does not take.
func CheckScenario(requests int) error { return within("--requests", requests, 0, maxRequests) }

// NovaConf writes settings as a nova.conf.
func NovaConf(settings plugin.Settings) string {
	var text strings.Builder
	current := ""
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		section, name, _ := strings.Cut(key, ".")
		if section != current {
			current = section
			fmt.Fprintf(&text, "[%s]\n", section)
		}
		fmt.Fprintf(&text, "%s = %s\n", name, strings.Join(settings[key], ","))
	}
	return text.String()
}

// WriteScenario writes a workload's hosts and requests. Once there are as many
// claims as hosts, each request is followed by the release of the oldest.
func WriteScenario(ctx context.Context, out io.Writer, w workload.Workload, requests int) error {
	s := recording.NewScenario(out, messages.DefaultPrefix, time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC))
	goOn := func() bool { return s.Err() == nil && ctx.Err() == nil }
	for n := 0; n < w.Hosts && goOn(); n++ {
		s.Add(w.Report(n))
		s.Add(&messages.Heartbeat{Host: w.Host(n)})
	}
	for _, aggregate := range w.Aggregates() {
		s.Add(&messages.UpdateAggregates{Aggregates: []messages.Aggregate{aggregate}})
	}
	for n := 0; n < requests && goOn(); n++ {
		s.Add(w.Request(n))
		if n >= w.Hosts {
			s.Add(&messages.Release{InstanceUUIDs: []string{w.Instance(n - w.Hosts)}})
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return s.Flush()
}
