package nova_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/openstack/keystone"
	"github.com/novasched/novasched/worker/planner"
	"github.com/novasched/novasched/worker/runner"
	"github.com/novasched/novasched/worker/runner/nova"
)

// cloud is a made-up compute API with the one server "vm". It only answers; the test changes it between calls.
type cloud struct {
	host, state, task string
	// migrations holds JSON objects, the newest first.
	migrations []string
	// status, unless 0, is the answer to every change.
	status  int
	changes []string
}

func (c *cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	body, _ := io.ReadAll(r.Body)
	switch path := strings.TrimPrefix(r.URL.Path, "/compute"); {
	case path == "/v3/auth/tokens":
		w.Header().Set("X-Subject-Token", "token")
		w.WriteHeader(http.StatusCreated)
		fmt.Fprint(w, `{"token": {"catalog": []}}`)
	case r.Method != http.MethodGet:
		c.changes = append(c.changes, strings.TrimSpace(r.Method+" "+path+" "+string(body)))
		w.WriteHeader(max(c.status, http.StatusAccepted))
	case path == "/servers/vm" && c.host != "":
		fmt.Fprintf(w, `{"server": {"OS-EXT-SRV-ATTR:host": %q, "OS-EXT-STS:vm_state": %q, "OS-EXT-STS:task_state": %q}}`, c.host, c.state, c.task)
	case path == "/os-migrations":
		fmt.Fprintf(w, `{"migrations": [%s]}`, strings.Join(c.migrations, ","))
	case path == "/os-services":
		fmt.Fprint(w, `{"services": [{"id": "s1", "host": "a", "state": "up", "status": "disabled", "disabled_reason": "fan", "updated_at": "2030-01-02T03:04:05.000000"}]}`)
	case path == "/servers/vm/os-instance-actions":
		fmt.Fprint(w, `{"instanceActions": [{"request_id": "req-1"}]}`)
	case path == "/servers/vm/os-instance-actions/req-1":
		fmt.Fprint(w, `{"instanceAction": {"events": [{"details": null}, {"details": "No valid host was found."}]}}`)
	default:
		w.WriteHeader(http.StatusNotFound)
	}
}

func (c *cloud) open(t *testing.T) *nova.API {
	server := httptest.NewServer(c)
	t.Cleanup(server.Close)
	options := map[string]string{"auth_url": server.URL + "/v3", "username": "admin", "password": "x", "endpoint_override": server.URL + "/compute"}
	session, err := keystone.FromOptions(func(name string) string { return options[name] })
	if err != nil {
		t.Fatal(err)
	}
	return nova.New(session)
}

func moveOf(kind planner.Kind) runner.Move {
	return runner.Move{
		Move: planner.Move{InstanceUUID: "vm", Kind: kind, From: messages.NodeName{Host: "a"}, To: messages.NodeName{Host: "b"}},
		Note: json.RawMessage(`{"last_migration": 7}`),
	}
}

func migration(id int, kind, status string) string {
	return fmt.Sprintf(`{"id": %d, "migration_type": %q, "status": %q, "source_compute": "a", "dest_compute": null}`, id, kind, status)
}

func TestHowAMoveStands(t *testing.T) {
	const confirm = `POST /servers/vm/action {"confirmResize":null}`
	for name, c := range map[string]struct {
		kind      planner.Kind
		cloud     cloud
		migration string
		want      runner.Phase
		reason    string
		changes   []string
	}{
		"an earlier migration is not this one":     {planner.Live, cloud{host: "a"}, migration(7, "live-migration", "completed"), runner.NotStarted, "", nil},
		"the conductor has not got the call yet":   {planner.Live, cloud{host: "a", task: "migrating"}, "", runner.Running, "", nil},
		"it runs":                                  {planner.Live, cloud{host: "a", task: "migrating"}, migration(8, "live-migration", "running"), runner.Running, "", nil},
		"it is complete":                           {planner.Live, cloud{host: "b"}, migration(8, "live-migration", "completed"), runner.Succeeded, "", nil},
		"it is being rolled back":                  {planner.Live, cloud{host: "a", task: "migrating"}, migration(8, "live-migration", "error"), runner.Running, "", nil},
		"the scheduler has refused":                {planner.Live, cloud{host: "a"}, migration(8, "live-migration", "error"), runner.Failed, "No valid host", nil},
		"the server is in error, and Nova is mute": {planner.Live, cloud{host: "a", state: "error"}, migration(8, "live-migration", "running"), runner.Failed, "", nil},
		"the server is deleted":                    {planner.Live, cloud{}, "", runner.Failed, "deleted", nil},
		"a cold one is confirmed":                  {planner.Cold, cloud{host: "b", state: "resized"}, migration(8, "migration", "finished"), runner.Running, "", []string{confirm}},
		"it is confirmed only once":                {planner.Cold, cloud{host: "b", state: "resized"}, migration(8, "migration", "confirming"), runner.Running, "", nil},
		"the confirmation has not ended":           {planner.Cold, cloud{host: "b", state: "resized"}, migration(8, "migration", "confirmed"), runner.Running, "", nil},
		"the owner's resize is never confirmed":    {planner.Cold, cloud{host: "b", state: "resized"}, migration(8, "resize", "finished"), runner.NotStarted, "", nil},
		"an evacuation is done":                    {planner.Restart, cloud{host: "b"}, migration(8, "evacuation", "done"), runner.Succeeded, "", nil},
	} {
		t.Run(name, func(t *testing.T) {
			c.cloud.migrations = []string{c.migration}
			got, err := c.cloud.open(t).Follow(t.Context(), moveOf(c.kind))
			if err != nil || got.Phase != c.want || !strings.Contains(got.Reason, c.reason) || !slices.Equal(c.cloud.changes, c.changes) {
				t.Errorf("got %+v, %v, after the changes %q", got, err, c.cloud.changes)
			}
		})
	}
}

func TestAServerThatHasChangedIsNotMoved(t *testing.T) {
	for name, c := range map[string]cloud{
		"it is deleted":       {},
		"it has moved":        {host: "c", state: "stopped"},
		"it has a task":       {host: "a", state: "stopped", task: "powering-on"},
		"it has been started": {host: "a", state: "active"},
	} {
		move := moveOf(planner.Cold)
		move.State = messages.StateStopped
		if err := c.open(t).Prepare(t.Context(), &move); !errors.Is(err, runner.ErrOutdated) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAMoveIsStartedThroughTheSchedulerAndAborted(t *testing.T) {
	c := &cloud{host: "a", state: "active", migrations: []string{migration(11, "live-migration", "completed")}}
	api, move := c.open(t), moveOf(planner.Live)
	if err := errors.Join(api.Prepare(t.Context(), &move), api.Start(t.Context(), move)); err != nil {
		t.Fatal(err)
	}
	c.migrations = slices.Insert(c.migrations, 0, migration(12, "live-migration", "running"))
	if err := api.Abort(t.Context(), move); err != nil {
		t.Fatal(err)
	}
	want := []string{`POST /servers/vm/action {"os-migrateLive":{"block_migration":"auto","force":false,"host":"b"}}`, "DELETE /servers/vm/migrations/12"}
	if !slices.Equal(c.changes, want) {
		t.Errorf("got %q", c.changes)
	}
	for status, want := range map[int]error{http.StatusConflict: runner.ErrOutdated, http.StatusForbidden: runner.ErrDenied} {
		c.status = status
		if err := api.Start(t.Context(), move); !errors.Is(err, want) {
			t.Errorf("%d gives %v", status, err)
		}
	}
}

func TestAHostIsForcedDownBeforeItIsDisabled(t *testing.T) {
	c := new(cloud)
	api := c.open(t)
	hosts, err := api.Hosts(t.Context(), []string{"a", "b"})
	if a := hosts["a"]; err != nil || len(hosts) != 1 || !a.Up || a.DisabledReason != "fan" || a.Heartbeat.Second() != 5 {
		t.Errorf("got %+v, %v", hosts, err)
	}
	err = api.SetService(t.Context(), messages.UpdateService{Host: "a", ForcedDown: new(true), Disabled: new(true), DisabledReason: new("off")})
	want := []string{`PUT /os-services/s1 {"forced_down":true}`, `PUT /os-services/s1 {"disabled_reason":"off","status":"disabled"}`}
	if err != nil || !slices.Equal(c.changes, want) {
		t.Errorf("got %q, %v", c.changes, err)
	}
}
