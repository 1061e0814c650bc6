package openstack

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/worker/internal/spec"
	"github.com/novasched/novasched/worker/openstack/objects"
	"github.com/novasched/novasched/worker/openstack/oslo"
	"github.com/novasched/novasched/worker/openstack/placement"
)

type object = map[string]any

// recorded is one line of testdata.
type recorded struct {
	Key     string `json:"routing_key"`
	Message object `json:"oslo.message"`
}

func scenario(t *testing.T, name string) (lines []recorded) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name+".jsonl"))
	must(t, err)
	for line := range strings.Lines(string(text)) {
		var r recorded
		must(t, json.Unmarshal([]byte(line), &r))
		lines = append(lines, r)
	}
	return lines
}

// lastCall returns a scenario's last call of the scheduler.
func lastCall(t *testing.T, name string) (call recorded) {
	for _, r := range scenario(t, name) {
		if r.Key == "scheduler" {
			call = r
		}
	}
	return call
}

func (r recorded) spec() object {
	return r.Message["args"].(object)["spec_obj"].(object)["nova_object.data"].(object)
}

func (r recorded) decode(t *testing.T) *oslo.Message {
	t.Helper()
	body, err := oslo.Encode(r.Message)
	must(t, err)
	m, err := oslo.Decode(body)
	must(t, err)
	return m
}

func (r recorded) call(t *testing.T) *objects.Call {
	t.Helper()
	call, err := objects.ReadCall(r.decode(t))
	must(t, err)
	return call
}

func versioned(data object) object {
	return object{"nova_object.name": "Any", "nova_object.version": "1.0", "nova_object.data": data}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, what string, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func expectIn(t *testing.T, text any, part string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(text), part) {
		t.Fatalf("%q is not in: %v", part, text)
	}
}

func asJSON(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

// plain drops the lists of changed fields, and reads the JSON inside allocation_request.
func plain(value any) any {
	fields, isMap := value.(object)
	if !isMap {
		return value
	}
	delete(fields, "nova_object.changes")
	for name, field := range fields {
		if name == "allocation_request" {
			_ = json.Unmarshal([]byte(field.(string)), &field)
		}
		fields[name] = plain(field)
	}
	return fields
}

// Given Nova's node, we must ask Placement for the same amounts, and write the same Selection.
func TestEveryRecordedCallGivesNovasSelection(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.jsonl")
	specs, err := spec.New(plugin.Settings{})
	must(t, err)
	compared := 0
	for _, file := range files {
		lines := scenario(t, strings.TrimSuffix(filepath.Base(file), ".jsonl"))
		for i, line := range lines {
			if line.Key != "scheduler" {
				continue
			}
			spec := line.call(t).Spec
			request := spec.Request()
			expect(t, file+" passes on a secret", strings.Contains(asJSON(request), "SCRUBBED"), false)
			if lines[i+1].Message["result"] == nil {
				continue
			}
			novas := lines[i+1].Message["result"].([]any)[0].([]any)[0].(object)
			data := novas["nova_object.data"].(object)
			var allocation *placement.Allocation
			must(t, json.Unmarshal([]byte(data["allocation_request"].(string)), &allocation))
			var ours any
			must(t, json.Unmarshal([]byte(asJSON(spec.Select(objects.Target{
				Host: data["service_host"].(string), Node: data["nodename"].(string), UUID: data["compute_node_uuid"].(string),
				Cell: data["cell_uuid"].(string), Zone: data["availability_zone"].(string), CPURatio: 16, RAMRatio: 1.5, NUMAChecked: true,
			}, allocation))), &ours))
			compared++
			if !reflect.DeepEqual(plain(ours), plain(novas)) {
				t.Errorf("%s:\n got %s\nwant %s", file, asJSON(ours), asJSON(novas))
			}
			if allocation != nil {
				built, err := specs.Build(&request)
				must(t, err)
				demand := map[string]int64{}
				for _, amount := range built.Demand {
					demand[amount.Class] = amount.N
				}
				expectSameAmounts(t, spec.Query(demand), allocation)
			}
		}
	}
	expect(t, "more than 30 selections were compared", compared > 30, true)
}

func expectSameAmounts(t *testing.T, query placement.Query, allocation *placement.Allocation) {
	t.Helper()
	asked := map[string]int64{}
	taken := map[string]int64{}
	groups := maps.Clone(allocation.Mappings)
	for _, group := range query.Groups {
		delete(groups, group.Suffix)
		for class, n := range group.Resources {
			asked[class] += n
		}
	}
	for _, share := range allocation.Providers {
		for class, n := range share.Resources {
			taken[class] += n
		}
	}
	expect(t, "amounts, and groups that were not asked for", []any{asked, len(groups)}, []any{taken, 0})
}

func TestTypedImagePropertiesBecomeGlancesTexts(t *testing.T) {
	r := lastCall(t, "create")
	r.spec()["image"].(object)["nova_object.data"].(object)["properties"] = versioned(object{
		"hw_numa_nodes": 2, "hw_numa_cpus": [][]int{{0, 1}, {2}}, "hw_numa_mem": []int{256, 128}, "hw_mem_encryption": true, "os_distro": "debian",
		"traits_required": []string{"HW_CPU_X86_AVX"}, "img_signature": "long", "img_mappings": []object{{"device": "sda"}},
	})
	spec := r.call(t).Spec
	request := spec.Request()
	expect(t, "properties", request.Image.Properties, map[string]string{
		"hw_numa_nodes": "2", "hw_numa_cpus.0": "0,1", "hw_numa_cpus.1": "2", "hw_numa_mem.0": "256", "hw_numa_mem.1": "128",
		"hw_mem_encryption": "True", "os_distro": "debian", "trait:HW_CPU_X86_AVX": "required",
	})
	expect(t, "a claim alone would do", spec.Query(map[string]int64{"VCPU": 1}).Plain(), false)
}

func TestABadCallIsRefusedWithoutItsText(t *testing.T) {
	for want, change := range map[string]func(recorded){
		"only 4.5 is known":              func(r recorded) { r.Message["version"] = "4.6" },
		"only 1.x is known":              func(r recorded) { r.Message["args"].(object)["spec_obj"].(object)["nova_object.version"] = "2.0" },
		"it has no version":              func(r recorded) { r.Message["version"] = "sesame" },
		"its method is not":              func(r recorded) { r.Message["method"] = "sesame" },
		"is_bfv has the wrong type":      func(r recorded) { r.spec()["is_bfv"] = "sesame" },
		"not a list of uuids":            func(r recorded) { r.Message["args"].(object)["instance_uuids"] = []string{"../sesame"} },
		"no RequestSpec with a flavor":   func(r recorded) { delete(r.spec(), "flavor") },
		"not the JSON that was expected": func(r recorded) { r.Message["args"] = "sesame" },
	} {
		r := lastCall(t, "resize")
		change(r)
		_, err := objects.ReadCall(r.decode(t))
		expectIn(t, err, want)
		expect(t, "the error quotes the call", strings.Contains(err.Error(), "sesame"), false)
	}
	for _, body := range []string{"", "sesame", `{"oslo.version":"2.0","oslo.message":"sesame"}`, `{"oslo.version":"3.0","oslo.message":"{}"}`} {
		if _, err := oslo.Decode([]byte(body)); err == nil || strings.Contains(err.Error(), "sesame") {
			t.Errorf("%q: got %v", body, err)
		}
	}
}
