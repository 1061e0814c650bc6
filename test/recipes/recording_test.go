package recipes

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// record lets a worker place one instance for each list of flags, on a roomy host with a GPU and a fuller one without.
func record(t *testing.T, v *harness.Version, config string, requests ...[]string) (recording string) {
	t.Helper()
	file := harness.WriteFile(t, "nova.conf", config)
	worker := v.Serve(t, "--config", file)
	nodes := client.New(harness.Connect(t, worker.URL))
	for _, report := range []messages.NodeReport{
		{Host: "gpu", VCPUs: 8, MemoryMB: 8192, Traits: []string{"CUSTOM_GPU"}, Resources: map[string]messages.Inventory{"CUSTOM_PMEM_NAMESPACE_A": {Total: 1}}},
		{Host: "plain", VCPUs: 8, MemoryMB: 8192, MemoryMBUsed: 4096},
	} {
		if err := nodes.Report(t.Context(), report); err != nil {
			t.Fatal(err)
		}
		if err := nodes.Heartbeat(t.Context(), report.Host); err != nil {
			t.Fatal(err)
		}
	}
	for _, flags := range requests {
		succeed(t, v, append([]string{"schedule", "--vcpus", "1", "--ram", "512", "--nats", worker.URL}, flags...)...)
	}
	recording = filepath.Join(t.TempDir(), "recording.jsonl")
	succeed(t, v, "record", "--nats", worker.URL, "--out", recording)
	if err := os.Remove(file); err != nil {
		t.Fatal(err)
	}
	return recording
}

func succeed(t *testing.T, v *harness.Version, args ...string) string {
	t.Helper()
	result := v.Run(t, args...)
	if result.Code != 0 {
		t.Fatalf("%v: %+v", args, result)
	}
	return strings.Join(strings.Fields(result.Stdout), " ")
}

func TestARecordingCarriesItsExpressions(t *testing.T) {
	recording := record(t, harness.Current, `[filter_scheduler]
enabled_filters = ComputeFilter, gpu_hosts
weight_classes = ram_share
[filter:gpu_hosts]
expression = !("CUSTOM_GPU" in host.traits) || request.project_id == "ml"
[weigher:ram_share]
expression = double(host.free_ram_mb) / double(host.total_usable_ram_mb)
multiplier = 2
`, nil, []string{"--project", "ml"})
	succeed(t, harness.Current, "replay", recording, "--verify")
	for _, c := range []struct{ flags, host string }{
		{"", "plain"},
		{"--project ml", "gpu"},
		{"--project ml --set weigher:ram_share.multiplier=-1", "plain"},
		{"--set filter:gpu_hosts.expression=true", "gpu"},
		{"--set enabled_filters=gpu_hosts", "plain"},
	} {
		args := append([]string{"schedule", "--fleet", recording}, strings.Fields("--vcpus 1 --ram 512 --id x "+c.flags)...)
		if got := succeed(t, harness.Current, args...); !strings.Contains(got, " x "+c.host+" ") {
			t.Errorf("with %q: got %s, want %s", c.flags, got, c.host)
		}
	}
}

func TestWhatTheReleaseIgnoredStaysIgnoredInItsRecordings(t *testing.T) {
	features := [][]string{
		{"--extra-spec", "hw:ephemeral_encryption=true"}, {"--extra-spec", "accel:device_profile=fpga"}, {"--extra-spec", "hw:pmem=a"},
		{"--extra-spec", "hw:virtio_packed_ring=true"}, {"--image-property", "hw_viommu_model=intel"},
	}
	recording := record(t, harness.FirstRelease, "[DEFAULT]\ndefault_schedule_zone = east\n[scheduler]\nimage_metadata_prefilter = true", features...)
	succeed(t, harness.Current, "replay", recording, "--verify")
	for _, flags := range features {
		args := append([]string{"schedule", "--fleet", recording, "--vcpus", "1", "--ram", "512", "--set", "nova_release=0"}, flags...)
		if result := harness.Current.Run(t, args...); result.Code == 0 {
			t.Errorf("today's translation placed %v on a host that cannot run it", flags)
		}
	}
}
