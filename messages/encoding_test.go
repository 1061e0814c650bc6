package messages

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/vmihailenco/msgpack/v5"
)

// packed is a JSON text as MessagePack, whole numbers as integers.
func packed(t testing.TB, text string) []byte {
	t.Helper()
	dec := json.NewDecoder(strings.NewReader(text))
	dec.UseNumber()
	var tree any
	if err := dec.Decode(&tree); err != nil {
		t.Fatal(err)
	}
	var convert func(any) any
	convert = func(v any) any {
		switch v := v.(type) {
		case json.Number:
			if n, err := v.Int64(); err == nil {
				return n
			}
			f, _ := v.Float64()
			return f
		case map[string]any:
			for key := range v {
				v[key] = convert(v[key])
			}
		case []any:
			for i := range v {
				v[i] = convert(v[i])
			}
		}
		return v
	}
	return pack(t, convert(tree))
}

func pack(t testing.TB, v any) []byte {
	t.Helper()
	payload, err := msgpack.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return payload
}

func inBoth(t testing.TB, text string) map[string][]byte {
	return map[string][]byte{"JSON": []byte(text), "MessagePack": packed(t, text)}
}

const flavor = `"flavor": {"vcpus": 1, "memory_mb": 512}`

var small = Flavor{VCPUs: 1, MemoryMB: 512}

var tolerated = []struct {
	name, text string
	want       Request
}{
	{"null is an absent field", `{` + flavor + `, "image": null, "num_instances": null}`, Request{Flavor: small}},
	{"a count may be a float or a string", `{"flavor": {"vcpus": 4.0, "memory_mb": "4", "swap": ""}}`, Request{Flavor: Flavor{VCPUs: 4, MemoryMB: 4}}},
	{
		"the API's names for a flavor are read, and its other fields ignored",
		`{"flavor": {"vcpus": 1, "ram": 2, "disk": 3, "OS-FLV-EXT-DATA:ephemeral": 4, "properties": {"a": "b"}, "links": [{}]}}`,
		Request{Flavor: Flavor{VCPUs: 1, MemoryMB: 2, RootGB: 3, EphemeralGB: 4, ExtraSpecs: map[string]string{"a": "b"}}},
	},
	{
		"a number or boolean among properties is its text", `{` + flavor + `, "image": {"properties": {"a": true, "b": 2, "c": 1.5, "d": 4.0, "e": null}}}`,
		Request{Flavor: small, Image: &Image{Properties: map[string]string{"a": "true", "b": "2", "c": "1.5", "d": "4.0"}}},
	},
	{
		"a string is a list of one", `{` + flavor + `, "instance_uuids": "vm", "ignore_hosts": "a", "scheduler_hints": {"same_host": "x"}}`,
		Request{Flavor: small, InstanceUUIDs: []string{"vm"}, IgnoreHosts: []string{"a"}, SchedulerHints: map[string][]string{"same_host": {"x"}}},
	},
	{
		"a query may be the list itself", `{` + flavor + `, "scheduler_hints": {"query": [">=", "$free_ram_mb", 1]}}`,
		Request{Flavor: small, SchedulerHints: map[string][]string{"query": {`[">=","$free_ram_mb",1]`}}},
	},
	{"an empty list of filters is not an absent one", `{` + flavor + `, "filters": []}`, Request{Flavor: small, Filters: &[]string{}}},
}

func TestReadingIsTolerantWhereTheMeaningIsPlain(t *testing.T) {
	for _, c := range tolerated {
		for encoding, payload := range inBoth(t, c.text) {
			var got Request
			if err := Unmarshal(payload, &got); err != nil || !reflect.DeepEqual(got, c.want) {
				t.Errorf("%s, in %s: got %+v, %v", c.name, encoding, got, err)
			}
		}
	}
}

func TestWhatIsWrittenReadsTheSame(t *testing.T) {
	for _, c := range tolerated {
		for _, encoding := range []Encoding{JSON, MessagePack} {
			payload, err := encoding.Marshal(c.want)
			var got Request
			err = errors.Join(err, Unmarshal(payload, &got))
			if err != nil || !reflect.DeepEqual(got, c.want) || EncodingOf(payload) != encoding {
				t.Errorf("%s, in encoding %d: got %+v, %v", c.name, encoding, got, err)
			}
		}
	}
}

func wantInvalid(t *testing.T, payload []byte, message any, words string) {
	t.Helper()
	invalid, ok := errors.AsType[*Error](Unmarshal(payload, message))
	if !ok || invalid.Code != InvalidRequest || !strings.Contains(invalid.Message, words) {
		t.Errorf("%.80q: got %v, want InvalidRequest with %q", payload, invalid, words)
	}
}

var refused = map[string]string{
	`{}`:                         "flavor: is required",
	`{"flavor": {"vcpu": 1}}`:    "flavor.vcpus: is required",
	`{"flavor": {"vcpus": -1}}`:  "flavor.vcpus: must be a whole number",
	`{"flavor": {"vcpus": 1.5}}`: "flavor.vcpus: must be a whole number",
	`{"flavor": {"ram": "NaN"}}`: "flavor.ram: must be a whole number",
	`{"flavor": {"ram": true}}`:  "flavor.ram: must be a whole number",
	`{"zone": "a"}`:              `did you mean "availability_zone"?`,
	`{"flavor": []}`:             "flavor: must be a map, not a list",

	`{"flavor": {"ram": 1099511627777}}`:                                   "flavor.ram: must be a whole number from 0 to 1099511627776",
	`{"flavor": {"ram": 1, "memory_mb": 2}}`:                               "must agree with",
	`{"availability_zome": "a"}`:                                           `availability_zome: is no known field; did you mean "availability_zone"?`,
	`{"instance_group": {"policy": "affinity", "member": []}}`:             `did you mean "members"?`,
	`{"instance_group": {"policy": "near"}}`:                               "instance_group.policy: must be affinity,",
	`{"instance_uuids": ["a", "b", "a"]}`:                                  `"a" is there twice`,
	`{"instance_uuids": ["a", ""]}`:                                        "instance_uuids[1]: must not be empty",
	`{"num_instances": 1001}`:                                              "num_instances: must be a whole number from 1 to 1000",
	`{` + flavor + `, "num_instances": 2, "instance_uuids": ["a"]}`:        "num_instances is 2",
	`{"retry": {"hosts": [["a"]]}}`:                                        "retry.hosts[0]: must be [host, node]",
	`{"request_id": "` + strings.Repeat("x", 256) + `"}`:                   "request_id: must be at most 255 bytes",
	`{"\u001b[31m": 1}`:                                                    `"\x1b[31m": is no known field`,
	`{"image": ` + strings.Repeat("[", 32) + strings.Repeat("]", 32) + `}`: "image: must be nested at most 32 deep",
}

func TestReadingIsLoudWhereItIsNot(t *testing.T) {
	for text, words := range refused {
		for _, payload := range inBoth(t, text) {
			wantInvalid(t, payload, new(Request), words)
		}
	}
	for text, words := range map[string]string{
		`{"flavor": `:                        "must be valid JSON",
		`{} {}`:                              "must end after its map",
		`[1]`:                                "must be a map",
		"{\"request_id\": \"\xff\"}":         "UTF-8",
		`{"dry_run": true, "dry_run": true}`: `the key "dry_run" once`,
		"\x80\x00":                           "must end after its map",
		"\x81\x01\x01":                       "strings as its maps' keys",
		"\x81\xa1\xff\x01":                   "UTF-8",
		"{" + strings.Repeat(" ", 256<<10):   "at most 262144 bytes",
	} {
		wantInvalid(t, []byte(text), new(Request), words)
	}
	for _, number := range []any{math.NaN(), math.Inf(1), uint64(math.MaxUint64), int8(-1)} {
		wantInvalid(t, pack(t, map[string]any{"flavor": map[string]any{"vcpus": number}}), new(Request), "flavor.vcpus")
	}
	wantInvalid(t, []byte(`{"host": "a", "disable": true}`), new(UpdateService), `did you mean "disabled"?`)
	wantInvalid(t, []byte(`{"aggregates": [{"name": "x", "hosts": ["a b"]}]}`), new(UpdateAggregates), "aggregates[0].hosts[0]")
	wantInvalid(t, nil, new(Release), "instance_uuids: is required")
}

func TestLengthsInAPayloadAllocateNothing(t *testing.T) {
	for _, payload := range []string{"\xdf\xff\xff\xff\xff", "\x81\xa1a\xdd\xff\xff\xff\xff", "\x81\xa1a\xdb\xff\xff\xff\xff", "\x81\xa1a\xc9\xff\xff\xff\xff\xff"} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		wantInvalid(t, []byte(payload), new(Request), "payload")
		wantInvalid(t, []byte(payload), new(Reply), "payload")
		runtime.ReadMemStats(&after)
		if after.TotalAlloc-before.TotalAlloc > 256<<10 {
			t.Errorf("%q took %d bytes", payload, after.TotalAlloc-before.TotalAlloc)
		}
	}
}

func TestJSONMayBeginWithABOMOrBeEmpty(t *testing.T) {
	for _, text := range []string{"", "\ufeff \r\n{}", " \n"} {
		if err := Unmarshal([]byte(text), new(Query)); err != nil || EncodingOf([]byte(text)) != JSON {
			t.Errorf("%q: %v", text, err)
		}
	}
}

const fullReport = `{"host": "a.b", "vcpus": 8, "memory_mb": "1024", "disk_available_least": -3, "cpu_allocation_ratio": 0, "news": [1],
	"cpu_info": "{\"arch\": \"x86_64\"}", "stats": {"n": 1}, "metrics": {"m": 0.5}, "resources": {"VGPU": {"total": 2}},
	"supported_instances": [["x86_64", "kvm", "hvm"]], "updated_at": "2026-01-01T01:00:00+01:00",
	"numa_topology": {"cells": [{"id": 0, "memory_mb": 1024, "pcpuset": [1, 0, 1], "siblings": [[0, 1], [1, 0]]}]},
	"pci_device_pools": [{"vendor_id": "10de", "product_id": "1eb8", "numa_node": -1, "count": 1}]}`

func TestReports(t *testing.T) {
	midnight := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	want := &NodeReport{
		Host: "a.b", Node: "a.b", VCPUs: 8, MemoryMB: 1024, DiskAvailableLeast: new(int64(-3)), CPUInfo: `{"arch":"x86_64"}`,
		Stats: map[string]string{"n": "1"}, Metrics: map[string]float64{"m": 0.5}, Resources: map[string]Inventory{"VGPU": {Total: 2}},
		SupportedInstances: [][3]string{{"x86_64", "kvm", "hvm"}}, UpdatedAt: &Time{midnight},
		NUMATopology:   &NUMATopology{Cells: []NUMACell{{MemoryMB: 1024, PCPUSet: []int64{0, 1}, Siblings: [][]int64{{0, 1}}}}},
		PCIDevicePools: []PCIPool{{VendorID: "10de", ProductID: "1eb8", Count: 1}},
	}
	payloads := inBoth(t, fullReport)
	payloads["our own MessagePack"], _ = MessagePack.Marshal(want)
	for encoding, payload := range payloads {
		if got, err := UnmarshalReport("a.b", payload); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", encoding, got, err)
		}
		if _, err := UnmarshalReport("a", payload); err == nil {
			t.Errorf("%s: a report of another host was taken", encoding)
		}
	}
	got, err := UnmarshalReport("a", pack(t, map[string]any{"host": "a", "vcpus": 1, "memory_mb": 1, "updated_at": midnight, "ram_allocation_ratio": float32(1.1)}))
	if err != nil || !got.UpdatedAt.Equal(midnight) || got.RAMAllocationRatio != 1.1 {
		t.Errorf("a timestamp and a float32: got %+v, %v", got, err)
	}
	for field, words := range map[string]string{
		`"ram_allocation_ratio": 1000001`: "ram_allocation_ratio: must be a number from 0 to 1000000",
		`"cpu_info": "fast"`:              "cpu_info: must be a map",
		`"updated_at": "yesterday"`:       "updated_at: must be an RFC 3339 time",
		`"resources": {"VGPU": {}}`:       "resources.VGPU.total: is required",
		`"numa_topology": {"cells": [{"id": 0, "memory_mb": 1, "pcpuset": [1]}, {"id": 1, "memory_mb": 1, "pcpuset": [1]}]}`: "each dedicated CPU in one pcpuset",
	} {
		wantInvalid(t, fmt.Appendf(nil, `{"host": "a", "vcpus": 1, "memory_mb": 1, %s}`, field), new(NodeReport), words)
	}
}

func TestHeartbeats(t *testing.T) {
	for _, c := range []struct {
		host, payload string
		valid         bool
	}{
		{"a.b", ``, true}, {"a", `{"host": "a", "uptime": 3}`, true},
		{"a", `{"host": "b"}`, false}, {"a", `{"stream": "x", "seq": 1}`, false}, {"*", ``, false}, {"a..b", ``, false},
	} {
		if err := CheckHeartbeat(c.host, []byte(c.payload)); (err == nil) != c.valid {
			t.Errorf("%q on %q: %v", c.payload, c.host, err)
		}
	}
}

func TestTimesAreStringsInMessagePackToo(t *testing.T) {
	want := ClaimsReply{Claims: []ClaimRow{{ExpiresAt: &Time{time.Date(2026, 1, 1, 0, 10, 0, 0, time.UTC)}}, {}}}
	payload, err := MessagePack.Marshal(want)
	var got ClaimsReply
	err = errors.Join(err, Unmarshal(payload, &got))
	if err != nil || !reflect.DeepEqual(got, want) || !bytes.Contains(payload, []byte("2026-01-01T00:10:00Z")) {
		t.Errorf("got %+v from %q, %v", got, payload, err)
	}
}

// FuzzUnmarshal checks that no payload panics, and that a valid one means the same as JSON.
func FuzzUnmarshal(f *testing.F) {
	texts := []string{fullReport, `{"aggregates": [{"name": "a", "hosts": "h", "metadata": {"k": 1}}]}`}
	for _, c := range tolerated {
		texts = append(texts, c.text)
	}
	for text := range refused {
		texts = append(texts, text)
	}
	for _, text := range texts {
		f.Add([]byte(text))
		f.Add(packed(f, text))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		text, textErr := ToJSON(payload)
		for _, zero := range []any{Request{}, NodeReport{}, Heartbeat{}, Release{}, UpdateAggregates{}, DeleteAggregate{}, UpdateService{}, DeleteNode{}, Query{}, AggregatesQuery{}} {
			got, again := reflect.New(reflect.TypeOf(zero)).Interface(), reflect.New(reflect.TypeOf(zero)).Interface()
			if err := Unmarshal(payload, got); err != nil {
				if _, ok := errors.AsType[*Error](err); !ok {
					t.Fatalf("%T: the error %v is no *Error", zero, err)
				}
			} else if textErr == nil && len(text) <= MaxRequestBytes && (Unmarshal(text, again) != nil || !reflect.DeepEqual(got, again)) {
				t.Fatalf("%T: %+v became %s, which reads %+v", zero, got, text, again)
			}
		}
	})
}
