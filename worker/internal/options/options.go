// Package options declares the settings that belong to no plug-in, and lists all settings.
package options

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/novasched/novasched/filters"
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/weighers"
)

// The values that stand for every registered plug-in.
const (
	AllFilters  = "all_filters"
	AllWeighers = "all_weighers"
)

// UsualReplicas is how many servers store each stream, if the cluster has that many and Replicas names no number.
const UsualReplicas = 3

// The options that a decision depends on. Once loaded, the lists of plug-ins hold short names.
var (
	AvailableFilters = plugin.Option{
		Section: "filter_scheduler", Name: "available_filters", Kind: plugin.Multi, Default: AllFilters,
		Help: "The filters that enabled_filters and requests may name.",
	}
	EnabledFilters = plugin.Option{
		Section: "filter_scheduler", Name: "enabled_filters", Kind: plugin.List,
		Default: "ComputeFilter,ComputeCapabilitiesFilter,ImagePropertiesFilter,ServerGroupAntiAffinityFilter,ServerGroupAffinityFilter",
		Help:    "The filters to run, in order. The capacity, trait and zone filters always run.",
	}
	WeightClasses = plugin.Option{
		Section: "filter_scheduler", Name: "weight_classes", Kind: plugin.List, Default: AllWeighers,
		Help: "The weighers to sum, in order.",
	}
	HostSubsetSize = plugin.Option{
		Section: "filter_scheduler", Name: "host_subset_size", Kind: plugin.Int, Default: "1",
		Help: "Choose at random among this many of the best hosts. Less than 1 counts as 1.",
	}
	ShuffleBest = plugin.Option{
		Section: "filter_scheduler", Name: "shuffle_best_same_weighed_hosts", Kind: plugin.Bool, Default: "false",
		Help: "Shuffle the hosts that tie for best.",
	}
	MaxAttempts = plugin.Option{
		Section: "scheduler", Name: "max_attempts", Kind: plugin.Int, Default: "3", Check: plugin.Between(1, math.MaxInt32),
		Help: "One more than the number of alternates in a selection.",
	}
	ClaimTTL   = count("claim_ttl", "600", 0, "Seconds after which a pending claim ends. 0: never.")
	NodeExpiry = count("node_expiry", "86400", 0, "Seconds without a report after which a node that holds no claim is removed. 0: never.")
)

// InitialRatios has, by the key of each allocation ratio, the option that stands in for it when it is not set.
// Loading puts its value there, so nothing else reads these.
var InitialRatios = map[string]plugin.Option{
	"DEFAULT.cpu_allocation_ratio":  initialRatio("cpu", "4.0"),
	"DEFAULT.ram_allocation_ratio":  initialRatio("ram", "1.0"),
	"DEFAULT.disk_allocation_ratio": initialRatio("disk", "1.0"),
}

func initialRatio(class, value string) plugin.Option {
	return plugin.Option{
		Section: "DEFAULT", Name: "initial_" + class + "_allocation_ratio", Kind: plugin.Float, Default: value, Check: plugin.Between(0, messages.MaxRatio),
		Help: "Counts as " + class + "_allocation_ratio, if that is not set or is 0.",
	}
}

// The options of a running worker.
var (
	SubjectPrefix = plugin.Option{
		Section: "novasched", Name: "subject_prefix", Default: string(messages.DefaultPrefix), Check: checkPrefix,
		Help: "Begins every subject, and names the stream and the bucket.",
	}
	Replicas = plugin.Option{
		Section: "novasched", Name: "replicas", Kind: plugin.Int, Default: "0", Check: plugin.Between(0, 5),
		Help: "How many NATS servers store the journal and the snapshots. 0: as many as the cluster has, up to 3.",
	}
	JetStreamDomain = plugin.Option{
		Section: "novasched", Name: "jetstream_domain", Check: checkDomain,
		Help: "The JetStream domain that holds the journal. Empty: that of the server which the worker reaches.",
	}
	SingleDecider = plugin.Option{
		Section: "novasched", Name: "single_decider", Kind: plugin.Bool, Default: "true",
		Help: "Workers pass their requests for claims to one of them. With false, this worker decides its own and takes no others.",
	}
	QueueLength      = count("queue_length", "4096", 1024, "The most RPCs that a worker holds. More get Unavailable.")
	SnapshotInterval = count("snapshot_interval", "600", 1, "Seconds between snapshots, while the journal grows.")
	SnapshotRecords  = count("snapshot_records", "100000", 1, "Take a snapshot sooner, after this many reports, decisions and changes. A heartbeat counts a tenth.")
	ReplayWindow     = count("replay_window", "86400", 0, "Seconds of journal to keep for replay, as far as journal_max_mb allows.")
	JournalMaxMB     = count("journal_max_mb", "1024", 1, "Above this size the journal is purged into the replay window, but never past the last two snapshots.")
)

func count(name, value string, least float64, help string) plugin.Option {
	return plugin.Option{Section: "novasched", Name: name, Kind: plugin.Int, Default: value, Check: plugin.Between(least, math.MaxInt32), Help: help}
}

var prefixPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]*(\.[A-Za-z0-9_-]+)*$`)

func checkPrefix(value string) error {
	if len(value) > 64 || !prefixPattern.MatchString(value) {
		return fmt.Errorf("must be at most 64 letters, digits, _ and -, in parts joined by dots, not %q", value)
	}
	return nil
}

// checkDomain keeps the domain to one token of a subject.
func checkDomain(value string) error {
	if value != "" && (messages.CheckHost(value) != nil || strings.Contains(value, ".")) {
		return fmt.Errorf("must be a name without spaces, dots, * or >, not %q", value)
	}
	return nil
}

// Deciding lists, once each, the options that decisions depend on.
func Deciding() []plugin.Option {
	all := append(plugin.CommonOptions(),
		AvailableFilters, EnabledFilters, WeightClasses, HostSubsetSize, ShuffleBest, MaxAttempts, ClaimTTL, NodeExpiry)
	for _, key := range slices.Sorted(maps.Keys(InitialRatios)) {
		all = append(all, InitialRatios[key])
	}
	for _, f := range filters.All() {
		all = append(all, f.Options...)
	}
	for _, w := range weighers.All() {
		all = append(append(all, w.Multiplier), w.Options...)
	}
	seen := map[string]bool{}
	var distinct []plugin.Option
	for _, o := range all {
		if o.Name != "" && !seen[o.Key()] {
			seen[o.Key()], distinct = true, append(distinct, o)
		}
	}
	return distinct
}

// All lists every option once.
func All() []plugin.Option { return append(Deciding(), Fixed()...) }

// Fixed lists the options that a worker reads only when it starts. No decision depends on them.
func Fixed() []plugin.Option {
	return []plugin.Option{
		SubjectPrefix, Replicas, JetStreamDomain, SingleDecider, QueueLength, SnapshotInterval, SnapshotRecords, ReplayWindow, JournalMaxMB,
	}
}

// Recorded reads the settings that a worker journalled.
//
// A worker records every deciding option, so one that has no nova_release is of the program's first
// release. That translated none of the features that this option governs, which is what following
// Nova 19 does, and its decisions must replay as they were made. No options at all stand for today's defaults.
func Recorded(text string) (plugin.Settings, error) {
	const release = "novasched.nova_release"
	settings := plugin.Settings{}
	err := json.Unmarshal([]byte(text), &settings)
	if _, named := settings[release]; !named && len(settings) > 0 {
		settings[release] = []string{"19"}
	}
	return settings, err
}
