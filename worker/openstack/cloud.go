// Package openstack works with a real cloud. A Cloud is read once or mirrored into a
// deployment, and a StandIn answers Nova's calls or compares Nova's answers with ours.
//
// Below it, novaconf, oslo, keystone, placement, neutron, objects and database each speak to one part
// of OpenStack. Package mirror makes a fleet of the databases and Placement, bridge decides
// one call, and shadow judges one of Nova's choices.
package openstack

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker/config"
	"github.com/novasched/novasched/worker/importer"
	"github.com/novasched/novasched/worker/internal/options"
	"github.com/novasched/novasched/worker/openstack/database"
	"github.com/novasched/novasched/worker/openstack/keystone"
	"github.com/novasched/novasched/worker/openstack/mirror"
	"github.com/novasched/novasched/worker/openstack/novaconf"
	"github.com/novasched/novasched/worker/openstack/placement"
)

// The default times between two readings. The HTTP APIs cost the cloud far more than the databases do.
const (
	DatabaseInterval = 2 * time.Second
	APIInterval      = time.Minute
)

// Source says how to reach a cloud.
type Source struct {
	// ConfigFiles are Nova's files and folders of configuration. With them, the cloud is read from its databases and Placement.
	ConfigFiles []string
	// Without them it is read from its APIs, as the cloud OSCloud of clouds.yaml or, if that is empty, by the OS_* variables.
	OSCloud string
	// DatabaseVersions are revisions of Nova's schemas to accept beside the known ones.
	DatabaseVersions []string
	// Progress, unless nil, is told what share of a reading of the APIs is done.
	Progress func(share float64)
}

// Cloud is an OpenStack cloud. Only one goroutine may use it.
type Cloud struct {
	source Source
	// session is set if the cloud is read from its APIs, and the other fields if it is read from its databases.
	session   *keystone.Session
	conf      config.Nova
	databases *database.Nova
	rows      mirror.Cloud
	// hints holds the names of all the scheduler hints that something can read.
	hints sync.Map
}

// Open connects to nothing yet, so each of its errors is a mistake of the configuration.
func Open(source Source) (*Cloud, error) {
	if len(source.ConfigFiles) == 0 {
		session, err := keystone.FromEnvironment(source.OSCloud)
		if err != nil {
			return nil, config.Mistakef("give --config nova.conf, --os-cloud NAME, or the OS_* variables of an openrc file: %w", err)
		}
		return &Cloud{source: source, session: session}, nil
	}
	conf, err := config.ReadNova(source.ConfigFiles, os.Environ())
	if err != nil {
		return nil, config.Mistakef("the configuration is not valid:\n%w", err)
	}
	c := &Cloud{source: source, conf: conf}
	c.databases, err = database.Open(conf, source.DatabaseVersions)
	if err != nil {
		return nil, config.Mistakef("%w", err)
	}
	session, err := keystone.FromSection(conf, "placement")
	if err != nil {
		c.Close()
		return nil, err
	}
	c.rows = mirror.Cloud{
		Databases:       c.databases,
		Placement:       placement.New(session),
		DownTime:        c.section("DEFAULT").Seconds("service_down_time", time.Minute),
		ListsZoneFilter: strings.Contains(c.section("filter_scheduler")("enabled_filters"), "AvailabilityZoneFilter"),
		PinsOnVCPUs:     !c.section("workarounds").Bool("disable_fallback_pcpu_query"),
		KnowsHint:       c.knowsHint,
	}
	// Reading the cloud needs no valid settings of the scheduler's. They only add the hints of expressions.
	loaded, _ := config.Load(config.Sources{Files: source.ConfigFiles, Environ: os.Environ(), SkipUnknownPlugins: true})
	c.learnHints(loaded.Settings)
	return c, nil
}

// learnHints notes the hints of every filter and weigher that the settings could enable. It may run beside a reading.
func (c *Cloud) learnHints(settings plugin.Settings) {
	catalog, _ := options.NewCatalog(settings) // with a mistake in an expression, it still has all that is compiled in
	var hints []string
	for _, f := range catalog.Filters {
		hints = append(hints, f.Hints...)
	}
	for _, w := range catalog.Weighers {
		hints = append(hints, w.Hints...)
	}
	for _, hint := range hints {
		c.hints.Store(hint, true)
	}
}

func (c *Cloud) knowsHint(name string) bool {
	_, known := c.hints.Load(name)
	return known
}

// Close ends the connections.
func (c *Cloud) Close() {
	if c.databases != nil {
		c.databases.Close()
	}
}

func (c *Cloud) section(name string) novaconf.Options { return novaconf.Section(c.conf, name) }

// Fleet reads the cloud once, with its instances' descriptions.
func (c *Cloud) Fleet(ctx context.Context) (*importer.Fleet, error) {
	if c.session != nil {
		reading, err := readAPIs(ctx, c.session, c.source.Progress)
		return reading.fleet, err
	}
	fleet, err := c.rows.Fleet(ctx)
	if err != nil {
		return nil, err
	}
	return &importer.Fleet{Fleet: *fleet}, nil
}

// Flavors reads all flavors, as a list that is written as JSON in the shape of the compute API's answer.
func (c *Cloud) Flavors(ctx context.Context) (any, error) {
	if c.session != nil {
		return readFlavors(ctx, c.session)
	}
	return c.databases.Flavors(ctx)
}

// Following says how a deployment is kept equal to a cloud.
type Following struct {
	// Interval is the least time between two readings. If it is not above 0, the default holds.
	Interval time.Duration
	// Replace is as in publisher.MirrorOptions.
	Replace bool
}

// Follow keeps a deployment equal to the cloud until the context ends.
func (c *Cloud) Follow(ctx context.Context, deployment *client.Client, log *slog.Logger, how Following) error {
	if c.session != nil {
		return followAPIs(ctx, c.session, deployment, log, how)
	}
	return mirror.New(c.mirrorOptions(deployment, log, how)).Run(ctx, func() {})
}

func (c *Cloud) mirrorOptions(deployment *client.Client, log *slog.Logger, how Following) mirror.Options {
	return mirror.Options{Cloud: c.rows, Client: deployment, Log: log, Interval: cmp.Or(max(0, how.Interval), DatabaseInterval), Replace: how.Replace}
}
