package fleet_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/replay"
)

func typed(topic, data string) string {
	return fmt.Sprintf(`{"subject": "nova.%s", "data": %s}`+"\n", topic, data)
}

func beat(host string) string { return typed("compute.heartbeat."+host, "null") }

func node(host string, memoryMB int) string {
	return typed("compute.state."+host, fmt.Sprintf(`{"host": %q, "vcpus": 8, "memory_mb": %d}`, host, memoryMB)) + beat(host)
}

func ask(more string) string {
	return typed("scheduler.select_destinations", `{"flavor": {"vcpus": 1, "memory_mb": 1024}`+more+`}`)
}

// load plays a scenario.
func load(t *testing.T, scenario string, settings plugin.Settings) *fleet.Fleet {
	t.Helper()
	path := filepath.Join(t.TempDir(), "fleet.jsonl")
	if err := os.WriteFile(path, []byte(scenario), 0o600); err != nil {
		t.Fatal(err)
	}
	player, err := replay.Load(t.Context(), path, replay.Options{Settings: settings})
	if err != nil {
		t.Fatal(err)
	}
	return player.Fleet()
}
