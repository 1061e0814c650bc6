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

	"golang.org/x/sync/errgroup"

	"github.com/novasched/novasched/worker/importer"
	"github.com/novasched/novasched/worker/openstack/keystone"
)

// computeMicroversion is the last in which hypervisors give their capacity and usage.
const computeMicroversion = "2.87"

// silentCell is the note for a cloud of which a cell did not answer.
const silentCell = "a cell does not answer, so its hosts are missing"

func hasSilentCell(fleet *importer.Fleet) bool {
	return slices.ContainsFunc(fleet.Notes, func(note string) bool { return strings.Contains(note, silentCell) })
}

// apiReader feeds the answers of a cloud's HTTP APIs to the mapping that import uses for files.
type apiReader struct {
	// mu guards the inventory, and the progress bar.
	mu sync.Mutex
	in *importer.Inventory
}

// readAPIs reads a whole cloud. It tells progress the share that is done.
func readAPIs(ctx context.Context, session *keystone.Session, progress func(float64)) (*importer.Fleet, []json.RawMessage, error) {
	r := &apiReader{in: importer.NewInventory(importer.Options{SkipIncomplete: true})}
	compute := session.Service("compute", computeMicroversion)
	var flavors []json.RawMessage
	lists := []struct {
		path, key string
		row       func(json.RawMessage)
	}{
		{"/os-hypervisors/detail", "hypervisors", nil},
		{"/os-services?binary=nova-compute", "services", r.noteSilentCell},
		{"/os-aggregates", "aggregates", nil},
		{"/flavors/detail?is_public=None", "flavors", func(row json.RawMessage) { flavors = append(flavors, row) }},
		{"/os-server-groups?all_projects=True", "server_groups", nil},
		{"/servers/detail?all_tenants=True", "servers", nil},
	}
	for i, list := range lists {
		progress(0.3 * float64(i) / float64(len(lists)))
		if err := r.pages(ctx, compute, list.path, list.key, list.row); keystone.Is(err, http.StatusForbidden) {
			return nil, nil, fmt.Errorf("%w; the compute API shows its hosts only to an administrator", err)
		} else if err != nil {
			return nil, nil, err
		}
	}
	if err := r.pages(ctx, session.Service("image", ""), "/v2/images?limit=1000&visibility=all", "images", nil); err != nil {
		r.in.Note("instances are described without their images' properties", err.Error())
	}
	if err := r.providers(ctx, session.Service("placement", "1.14"), func(share float64) { progress(0.3 + 0.7*share) }); err != nil {
		return nil, nil, err
	}
	fleet, err := r.in.Fleet()
	return fleet, flavors, err
}

func (r *apiReader) noteSilentCell(row json.RawMessage) {
	var service struct{ Host, Status string }
	if json.Unmarshal(row, &service) == nil && service.Status == "UNKNOWN" {
		r.in.Note(silentCell, service.Host)
	}
}

func (r *apiReader) add(ctx context.Context, service keystone.Service, path, provider string) ([]byte, error) {
	body, err := service.Do(ctx, http.MethodGet, path, nil)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	name, _, _ := strings.Cut(path, "?")
	return body, r.in.Add(importer.Source{Name: "GET " + name, Provider: provider, AllPages: true}, bytes.NewReader(body))
}

// pages reads a list to its end, and gives each of its rows to row, which may be nil. Of a
// link to the next page it takes only the query: the host in it may be one that is not ours to reach.
func (r *apiReader) pages(ctx context.Context, service keystone.Service, path, key string, row func(json.RawMessage)) error {
	base, _, _ := strings.Cut(path, "?")
	for next, count := path, 0; ; {
		body, err := r.add(ctx, service, next, "")
		if err != nil {
			return err
		}
		rows, link, err := readPage(body, key)
		if err != nil {
			return fmt.Errorf("GET %s: %w", base, err)
		}
		for _, each := range rows {
			count++
			if row != nil {
				row(each)
			}
		}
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

// readPage finds the link as Nova gives it, or as Glance does.
func readPage(body []byte, key string) (rows []json.RawMessage, next *url.URL, err error) {
	var page map[string]json.RawMessage
	var links []struct{ Rel, Href string }
	var href string
	if json.Unmarshal(body, &page) != nil || json.Unmarshal(page[key], &rows) != nil {
		return nil, nil, errors.New("the answer has no list of " + key)
	}
	_, _ = json.Unmarshal(page["next"], &href), json.Unmarshal(page[key+"_links"], &links) // a last page has neither
	for _, link := range links {
		if link.Rel == "next" {
			href = link.Href
		}
	}
	next, err = url.Parse(href)
	return rows, next, err
}

func (r *apiReader) providers(ctx context.Context, placement keystone.Service, progress func(float64)) error {
	var ids []string
	err := r.pages(ctx, placement, "/resource_providers", "resource_providers", func(row json.RawMessage) {
		var provider struct{ UUID string }
		_ = json.Unmarshal(row, &provider) // the inventory has accepted the row
		ids = append(ids, provider.UUID)
	})
	if err != nil {
		return err
	}
	done := 0
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for _, id := range ids {
		group.Go(func() error {
			for _, part := range []string{"inventories", "usages", "traits"} {
				// A provider that is not found has been deleted meanwhile.
				if _, err := r.add(ctx, placement, "/resource_providers/"+url.PathEscape(id)+"/"+part, id); err != nil && !keystone.Is(err, http.StatusNotFound) {
					return err
				}
			}
			r.mu.Lock()
			defer r.mu.Unlock()
			done++
			progress(float64(done) / float64(len(ids)))
			return nil
		})
	}
	return group.Wait()
}
