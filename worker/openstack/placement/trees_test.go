package placement

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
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
	_, err := serve(t, func(*http.Request) any { return nil }).Trees(t.Context(), nil)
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
	client := serve(t, func(r *http.Request) any {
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
		case "/resource_classes?":
			return object{"resource_classes": []object{{"name": "VCPU"}, {"name": "CUSTOM_METAL"}}}
		case "/allocation_candidates?resources=CUSTOM_METAL:1":
			return object{"provider_summaries": free}
		}
		return object{"inventories": object{"CUSTOM_METAL": object{"total": 1, "allocation_ratio": 1}}, "usages": object{"CUSTOM_METAL": 1}}
	})
	// As in Placement, freeing a node changes no generation.
	for _, round := range []struct{ inUse, mostCalls int64 }{{20, 5 + 3*20}, {20, 5}, {10, 5}} {
		calls.Store(0)
		inUse.Store(round.inUse)
		trees, err := client.Trees(t.Context(), roots)
		var used int64
		for _, tree := range trees {
			used += tree[0].Stock["CUSTOM_METAL"].Used
		}
		if err != nil || len(trees) != len(roots) || used != round.inUse || calls.Load() > round.mostCalls {
			t.Errorf("%+v: %d trees, %d in use, %d calls, %v", round, len(trees), used, calls.Load(), err)
		}
	}
}
