package config

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/internal/expression"
)

const defaultSection = "DEFAULT"

// moved gives today's key of each option that Nova once had in [DEFAULT].
var moved = map[string]string{
	"scheduler_default_filters":   "filter_scheduler.enabled_filters",
	"scheduler_available_filters": "filter_scheduler.available_filters",
	"scheduler_weight_classes":    "filter_scheduler.weight_classes",
	"scheduler_host_subset_size":  "filter_scheduler.host_subset_size",
	"scheduler_max_attempts":      "scheduler.max_attempts",
	"pci_alias":                   "pci.alias",

	"ram_weight_multiplier":                          "filter_scheduler.ram_weight_multiplier",
	"disk_weight_multiplier":                         "filter_scheduler.disk_weight_multiplier",
	"io_ops_weight_multiplier":                       "filter_scheduler.io_ops_weight_multiplier",
	"soft_affinity_weight_multiplier":                "filter_scheduler.soft_affinity_weight_multiplier",
	"soft_anti_affinity_weight_multiplier":           "filter_scheduler.soft_anti_affinity_weight_multiplier",
	"max_io_ops_per_host":                            "filter_scheduler.max_io_ops_per_host",
	"max_instances_per_host":                         "filter_scheduler.max_instances_per_host",
	"isolated_hosts":                                 "filter_scheduler.isolated_hosts",
	"isolated_images":                                "filter_scheduler.isolated_images",
	"restrict_isolated_hosts_to_isolated_images":     "filter_scheduler.restrict_isolated_hosts_to_isolated_images",
	"aggregate_image_properties_isolation_namespace": "filter_scheduler.aggregate_image_properties_isolation_namespace",
	"aggregate_image_properties_isolation_separator": "filter_scheduler.aggregate_image_properties_isolation_separator",
}

// needless lists, by section, the options of Nova's scheduler that concern only
// its own processes and databases, or ask for what is always done here.
var needless = map[string][]string{
	defaultSection: {
		"scheduler_driver", "scheduler_driver_task_period", "scheduler_host_manager", "scheduler_instance_sync_interval",
		"scheduler_json_config_location", "scheduler_manager", "scheduler_topic", "scheduler_tracks_instance_changes",
	},
	"scheduler": {
		"discover_hosts_in_cells_interval", "driver", "host_manager", "max_placement_results", "periodic_task_interval",
		"query_placement_for_availability_zone", "workers",
	},
	"filter_scheduler": {"pci_in_placement", "track_instance_changes"},
}

// ownSections hold only the scheduler's options. The others are shared with the rest of Nova.
var ownSections = []string{"filter_scheduler", "metrics", "novasched", "scheduler"}

var (
	plainName = regexp.MustCompile(`^[\w.-]{1,255}$`)
	separator = strings.NewReplacer("__", "_", ".", "_", "-", "_", ":", "_")
)

func byKey(key string, among []plugin.Option) (plugin.Option, bool) {
	if i := slices.IndexFunc(among, func(o plugin.Option) bool { return o.Key() == key }); i >= 0 {
		return among[i], true
	}
	return plugin.Option{}, false
}

// byName finds an option by today's name or an old one.
func byName(section, name string, among []plugin.Option) (plugin.Option, bool) {
	if key, old := moved[name]; old && section == defaultSection {
		return byKey(key, among)
	}
	return byKey(section+"."+name, among)
}

// byLooseName finds the option of a variable or a flag, where letter case and
// separators do not count, and a name that only one section has needs no section.
func byLooseName(name string, among []plugin.Option) (plugin.Option, bool) {
	loose := func(name string) string { return separator.Replace(strings.ToLower(name)) }
	name = loose(name)
	var bare []plugin.Option
	for _, o := range among {
		switch name {
		case loose(o.Key()):
			return o, true
		case loose(o.Name):
			bare = append(bare, o)
		}
	}
	if len(bare) == 1 {
		return bare[0], true
	}
	return byKey(moved[strings.TrimPrefix(name, "default_")], among)
}

// nearestKey returns the key of the option that a name, with its section or without, is most like.
func nearestKey(name string, among []plugin.Option) string {
	name = separator.Replace(strings.ToLower(name[:min(len(name), messages.MaxNameBytes)]))
	distance := func(o plugin.Option) int {
		return min(levenshtein.ComputeDistance(name, o.Name), levenshtein.ComputeDistance(name, separator.Replace(strings.ToLower(o.Key()))))
	}
	return slices.MinFunc(among, func(a, b plugin.Option) int { return distance(a) - distance(b) }).Key()
}

// mistyped returns the option, or the old name of one, that a name misses by a slip.
func mistyped(name string, among []plugin.Option) (string, bool) {
	var names []string
	for _, o := range among {
		names = append(names, o.Name)
	}
	for old := range moved {
		names = append(names, old)
	}
	slices.Sort(names)
	name = separator.Replace(strings.ToLower(name))
	distance := func(known string) int { return levenshtein.ComputeDistance(name, known) }
	best := slices.MinFunc(names, func(a, b string) int { return distance(a) - distance(b) })
	return best, distance(best) <= min(2, len(best)/4)
}

// ignore warns of an assignment that sets no option, if it seems meant for the scheduler.
func (l *loader) ignore(a assignment) {
	l.warnOfSwallowed(a)
	if s, defines := expression.ParseSection(a.Section); defines {
		l.ignoreIn(s, a)
		return
	}
	own := slices.Contains(ownSections, a.Section)
	right, misplaced := l.rightPlace(a, own)
	switch {
	case slices.Contains(needless[a.Section], a.Name):
	case a.Section == "cells": // Nova's first cells had a scheduler of their own, with the same names
	case a.Section == "scheduler" && a.Name == "query_placement_for_routed_network_aggregates":
		if l.isOn(a) {
			l.warn(a.At, "%s counts only for Nova's calls, in openstack serve: a worker does not know networks, so other callers must ask for the segment's availability zone or trait", a.Name)
		}
	case a.Name == "expression":
		l.warn(a.At, "expression is ignored in [%s]: it belongs in [filter:NAME] or [weigher:NAME]", a.Section)
	case misplaced:
		l.warn(a.At, "%s is ignored in [%s]: it belongs in %s", a.Name, a.Section, right)
	case !plainName.MatchString(a.Name):
		if own {
			l.warn(a.At, "this line of [%s] names no option, and is ignored", a.Section)
		}
	case own || a.Section == defaultSection || a.Section == "pci" || a.Section == "compute":
		l.warnOfUnknown(a, own)
	}
}

// rightPlace says where an option's name belongs. A name of one word, such as
// "required", may mean something else in the sections of others.
func (l *loader) rightPlace(a assignment, own bool) (string, bool) {
	if !own && !strings.EqualFold(a.Section, defaultSection) && !strings.Contains(a.Name, "_") {
		return "", false
	}
	for _, o := range l.Options {
		if o.Name == a.Name {
			return "[" + o.Section + "]", true
		}
	}
	if o, old := byKey(moved[a.Name], l.Options); old {
		return "[" + defaultSection + "], or in [" + o.Section + "] as " + o.Name, true
	}
	return "", false
}

func (l *loader) warnOfUnknown(a assignment, own bool) {
	meant, slip := mistyped(a.Name, l.Options)
	suggestion := ""
	if slip {
		suggestion = "; did you mean " + meant + "?"
	}
	if own || slip || strings.HasPrefix(a.Name, "scheduler_") || strings.HasSuffix(a.Name, "_weight_multiplier") {
		l.warn(a.At, "%s in [%s] is unknown, and is ignored%s", a.Name, a.Section, suggestion)
	}
}

// warnOfSwallowed finds our options among the indented lines of an ignored value.
func (l *loader) warnOfSwallowed(a assignment) {
	lines, _ := a.Value.([]text)
	for _, line := range lines[min(1, len(lines)):] {
		name, _, _ := splitAssignment(line.Text)
		if _, known := byName(a.Section, name, l.Options); known {
			l.warn(line.At, "%s is ignored: it is indented, so it continues the value of line %d", name, a.At.Line)
		}
	}
}

// isOn says whether an option that is not ours is set to anything but false.
func (l *loader) isOn(a assignment) bool {
	o := plugin.Option{Section: a.Section, Name: a.Name, Kind: plugin.Bool}
	texts := l.texts(o, a)
	if len(texts) == 0 {
		return false
	}
	value := cmp.Or(texts[0].Text, "0")
	set := plugin.Settings{o.Key(): {value}}
	return o.Validate(value) != nil || set.Bool(o)
}
