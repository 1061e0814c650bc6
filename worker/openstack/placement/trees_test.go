package placement

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/novasched/novasched/worker/config"
	"github.com/novasched/novasched/worker/openstack/keystone"
)

type object = map[string]any

// serve runs a Keystone, and a Placement whose answers come from answer. A nil answer is a refusal.
func serve(t *testing.T, answer func(r *http.Request) any) *Client {
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.Method == http.MethodPost {
			w.WriteHeader(http.StatusCreated)
			fmt.Fprintf(w, `{"token": {"catalog": [{"type": "placement", "endpoints": [{"interface": "public", "url": "http://%s"}]}]}}`, r.Host)
			return
		}
		body := answer(r)
		if body == nil {
			w.WriteHeader(http.StatusForbidden)
		}
		_ = json.NewEncoder(w).Encode(body)
	}))
	t.Cleanup(web.Close)
	session, err := keystone.FromOptions(func(name string) string {
		return map[string]string{"auth_url": web.URL + "/v3", "username": "nova", "password": "sesame", "project_name": "service"}[name]
	})
	if err != nil {
		t.Fatal(err)
	}
	return New(session)
}

func TestARefusedAccountIsAMistakeOfTheConfiguration(t *testing.T) {
	err := NewCatalog(serve(t, func(*http.Request) any { return nil })).Read(t.Context(), true)
	if !config.IsMistake(err) || !strings.Contains(err.Error(), "admin or service") {
		t.Errorf("got %v", err)
	}
}

func TestBareMetalIsReadInAFewCallsHoweverManyNodesThereAre(t *testing.T) {
	var roots []string
	for i := range 100 {
		roots = append(roots, fmt.Sprint(i))
	}
	var calls, inUse atomic.Int64
	catalog := NewCatalog(serve(t, func(r *http.Request) any {
		calls.Add(1)
		var listed []object
		free := object{}
		for i, root := range roots {
			listed = append(listed, object{"uuid": root, "root_provider_uuid": root, "generation": 1})
			if int64(i) >= inUse.Load() {
				free[root] = object{"root_provider_uuid": root, "resources": object{"CUSTOM_METAL": Stock{Capacity: 1}}}
			}
		}
		switch r.URL.Path + "?" + r.URL.RawQuery {
		case "/resource_providers?":
			return object{"resource_providers": listed}
		case "/resource_providers?required=" + SharingTrait:
			return object{}
		case "/resource_classes?":
			return object{"resource_classes": []object{{"name": "VCPU"}, {"name": "CUSTOM_METAL"}}}
		case "/allocation_candidates?resources=CUSTOM_METAL:1":
			return object{"provider_summaries": free}
		}
		return object{"inventories": object{"CUSTOM_METAL": object{"total": 1, "allocation_ratio": 1}}, "usages": object{"CUSTOM_METAL": 1}}
	}))
	// As in Placement, freeing a node changes no generation.
	for _, round := range []struct{ inUse, mostCalls int64 }{{20, 6 + 3*20}, {20, 5}, {10, 5}} {
		calls.Store(0)
		inUse.Store(round.inUse)
		err := catalog.Read(t.Context(), true)
		var used int64
		for _, root := range roots {
			used += catalog.Tree(root)[0].Stock["CUSTOM_METAL"].Used
		}
		if err != nil || used != round.inUse || calls.Load() > round.mostCalls {
			t.Errorf("%+v: %d in use, %d calls, %v", round, used, calls.Load(), err)
		}
	}
}

func TestOnlyTheProvidersThatChangedOrAreDoubtedAreReadAgain(t *testing.T) {
	var mu sync.Mutex
	var asked []string
	generations, used := map[string]int{}, map[string]int64{}
	for i := range 100 {
		generations[fmt.Sprint(i)] = 1
	}
	catalog := NewCatalog(serve(t, func(r *http.Request) any {
		mu.Lock()
		defer mu.Unlock()
		var listed []object
		summaries := object{}
		for root, generation := range generations {
			listed = append(listed, object{"uuid": root, "root_provider_uuid": root, "generation": generation})
			summaries[root] = object{"root_provider_uuid": root, "resources": object{"MEMORY_MB": Stock{Capacity: 8, Used: used[root]}}}
		}
		switch parts := strings.Split(r.URL.Path, "/"); {
		case r.URL.Path == "/allocation_candidates":
			asked = append(asked, "all")
			return object{"provider_summaries": summaries}
		case len(parts) == 4:
			asked = append(asked, parts[2])
			return object{"inventories": object{"MEMORY_MB": object{"total": 8, "allocation_ratio": 1}}, "usages": object{"MEMORY_MB": used[parts[2]]}}
		case r.URL.RawQuery == "":
			return object{"resource_providers": listed}
		}
		return object{}
	}))
	step := func(what string, change func(), wantAsked string, wantNews int) {
		t.Helper()
		mu.Lock()
		asked = nil
		change()
		mu.Unlock()
		err := catalog.Read(t.Context(), false)
		mu.Lock()
		defer mu.Unlock()
		if got, news := strings.Join(slices.Compact(asked), " "), catalog.TakeNews(); err != nil || got != wantAsked || len(news) != wantNews {
			t.Errorf("%s: asked for %q, with the news %v and %v", what, got, news, err)
		}
		for root := range generations {
			if got := catalog.Tree(root)[0].Stock["MEMORY_MB"].Used; got != used[root] {
				t.Errorf("%s: %s uses %d, not %d", what, root, got, used[root])
			}
		}
	}
	claim := func(root string) {
		generations[root]++
		used[root]++
	}
	step("at first", func() {}, "all", 100)
	step("no change", func() {}, "", 0)
	step("a claim", func() { claim("7") }, "7", 1)
	step("many claims", func() {
		for i := range 30 {
			claim(fmt.Sprint(i))
		}
	}, "all", 30)
	step("a provider is deleted", func() { delete(generations, "99") }, "", 1)
	step("an allocation is freed", func() {
		used["7"] = 0
		catalog.Doubt("7")
	}, "7", 1)
}
