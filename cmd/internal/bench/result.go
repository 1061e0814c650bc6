package bench

import (
	"fmt"
	"io"

	"github.com/novasched/novasched/cmd/internal/terminal"
)

type result struct {
	Workload   string   `json:"workload"`
	Hosts      int      `json:"hosts"`
	Instances  int      `json:"instances"`
	InFlight   int      `json:"in_flight"`
	Live       bool     `json:"live"`
	Placements *figures `json:"placements"`
	Echo       *figures `json:"echo,omitempty"`
}

func (r *result) write(out io.Writer) error {
	fmt.Fprintf(out, "Workload %s on %d hosts, with %d requests in flight.\n\n", r.Workload, r.Hosts, r.InFlight)
	t := terminal.NewTable("", "DONE", "REFUSED", "UNAVAILABLE", "SECONDS", "PER SECOND", "P50 MS", "P90 MS", "P99 MS", "P99.9 MS", "MAX MS")
	add := func(name string, f *figures) {
		row := []any{name, f.Succeeded, f.Refused, f.Unavailable, terminal.Right(fmt.Sprintf("%.1f", f.Seconds)), int(f.PerSecond)}
		for _, ms := range []float32{f.P50MS, f.P90MS, f.P99MS, f.P999MS, f.MaxMS} {
			row = append(row, terminal.Right(fmt.Sprintf("%.2f", ms)))
		}
		t.Add(row...)
	}
	add("placements", r.Placements)
	if r.Echo != nil {
		add("bare echo", r.Echo)
	}
	return t.Write(out)
}
