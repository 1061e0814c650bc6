package importer

import (
	"errors"
	"io"
	"iter"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/recording"
)

// WriteScenario writes the messages that would publish a fleet, all at the present time.
func WriteScenario(out io.Writer, fleet *Fleet, prefix messages.Prefix) error {
	scenario := recording.NewScenario(out, prefix, time.Now().UTC().Truncate(time.Second))
	for _, aggregate := range fleet.Aggregates {
		scenario.Add(&messages.UpdateAggregates{Aggregates: []messages.Aggregate{aggregate}})
	}
	for i := range fleet.Services {
		scenario.Add(&fleet.Services[i])
	}
	for i := range fleet.Reports {
		scenario.Add(&fleet.Reports[i])
	}
	for _, host := range fleet.Up {
		scenario.Add(&messages.Heartbeat{Host: host})
	}
	for instances := range batches(fleet.Instances) {
		scenario.Add(&messages.DescribeInstances{Instances: instances})
	}
	return scenario.Flush()
}

// batches splits descriptions into lists that each fit one message with ease.
func batches(instances []messages.InstanceDescription) iter.Seq[[]messages.InstanceDescription] {
	return func(yield func([]messages.InstanceDescription) bool) {
		first := 0
		size := 0
		for i := range instances {
			payload, _ := messages.JSON.Marshal(&instances[i]) // writing reports the error
			size += len(payload)
			if size > messages.MaxRequestBytes/2 && i > first {
				if !yield(instances[first:i]) {
					return
				}
				first = i
				size = len(payload)
			}
		}
		if first < len(instances) {
			yield(instances[first:])
		}
	}
}

// SaveScenario writes a scenario to a file, gzipped if the name ends in .gz.
func SaveScenario(path string, fleet *Fleet, prefix messages.Prefix) error {
	file := recording.Create(path, 0o666)
	err := WriteScenario(file, fleet, prefix)
	return errors.Join(err, file.Close())
}
