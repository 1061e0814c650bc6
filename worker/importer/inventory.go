// Package importer maps what Nova and Placement say of a cloud, and what sheets say of hosts and VMs,
// to the scheduler's messages. Read takes files, while the OpenStack sync feeds an Inventory with the
// answers of the APIs. Below it, package sheet turns text of any format into rows.
package importer

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/importer/sheet"
)

// Inventory gathers the rows of exports, which can be joined only when all are in.
// It is not safe for concurrent use.
type Inventory struct {
	options Options
	// foundColumns holds those of the options that some row has had.
	foundColumns map[column]bool
	notes        notes
	// listings counts those that were added.
	listings int

	nodes      []*node
	services   map[string]facts
	aggregates map[string]*messages.Aggregate

	providers    []*provider
	providerByID map[string]*provider
	answers      []answer

	// servers and images are indexed by their ids, and groupOf by the members' ids.
	servers map[string]*server
	images  map[string]*messages.Image
	groupOf map[string]*messages.InstanceGroup
	flavors catalog
	// vms indexes the servers that come from sheets of VMs, and namesakes counts those that came with each id.
	vms       map[vmPlace]*server
	namesakes map[string]int
	// groupsWithoutRules names the groups whose export does not say how many members a host may have.
	groupsWithoutRules map[*messages.InstanceGroup]string
	// needServers lists the exports that are of use only to describe servers.
	needServers []string
	// texts, ownFlavors and ownImages hold one copy of each thing that servers repeat.
	texts      map[string]string
	ownFlavors map[string]*messages.Flavor
	ownImages  map[string]*messages.Image
}

// NewInventory returns an inventory that holds nothing yet.
func NewInventory(options Options) *Inventory {
	return &Inventory{
		options:            options,
		foundColumns:       map[column]bool{},
		services:           map[string]facts{},
		aggregates:         map[string]*messages.Aggregate{},
		providerByID:       map[string]*provider{},
		servers:            map[string]*server{},
		images:             map[string]*messages.Image{},
		groupOf:            map[string]*messages.InstanceGroup{},
		flavors:            catalog{byID: map[string]*messages.Flavor{}, idsByName: map[string][]string{}},
		vms:                map[vmPlace]*server{},
		namesakes:          map[string]int{},
		groupsWithoutRules: map[*messages.InstanceGroup]string{},
		texts:              map[string]string{},
		ownFlavors:         map[string]*messages.Flavor{},
		ownImages:          map[string]*messages.Image{},
	}
}

// Source says where an export comes from.
type Source struct {
	// Name is a path or a request, as messages show it.
	Name string
	// Provider is the name or UUID of the resource provider that a Placement answer describes, if it is known.
	Provider string
	// AllPages says that the caller follows the next links, so that one needs no warning.
	AllPages bool
}

// Add reads an export, such as a file or the body of an API's answer. Exports may come in any order.
// The error wraps sheet.ErrUnknown if the text is no export at all; the inventory is then still of use.
func (in *Inventory) Add(source Source, export io.Reader) error {
	reader := exportReader{name: source.Name, options: in.options, notes: &in.notes}
	reader.instance = func(k kind, r *sheet.Row) { in.addRow(k, source.Name, r) }
	if err := sheet.Read(source.Name, export, &reader); err != nil {
		return err
	}
	return in.addListings(source, reader.listings)
}

// Note adds a warning of the caller's to the fleet's.
func (in *Inventory) Note(note, subject string) { in.notes.add(note, subject) }

// unusable says why some exports add nothing to a fleet.
var unusable = map[kind]string{
	kindCandidates: "allocation candidates answer one query and name no host (export each provider's inventories and usages)",
	kindOthers:     "Proxmox's storage, networks and pools are neither hosts nor VMs",
}

func (in *Inventory) addListings(source Source, listings []listing) error {
	path := source.Name
	if len(listings) == 0 {
		in.notes.add("no rows", path)
	}
	for i, s := range listings {
		in.listings++
		if s.paged && !source.AllPages && (i+1 == len(listings) || listings[i+1].kind != s.kind) {
			in.notes.add("one page of several (unless you gave the others too, follow its next link)", path)
		}
		if s.kind == kindFlavors || s.kind == kindGroups || s.kind == kindImages {
			in.needServers = append(in.needServers, path)
		}
		if s.kind == kindHosts && slices.ContainsFunc(s.rows, hasVMState) && !in.options.deniesVMs(s.rows[0]) {
			s.kind = kindVMs
		}
		switch s.kind {
		case kindCandidates, kindOthers:
			in.notes.add("not used, since "+unusable[s.kind], path)
		case kindInventories, kindUsages, kindTraits, kindAllocations, kindMemberships:
			in.answers = append(in.answers, answer{s, source.Provider, path})
		default:
			for _, r := range s.rows {
				in.addRow(s.kind, path, r)
				if r.Err != nil {
					return r.Err
				}
			}
		}
	}
	return nil
}

func (in *Inventory) addRow(k kind, path string, r *sheet.Row) {
	switch k {
	case kindServers:
		in.addServer(r)
	case kindVMs:
		in.addVM(path, r)
	case kindServices:
		in.addService(r)
	case kindAggregates:
		in.addAggregate(r)
	case kindFlavors:
		in.flavors.add(r)
	case kindGroups:
		in.addGroup(r)
	case kindImages:
		in.addImage(r)
	case kindProviders:
		in.addProvider(r)
	default:
		in.addNode(path, r)
	}
}

// Fleet joins all that was added. Call it once, after the last Add.
func (in *Inventory) Fleet() (*Fleet, error) {
	if err := in.checkColumnsWereFound(); err != nil {
		return nil, err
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
	sums := in.sumInstances()
	in.applySharedStorage(sums)
	in.completeUsage(sums)
	fleet := new(Fleet)
	for _, n := range in.nodes {
		report, err := n.report()
		if err != nil {
			return nil, fmt.Errorf("%s: %s", n.place, cause(err))
		}
		in.assumeCells(n, report)
		in.checkReport(report)
		fleet.Reports = append(fleet.Reports, *report)
	}
	// Joining fills in services and aggregates, which would hide that no file gave them.
	fleet.Gaps = in.gaps()
	if err := in.joinServices(fleet); err != nil {
		return nil, err
	}
	if err := in.joinAggregates(fleet); err != nil {
		return nil, err
	}
	in.checkSpellings(fleet)
	in.makeClustersCells(fleet.Reports)
	in.findSharedDisks(fleet.Reports)
	in.describe(fleet)
	fleet.Notes = in.notes.lines()
	if len(fleet.Reports)+len(fleet.Services)+len(fleet.Aggregates)+len(fleet.Instances) == 0 {
		return nil, errors.New(strings.Join(append([]string{"found no hosts, services, aggregates or instances"}, fleet.Notes...), "\n  "))
	}
	return fleet, nil
}

// checkMessage holds a message to a worker's rules.
func checkMessage[T any](message T) error {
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
