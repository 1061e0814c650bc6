package openstack

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/importer"
	"github.com/novasched/novasched/worker/openstack/database"
	"github.com/novasched/novasched/worker/openstack/keystone"
	"github.com/novasched/novasched/worker/openstack/mirror"
	"github.com/novasched/novasched/worker/openstack/placement"
)

// computeMicroversion is the last in which hypervisors give their capacity and usage.
const computeMicroversion = "2.87"

const flavorsPath = "/flavors/detail?is_public=None"

// apiReading is what the HTTP APIs say of a cloud.
type apiReading struct {
	fleet *importer.Fleet
	// partial says that a cell did not answer. The API leaves out its hypervisors, but still lists its services.
	partial bool
}

// apiReader feeds the answers of a cloud's HTTP APIs to the mapping that import uses for files.
type apiReader struct {
	apiReading
	progress func(share float64)
	// mu guards the inventory and the progress while Placement is read.
	mu sync.Mutex
	in *importer.Inventory
}

// readAPIs reads a whole cloud. progress may be nil.
func readAPIs(ctx context.Context, session *keystone.Session, progress func(float64)) (apiReading, error) {
	r := &apiReader{in: importer.NewInventory(importer.Options{SkipIncomplete: true}), progress: progress}
	if progress == nil {
		r.progress = func(float64) {}
	}
	compute := session.Service("compute", computeMicroversion)
	if err := r.readCompute(ctx, compute); err != nil {
		return apiReading{}, err
	}
	if err := r.addList(ctx, session.Service("image", ""), "/v2/images?limit=1000&visibility=all", "images", nil); err != nil {
		r.in.Note("instances are described without their images' properties", err.Error())
	}
	if err := r.readPlacement(ctx, placement.New(session)); err != nil {
		return apiReading{}, err
	}
	fleet, err := r.in.Fleet()
	if err != nil {
		return apiReading{}, err
	}
	for i := range fleet.Reports {
		mirror.CountOnlyListed(&fleet.Reports[i])
	}
	r.fleet = fleet
	return r.apiReading, r.addMigrations(ctx, compute)
}

// computeShare is about the part of a reading's time that the compute API takes.
const computeShare = 0.3

func (r *apiReader) readCompute(ctx context.Context, compute keystone.Service) error {
	lists := []struct {
		path, key string
		row       func(json.RawMessage)
	}{
		{"/os-hypervisors/detail", "hypervisors", nil},
		{"/os-services?binary=nova-compute", "services", r.noteSilentCell},
		{"/os-aggregates", "aggregates", nil},
		{flavorsPath, "flavors", nil},
		{"/os-server-groups?all_projects=True", "server_groups", nil},
		{"/servers/detail?all_tenants=True", "servers", nil},
	}
	for i, list := range lists {
		r.progress(computeShare * float64(i) / float64(len(lists)))
		err := r.addList(ctx, compute, list.path, list.key, list.row)
		if keystone.Is(err, http.StatusForbidden) {
			return fmt.Errorf("%w; the compute API shows its hosts only to an administrator", err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (r *apiReader) noteSilentCell(row json.RawMessage) {
	var service struct{ Host, Status string }
	if json.Unmarshal(row, &service) == nil && service.Status == "UNKNOWN" {
		r.partial = true
		r.in.Note("a cell does not answer, so its hosts are missing", service.Host)
	}
}

func (r *apiReader) readPlacement(ctx context.Context, client *placement.Client) error {
	return client.ReadAll(ctx, func(answer placement.Answer) error {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.progress(computeShare + (1-computeShare)*answer.Progress)
		return r.in.Add(importer.Source{Name: "GET " + answer.Path, Provider: answer.Provider, AllPages: true}, bytes.NewReader(answer.Body))
	})
}

// addList gives every page of a list to the inventory, and each of its rows to row, which may be nil.
func (r *apiReader) addList(ctx context.Context, service keystone.Service, path, key string, row func(json.RawMessage)) error {
	name, _, _ := strings.Cut(path, "?")
	return eachPage(ctx, service, path, key, func(body []byte, rows []json.RawMessage) error {
		if row != nil {
			for _, each := range rows {
				row(each)
			}
		}
		return r.in.Add(importer.Source{Name: "GET " + name, AllPages: true}, bytes.NewReader(body))
	})
}

// addMigrations asks only for the migrations of busy servers, since the API lists every migration that there ever was.
func (r *apiReader) addMigrations(ctx context.Context, compute keystone.Service) error {
	var holds []database.Migration
	for _, d := range r.fleet.Instances {
		if d.State != messages.StateBusy {
			continue
		}
		var answer struct {
			Migrations []struct {
				UUID, Status string
				SourceHost   string `json:"source_compute"`
				SourceNode   string `json:"source_node"`
				TargetHost   string `json:"dest_compute"`
				TargetNode   string `json:"dest_node"`
			}
		}
		if err := compute.Get(ctx, "/os-migrations?instance_uuid="+url.QueryEscape(d.InstanceUUID), &answer); err != nil {
			return err
		}
		for _, m := range answer.Migrations {
			if slices.Contains(database.HoldingStatuses, m.Status) {
				holds = append(holds, database.Migration{
					UUID: m.UUID, Instance: d.InstanceUUID, VCPUs: d.Flavor.VCPUs, MemoryMB: d.Flavor.MemoryMB,
					Source: messages.NodeName{Host: m.SourceHost, Node: m.SourceNode}, Target: messages.NodeName{Host: m.TargetHost, Node: m.TargetNode},
				})
			}
		}
	}
	mirror.AddHolds(r.fleet.Reports, holds)
	return nil
}

func readFlavors(ctx context.Context, session *keystone.Session) (flavors []json.RawMessage, err error) {
	err = eachPage(ctx, session.Service("compute", computeMicroversion), flavorsPath, "flavors", func(_ []byte, rows []json.RawMessage) error {
		flavors = append(flavors, rows...)
		return nil
	})
	return flavors, err
}

// eachPage reads a list to its end. Of a link to the next page it takes only the query: the host in it may be one that is not ours to reach.
func eachPage(ctx context.Context, service keystone.Service, path, key string, take func(body []byte, rows []json.RawMessage) error) error {
	base, _, _ := strings.Cut(path, "?")
	for next, count := path, 0; ; {
		body, err := service.Do(ctx, http.MethodGet, next, nil)
		if err != nil {
			return err
		}
		rows, link, err := readPage(body, key)
		if err != nil {
			return fmt.Errorf("GET %s: %w", base, err)
		}
		if err := take(body, rows); err != nil {
			return err
		}
		count += len(rows)
		last := next
		switch {
		case len(rows) > 0 && key == "server_groups": // they have no links
			next = fmt.Sprintf("%s&offset=%d", path, count)
		case len(rows) > 0 && link.RawQuery != "":
			next = base + "?" + link.RawQuery
		default:
			return nil
		}
		if next == last {
			return fmt.Errorf("GET %s: a page names itself as the next one", base)
		}
	}
}

// readPage finds the link as Nova gives it, or as Glance does. A last page has neither.
func readPage(body []byte, key string) (rows []json.RawMessage, next *url.URL, err error) {
	var page map[string]json.RawMessage
	var links []struct{ Rel, Href string }
	var href string
	if json.Unmarshal(body, &page) != nil || json.Unmarshal(page[key], &rows) != nil {
		return nil, nil, errors.New("the answer has no list of " + key)
	}
	_ = json.Unmarshal(page["next"], &href)
	_ = json.Unmarshal(page[key+"_links"], &links)
	for _, link := range links {
		if link.Rel == "next" {
			href = link.Href
		}
	}
	next, err = url.Parse(href)
	return rows, next, err
}
