package apply

import (
	"cmp"
	"context"
	"maps"
	"os"
	"strings"
	"time"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/config"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/openstack"
	"github.com/novasched/novasched/worker/openstack/keystone"
	"github.com/novasched/novasched/worker/openstack/novaconf"
	"github.com/novasched/novasched/worker/publisher"
	"github.com/novasched/novasched/worker/runner/nova"
)

// OpenCloud opens the named cloud of clouds.yaml or, for "", that of the OS_* variables. If the files of
// configuration name Nova's database, the fleet is read from there, since only that shows NUMA cells, devices and hints.
func OpenCloud(name string, files []string, options fleet.Options) (*Site, error) {
	session, err := keystone.FromEnvironment(name)
	if err != nil {
		return nil, config.Mistakef("--via openstack needs --os-cloud NAME, or the OS_* variables of an administrator's openrc file: %w", err)
	}
	source := openstack.Source{OSCloud: name}
	if conf, err := config.ReadNova(files, os.Environ()); err == nil && novaconf.Section(conf, "api_database")("connection") != "" {
		source.ConfigFiles = files
	}
	cloud, err := openstack.Open(source)
	if err != nil {
		return nil, err
	}
	api, noted := nova.New(session), false
	return &Site{
		Read: func(ctx context.Context) (*fleet.Fleet, error) {
			reading, err := cloud.Fleet(ctx)
			if err != nil {
				return nil, err
			}
			if !noted && options.Warn != nil {
				noted = true
				for _, note := range reading.Notes {
					options.Warn(note)
				}
			}
			return fleetOf(&reading.Fleet, options)
		},
		Close: cloud.Close,
		name:  strings.TrimSpace(cmp.Or(name, os.Getenv("OS_CLOUD"), os.Getenv("OS_AUTH_URL")) + " " + os.Getenv("OS_REGION_NAME")),
		site:  api, driver: api,
	}, nil
}

// fleetOf folds a reading of a cloud into a fleet.
func fleetOf(reading *publisher.Fleet, options fleet.Options) (*fleet.Fleet, error) {
	settings := plugin.Settings{}
	maps.Copy(settings, options.Settings)
	settings.AssumeRelease(plugin.Release(reading.NovaRelease))
	options.Settings = settings
	f, err := fleet.New(state.NewInFormat(state.NewestFormat), options)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	apply := func(op state.Op) { f.Apply(fleet.Position{Seq: f.Next().Seq, Time: now}, op) }
	apply(&messages.UpdateAggregates{Aggregates: reading.Aggregates})
	for i := range reading.Services {
		apply(&reading.Services[i])
	}
	for _, report := range reading.Reports {
		// Decoding a report fills in its defaults.
		payload, err := messages.MessagePack.Marshal(&report)
		if err != nil {
			return nil, err
		}
		apply(state.NewDecoder(state.NewestFormat).Report(report.Host, payload))
	}
	for _, host := range reading.Up {
		apply(&messages.Heartbeat{Host: host})
	}
	apply(&messages.DescribeInstances{Instances: reading.Instances})
	return f, nil
}
