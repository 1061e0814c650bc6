package importer

import (
	"bufio"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"os"
	"strings"
	"time"

	"github.com/novasched/novasched/messages"
)

// WriteScenario gives every line the same time, so that a request added without one finds the hosts up.
func WriteScenario(out io.Writer, fleet *Fleet, prefix messages.Prefix) (err error) {
	buffer := bufio.NewWriter(out)
	now := time.Now().UTC().Truncate(time.Second)
	write := func(subject string, data any) {
		if err == nil {
			err = json.NewEncoder(buffer).Encode(struct {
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
	for instances := range batches(fleet.Instances) {
		write(prefix.RPC(messages.MethodDescribeInstances), messages.DescribeInstances{Instances: instances})
	}
	if err != nil {
		return err
	}
	return buffer.Flush()
}

// batches splits descriptions into lists that each fit one message with ease.
func batches(instances []messages.InstanceDescription) iter.Seq[[]messages.InstanceDescription] {
	return func(yield func([]messages.InstanceDescription) bool) {
		first, size := 0, 0
		for i := range instances {
			payload, _ := messages.JSON.Marshal(&instances[i]) // writing reports the error
			size += len(payload)
			if size > messages.MaxRequestBytes/2 && i > first {
				if !yield(instances[first:i]) {
					return
				}
				first, size = i, len(payload)
			}
		}
		if first < len(instances) {
			yield(instances[first:])
		}
	}
}

// SaveScenario writes a scenario to a file, gzipped if the name ends in .gz.
func SaveScenario(path string, fleet *Fleet, prefix messages.Prefix) error {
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
