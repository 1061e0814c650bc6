package weighers

import (
	"slices"
	"testing"
	"time"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

func newFleet() *state.HostStateMap {
	fleet := state.New()
	fleet.Apply(&state.Record{Seq: 1, Time: time.Unix(1e9, 0), Batch: state.Batch{Ops: []state.Op{
		&messages.NodeReport{
			Host: "a", Node: "a", Cell: "one", VCPUs: 8, VCPUsUsed: 2, MemoryMB: 4096, MemoryMBUsed: 1024, LocalGB: 10, DiskAvailableLeast: new(int64(3)),
			Instances: []string{"vm1", "vm2"}, NumIOOps: 3, HypervisorVersion: 6002000, Metrics: map[string]float64{"load": 4, "heat": 2, "wild": 1e308},
			PCIDevicePools: []messages.PCIPool{{VendorID: "1", ProductID: "2", Count: 500}},
		},
		&messages.NodeReport{
			Host: "b", Node: "b", VCPUs: 3, VCPUsUsed: 5, CPUAllocationRatio: 1.5, MemoryMB: 512, MemoryMBUsed: 1024, LocalGB: 10, LocalGBUsed: 9,
			Instances: []string{"vm3"}, FailedBuilds: 2, Metrics: map[string]float64{"load": 1},
			PCIDevicePools: []messages.PCIPool{{VendorID: "1", ProductID: "2", Count: 2}},
		},
		&messages.NodeReport{Host: "c", Node: "c", Cell: "two", Metrics: map[string]float64{"heat": 6}},
		&messages.UpdateAggregates{Aggregates: []messages.Aggregate{
			{Name: "unweighed", Hosts: []string{"c"}, Metadata: map[string]string{"metrics_weight_multiplier": "0"}},
		}},
	}}})
	return fleet
}

func scaleOf(t *testing.T, name string, settings plugin.Settings) Scale {
	t.Helper()
	w, found := Lookup(name)
	if !found {
		t.Fatalf("%s is not registered", name)
	}
	scale, err := w.New(settings)
	if err != nil {
		t.Fatal(err)
	}
	return scale
}

// rawValues is nil if the weigher does not measure the request.
func rawValues(t *testing.T, scale Scale, request *messages.Request) (values []float64) {
	t.Helper()
	fleet, score := newFleet(), Score{Raw: scale.Raw}
	if scale.Prepare != nil {
		score = scale.Prepare(&plugin.RequestSpec{Request: request, Group: fleet.Draft(nil, request.InstanceGroup).Census()})
	}
	if score.Raw == nil {
		return nil
	}
	for _, h := range fleet.Nodes() {
		values = append(values, score.Raw(h))
		if score.Only != nil && score.Raw(h) != 0 && !slices.Contains(score.Only(), h.Host()) {
			t.Errorf("%s has a value, but is not in Only", h.Host())
		}
	}
	return values
}

func TestRawValues(t *testing.T) {
	group := func(policy messages.Policy) messages.Request {
		return messages.Request{InstanceGroup: &messages.InstanceGroup{Policy: policy, Members: []string{"vm1", "vm2", "vm3"}}}
	}
	move := func(cell string, cross bool) messages.Request {
		return messages.Request{RequestedDestination: &messages.Destination{Cell: cell, AllowCrossCellMove: cross}}
	}
	metrics := func(setting ...string) plugin.Settings {
		return plugin.Settings{"metrics.weight_setting": setting, "metrics.required": {"false"}}
	}
	for _, c := range []struct {
		name, weigher string
		settings      plugin.Settings
		request       messages.Request
		want          []float64
	}{
		{name: "free memory may be negative", weigher: "RAMWeigher", want: []float64{3072, -512, 0}},
		{name: "free vCPUs follow the node's ratio", weigher: "CPUWeigher", want: []float64{30, -0.5, 0}},
		{name: "or else the default", weigher: "CPUWeigher", settings: plugin.Settings{"DEFAULT.cpu_allocation_ratio": {"2"}}, want: []float64{14, -0.5, 0}},
		{name: "free disk heeds disk_available_least", weigher: "DiskWeigher", want: []float64{3072, 1024, 0}},
		{name: "operations are counted", weigher: "IoOpsWeigher", want: []float64{3, 0, 0}},
		{name: "instances are counted", weigher: "NumInstancesWeigher", want: []float64{2, 1, 0}},
		{name: "a missing version is 0", weigher: "HypervisorVersionWeigher", want: []float64{6002000, 0, 0}},
		{name: "failures are counted", weigher: "BuildFailureWeigher", want: []float64{0, 2, 0}},
		{name: "at most 99 devices count", weigher: "PCIWeigher", want: []float64{1, 98, 100}},
		{name: "members attract", weigher: "ServerGroupSoftAffinityWeigher", request: group(messages.SoftAffinity), want: []float64{2, 1, 0}},
		{name: "only under the soft policy", weigher: "ServerGroupSoftAffinityWeigher", request: group(messages.Affinity)},
		{name: "members repel", weigher: "ServerGroupSoftAntiAffinityWeigher", request: group(messages.SoftAntiAffinity), want: []float64{-2, -1, 0}},
		{name: "only in a group", weigher: "ServerGroupSoftAntiAffinityWeigher"},
		{name: "a move prefers its cell", weigher: "CrossCellWeigher", request: move("two", true), want: []float64{-1, -1, 1}},
		{name: "only if it may leave it", weigher: "CrossCellWeigher", request: move("two", false)},
		{name: "and only if it names one", weigher: "CrossCellWeigher", request: move("", true)},
		{name: "no metrics weigh nothing", weigher: "MetricsWeigher"},
		{name: "a missing metric counts unless the multiplier is 0", weigher: "MetricsWeigher", settings: metrics("load=1", "heat=-0.5"), want: []float64{3, -10000, -3}},
		{name: "or the factor is", weigher: "MetricsWeigher", settings: metrics("load=2", "heat=0"), want: []float64{8, 2, 0}},
		{name: "a sum stays finite", weigher: "MetricsWeigher", settings: metrics("wild=10"), want: []float64{1e300, -10000, 0}},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := rawValues(t, scaleOf(t, c.weigher, c.settings), &c.request); !slices.Equal(got, c.want) {
				t.Errorf("%v, want %v", got, c.want)
			}
		})
	}
}

func TestRequiredMetricsBringTheirFilter(t *testing.T) {
	for required, want := range map[string]string{"true": "MetricsFilter", "false": ""} {
		scale := scaleOf(t, "MetricsWeigher", plugin.Settings{"metrics.weight_setting": {"load=1"}, "metrics.required": {required}})
		if scale.Requires != want {
			t.Errorf("required = %s: requires %q, want %q", required, scale.Requires, want)
		}
	}
	if scale := scaleOf(t, "MetricsWeigher", nil); scale.Requires != "" {
		t.Errorf("requires %q with no metrics", scale.Requires)
	}
}

func TestATakenNameCannotBeRegistered(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("no panic")
		}
	}()
	Register(Weigher{Name: "RAMWeigher"})
}

func TestAProgramMayBringItsOwnImageWeigher(t *testing.T) {
	builtIn := slices.Clone(registry)
	defer func() { registry = builtIn }()
	Register(Weigher{Name: "ImagePropertiesWeigher", OverrideKey: "ours"})
	if w, _ := Lookup("ImagePropertiesWeigher"); w.OverrideKey != "ours" || len(All()) != len(builtIn) {
		t.Errorf("got %+v among %d", w, len(All()))
	}
}
