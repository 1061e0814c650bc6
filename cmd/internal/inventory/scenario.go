package inventory

import (
	"bufio"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"strings"
	"time"

	"github.com/novasched/novasched/cmd/internal/cli"
	"github.com/novasched/novasched/cmd/internal/inventory/nova"
	"github.com/novasched/novasched/messages"
)

// WriteScenario gives every line the same time, so that a request added without one finds the hosts up.
func WriteScenario(out io.Writer, fleet *nova.Fleet, prefix messages.Prefix) (err error) {
	buffer := bufio.NewWriter(out)
	now := time.Now().UTC().Truncate(time.Second)
	write := func(subject string, data any) {
		if err == nil {
			err = cli.WriteJSON(buffer, struct {
				Time    time.Time `json:"time"`
				Subject string    `json:"subject"`
				Data    any       `json:"data"`
			}{now, subject, data})
		}
	}
	for _, aggregate := range fleet.Aggregates {
		write(prefix.RPC(messages.MethodUpdateAggregates), messages.UpdateAggregates{Aggregates: []messages.Aggregate{aggregate}})
	}
	for _, service := range fleet.Services {
		write(prefix.RPC(messages.MethodUpdateService), service)
	}
	for _, report := range fleet.Reports {
		write(prefix.Report(report.Host), report)
	}
	for _, host := range fleet.Up {
		write(prefix.Heartbeat(host), messages.Heartbeat{Host: host})
	}
	if err != nil {
		return err
	}
	return buffer.Flush()
}

// SaveScenario writes a scenario to a file, gzipped if the name ends in .gz.
func SaveScenario(path string, fleet *nova.Fleet, prefix messages.Prefix) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	if !strings.HasSuffix(path, ".gz") {
		return errors.Join(WriteScenario(file, fleet, prefix), file.Close())
	}
	zipped := gzip.NewWriter(file)
	return errors.Join(WriteScenario(zipped, fleet, prefix), zipped.Close(), file.Close())
}
