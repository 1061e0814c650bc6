package openstack

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker"
	"github.com/novasched/novasched/worker/config"
	"github.com/novasched/novasched/worker/internal/natstest"
	"github.com/novasched/novasched/worker/openstack/database"
	"github.com/novasched/novasched/worker/openstack/keystone"
	"github.com/novasched/novasched/worker/openstack/mirror"
	"github.com/novasched/novasched/worker/openstack/neutron"
	"github.com/novasched/novasched/worker/openstack/placement"
)

// recordedCell is the cell that the recorded moves name.
const recordedCell = "73644f09-a7f4-42ac-a94c-e239981d8950"

// fake is the databases, Keystone and Placement of a small cloud, and a real worker beside them.
// Each node is one provider, whose uuid is "p-" and its name. Placement counts only memory.
type fake struct {
	*answerer
	t *testing.T

	mu        sync.Mutex
	hosts     map[string]database.Service
	instances []database.Instance
	fates     map[string]database.Fate
	away      error
	// reads lists the hosts of each reading of the databases, with "all" for a full one, and searches counts those for changes.
	reads    []string
	searches int
	// last is the cloud as the last search or full reading found it.
	last *database.Cloud
	// shape, if set, may change each reading of the databases.
	shape func(*database.Cloud)
	// pages holds further answers by their paths, and survey, if set, may change each answer with candidates.
	pages  map[string]string
	survey func(query url.Values, answer *candidates)
	// held is Placement's allocations, and writes counts the calls that tried to change them.
	held   map[string]placement.Consumer
	writes int
	token  int
	// asked lists the calls of Placement that only read.
	asked []string
	// unreachable, if set, is told of each write, which a proxy then answers in Placement's place.
	unreachable func()
	// interfere, if set, may answer a write in Placement's place.
	interfere func(w http.ResponseWriter) bool
}

const fakeMemoryMB = 8192

// newFake runs a bridge that claims, or else one for shadow mode. Each setting is section.name=value.
func newFake(t *testing.T, hosts int, claims bool, set ...string) *fake {
	log := slog.New(slog.DiscardHandler)
	f := &fake{t: t, answerer: newAnswerer(log), hosts: map[string]database.Service{}, fates: map[string]database.Fate{}, held: map[string]placement.Consumer{}}
	for i := 1; i <= hosts; i++ {
		f.hosts[fmt.Sprintf("node-%03d", i)] = database.Service{}
	}
	web := httptest.NewServer(f)
	t.Cleanup(web.Close)
	session, err := keystone.FromOptions(func(name string) string {
		return map[string]string{"auth_url": web.URL + "/v3", "username": "nova", "password": "sesame", "project_name": "service"}[name]
	})
	must(t, err)
	standIn := &StandIn{
		cloud:   &Cloud{rows: mirror.Cloud{Databases: f, Placement: placement.New(session), DownTime: time.Minute, PinsOnVCPUs: true}},
		neutron: neutron.New(session),
	}
	standIn.cloud.rows.KnowsHint = standIn.cloud.knowsHint
	load := func() (plugin.Settings, error) {
		loaded, err := config.Load(config.Sources{Set: set})
		standIn.Adjust(loaded.Settings)
		return loaded.Settings, err
	}
	settings, err := load()
	must(t, err)
	server := natstest.Start(t, t.TempDir(), "")
	w, err := worker.Start(worker.Options{URL: server.URL, Settings: settings, Reread: load, Logger: log})
	must(t, err)
	t.Cleanup(func() { _ = w.Stop() })
	must(t, w.WaitReady(t.Context()))
	var freed func()
	if claims {
		freed = f.freed.Inc
	}
	f.bridge, err = standIn.newBridge(w, client.New(server.Conn), freed)
	must(t, err)
	f.able = func() error { return nil }
	f.keep = func(context.Context, []messages.Event) error { return nil }
	f.refresh()
	return f
}

// reshape changes the cloud, and has the bridge read the databases and Placement.
func (f *fake) reshape(change func()) {
	f.change(change)
	f.refresh()
	must(f.t, f.bridge.Mirror.ReadPlacement(f.t.Context(), true))
}

func (f *fake) Names(context.Context, []string) map[string]string { return nil }

func (f *fake) refresh() { must(f.t, f.bridge.Mirror.CatchUp(f.t.Context(), time.Now())) }

// change alters the cloud while nothing reads it.
func (f *fake) change(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

func (f *fake) Describe(_ context.Context, _ string, ids []string) (map[string]*messages.InstanceDescription, error) {
	described := map[string]*messages.InstanceDescription{}
	for _, id := range ids {
		described[id] = &messages.InstanceDescription{
			InstanceUUID: id, Flavor: messages.Flavor{VCPUs: 1, MemoryMB: 512},
			SchedulerHints: map[string][]string{"heat_stack_id": {"s"}, "same_host": {id}},
		}
	}
	return described, nil
}

func (f *fake) Fates(context.Context, []string) (map[string]database.Fate, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return maps.Clone(f.fates), nil
}

func (f *fake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	instance, isConsumer := strings.CutPrefix(r.URL.Path, "/allocations/")
	w.Header().Set("Content-Type", "application/json")
	if r.Method == http.MethodGet {
		f.asked = append(f.asked, r.URL.RequestURI())
	}
	switch {
	case r.URL.Path == "/v3/auth/tokens":
		w.Header().Set("X-Subject-Token", strconv.Itoa(f.token))
		w.WriteHeader(http.StatusCreated)
		fmt.Fprintf(w, `{"token": {"catalog": [{"type": "placement", "endpoints": [%s]}, {"type": "network", "endpoints": [%[1]s]}]}}`,
			`{"interface": "public", "url": "http://`+r.Host+`"}`)
	case r.Header.Get("X-Auth-Token") != strconv.Itoa(f.token):
		w.WriteHeader(http.StatusUnauthorized)
	case r.URL.Path == "/allocation_candidates":
		fmt.Fprint(w, asJSON(f.candidates(r)))
	case r.URL.Path == "/resource_providers" && r.URL.RawQuery == "":
		fmt.Fprint(w, asJSON(object{"resource_providers": f.providers()}))
	case r.Method == http.MethodGet && isConsumer:
		fmt.Fprint(w, asJSON(f.held[instance]))
	case r.Method == http.MethodGet:
		fmt.Fprint(w, cmp.Or(f.pages[r.URL.RequestURI()], "{}"))
	case r.Method == http.MethodDelete:
		delete(f.held, instance)
		w.WriteHeader(http.StatusNoContent)
	case f.unreachable != nil:
		f.unreachable()
		w.WriteHeader(http.StatusServiceUnavailable)
	default:
		body, _ := io.ReadAll(r.Body)
		if isConsumer {
			body = fmt.Appendf(nil, `{%q: %s}`, instance, body)
		}
		f.write(w, body)
	}
}

func (f *fake) providers() (providers []placement.Provider) {
	for host := range f.hosts {
		providers = append(providers, placement.Provider{UUID: "p-" + host, Root: "p-" + host})
	}
	return providers
}

func usedMB(held map[string]placement.Consumer, provider string) (used int64) {
	for _, consumer := range held {
		used += consumer.Providers[provider].Resources["MEMORY_MB"]
	}
	return used
}

type candidates struct {
	Requests  []placement.Allocation        `json:"allocation_requests"`
	Summaries map[string]placement.Provider `json:"provider_summaries"`
}

// candidates lists every provider in the summaries, which spares the fake the calls for a single one.
func (f *fake) candidates(r *http.Request) candidates {
	amounts := map[string]int64{}
	for amount := range strings.SplitSeq(r.FormValue("resources"), ",") {
		class, n, _ := strings.Cut(amount, ":")
		amounts[class], _ = strconv.ParseInt(n, 10, 64)
	}
	requests, summaries := []placement.Allocation{}, map[string]placement.Provider{}
	for host := range f.hosts {
		id := "p-" + host
		summaries[id] = placement.Provider{Root: id, Stock: map[string]placement.Stock{
			"VCPU": {Capacity: 64}, "DISK_GB": {Capacity: 1000}, "MEMORY_MB": {Capacity: fakeMemoryMB, Used: usedMB(f.held, id)},
		}}
		if tree := r.FormValue("in_tree"); (tree == "" || tree == id) && usedMB(f.held, id)+amounts["MEMORY_MB"] <= fakeMemoryMB {
			requests = append(requests, placement.Allocation{Providers: map[string]placement.Share{id: {Resources: amounts}}})
		}
	}
	answer := candidates{Requests: requests, Summaries: summaries}
	if f.survey != nil {
		f.survey(r.URL.Query(), &answer)
	}
	return answer
}

func conflict(w http.ResponseWriter, code, detail string) {
	w.WriteHeader(http.StatusConflict)
	fmt.Fprintf(w, `{"errors": [{"code": %q, "detail": %q}]}`, code, detail)
}

func (f *fake) write(w http.ResponseWriter, body []byte) {
	f.writes++
	var consumers map[string]placement.Consumer
	_ = json.Unmarshal(body, &consumers)
	next := maps.Clone(f.held)
	for instance, consumer := range consumers {
		if asJSON(consumer.Generation) != asJSON(f.held[instance].Generation) {
			conflict(w, "placement.concurrent_update", "consumer generation conflict")
			return
		}
		consumer.Generation = new(int64(f.writes))
		next[instance] = consumer
		if len(consumer.Providers) == 0 {
			delete(next, instance)
		}
	}
	for host := range f.hosts {
		if usedMB(next, "p-"+host) > fakeMemoryMB {
			conflict(w, "placement.undefined_code", "would exceed the capacity")
			return
		}
	}
	f.held = next
	if f.interfere == nil || !f.interfere(w) {
		w.WriteHeader(http.StatusNoContent)
	}
}

// hold gives a consumer memory on a host, in Placement alone.
func (f *fake) hold(consumer, host string, memoryMB int64) {
	f.change(func() {
		share := placement.Share{Resources: map[string]int64{"MEMORY_MB": memoryMB}}
		f.held[consumer] = placement.Consumer{Allocation: placement.Allocation{Providers: map[string]placement.Share{"p-" + host: share}}, Generation: new(int64(-1))}
	})
}

func (f *fake) claims() (claims []string) {
	for claim, err := range f.bridge.Mirror.Client.Claims(f.t.Context(), messages.Query{}) {
		must(f.t, err)
		claims = append(claims, claim.Host)
	}
	return claims
}
