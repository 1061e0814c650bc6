package export

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
)

// Fleet is what a set of exports says, as the messages that tell it to a
// scheduler. Each is valid, and each list is in order of name.
type Fleet struct {
	Reports    []messages.NodeReport
	Services   []messages.UpdateService
	Aggregates []messages.Aggregate
	// Up lists the hosts to send heartbeats for.
	Up []string

	// Notes say what was guessed, left out or inconsistent.
	Notes []string
	Gaps  []Gap
}

// reading gathers the files' rows, which can be joined only when all are in.
type reading struct {
	options      Options
	foundColumns []bool
	notes        notes

	nodes      []*node
	services   map[string]facts
	aggregates map[string]*messages.Aggregate
	servers    []server
	providers  []*provider
	answers    []answer
}

// Read joins exports, given in any order. An argument NAME=FILE says which
// resource provider a Placement answer describes.
func Read(args []string, options Options) (*Fleet, error) {
	in := newReading(options)
	for _, arg := range args {
		owner, path := cutOwner(arg)
		sheets, err := readFile(path, options.headers())
		if err == nil {
			err = in.addFile(owner, path, sheets)
		}
		if err != nil {
			return nil, err
		}
	}
	return in.join()
}

func newReading(options Options) *reading {
	return &reading{
		options: options, foundColumns: make([]bool, len(options.columns)),
		services: map[string]facts{}, aggregates: map[string]*messages.Aggregate{},
	}
}

func cutOwner(arg string) (owner, path string) {
	if _, err := os.Stat(arg); err != nil && strings.Contains(arg, "=") {
		owner, path, _ = strings.Cut(arg, "=")
		return owner, path
	}
	return "", arg
}

// unusable says why some exports add nothing to a fleet.
var unusable = map[kind]string{
	kindFlavors:     "flavors are no part of a fleet (give them to: schedule --flavor NAME --flavors FILE)",
	kindGroups:      "server groups are no part of a fleet (a request names its group and the members)",
	kindCandidates:  "allocation candidates answer one query and name no host (export each provider's inventories and usages)",
	kindMemberships: "Placement's aggregates have no names or metadata (export Nova's)",
}

func (in *reading) addFile(owner, path string, sheets []sheet) error {
	if len(sheets) == 0 {
		in.notes.add("no rows", path)
	}
	for i, s := range sheets {
		if s.paged && (i+1 == len(sheets) || sheets[i+1].kind != s.kind) {
			in.notes.add("one page of several (unless you gave the others too, follow its next link)", path)
		}
		switch s.kind {
		case kindFlavors, kindGroups, kindCandidates, kindMemberships:
			in.notes.add("not used, since "+unusable[s.kind], path)
		case kindInventories, kindUsages, kindTraits, kindAllocations:
			in.answers = append(in.answers, answer{s, owner, path})
		default:
			for _, r := range s.rows {
				if in.addRow(s.kind, path, r); r.err != nil {
					return r.err
				}
			}
		}
	}
	return nil
}

func (in *reading) addRow(k kind, path string, r *row) {
	switch k {
	case kindServices:
		in.addService(r)
	case kindAggregates:
		in.addAggregate(r)
	case kindServers:
		in.addServer(path, r)
	case kindProviders:
		in.addProvider(r)
	default:
		in.addNode(path, r)
	}
}

func (in *reading) join() (*Fleet, error) {
	if at := slices.Index(in.foundColumns, false); at >= 0 {
		return nil, fmt.Errorf("no file of hosts has the column %q that --column names", in.options.columns[at].header)
	}
	if err := in.readAnswers(); err != nil {
		return nil, err
	}
	in.addProviderNodes()
	in.completeNames()
	if err := in.mergeNodes(); err != nil {
		return nil, err
	}
	in.applyPlacement()
	in.applyServers()
	if err := in.completeNodes(); err != nil {
		return nil, err
	}
	fleet := &Fleet{Gaps: in.gaps()}
	for _, n := range in.nodes {
		report, err := n.report()
		if err != nil {
			return nil, fmt.Errorf("%s: %s", n.place, cause(err))
		}
		fleet.Reports = append(fleet.Reports, *report)
		in.checkReport(report)
	}
	if err := errors.Join(in.joinServices(fleet), in.joinAggregates(fleet)); err != nil {
		return nil, err
	}
	fleet.Notes = in.notes.lines()
	if len(fleet.Reports)+len(fleet.Services)+len(fleet.Aggregates) == 0 {
		return nil, errors.New(strings.Join(append([]string{"found no hosts, services or aggregates"}, fleet.Notes...), "\n  "))
	}
	return fleet, nil
}

// check holds a message to a worker's rules.
func check[T any](message T) error {
	payload, err := messages.JSON.Marshal(message)
	if err != nil {
		return err
	}
	return messages.Unmarshal(payload, new(T))
}

// cause leaves out the protocol's error code, since no request was made.
func cause(err error) string {
	if invalid, ok := errors.AsType[*messages.Error](err); ok {
		return invalid.Message
	}
	return err.Error()
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func sortedSet(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
