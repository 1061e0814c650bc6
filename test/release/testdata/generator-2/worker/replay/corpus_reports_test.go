package replay

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

// fullReport has every field of format 2, and those that later formats read.
const fullReport = `{"host": "a", "node": "a.1", "vcpus": 8, "memory_mb": 16384, "local_gb": 100,
 "vcpus_used": 2, "memory_mb_used": 2560, "local_gb_used": 21, "vcpus_reserved": 1, "memory_mb_reserved": 512, "local_gb_reserved": 1,
 "cpu_allocation_ratio": 4, "ram_allocation_ratio": 1.5, "disk_allocation_ratio": 1.1, "disk_available_least": -3,
 "instances": ["vm1"], "num_instances": 2, "num_io_ops": 1, "failed_builds": 3,
 "resources": {"VGPU": {"total": 4, "used": 2, "reserved": 1, "allocation_ratio": 2}},
 "traits": ["CUSTOM_A"], "host_ip": "192.0.2.1", "hypervisor_type": "QEMU", "hypervisor_version": 7002000, "cell": "cell1",
 "cpu_info": {"arch": "x86_64"}, "supported_instances": [["x86_64", "kvm", "hvm"]], "stats": {"k": "v"}, "metrics": {"cpu.percent": 0.5},
 "numa_topology": {"cells": [{"id": 0, "socket": 0, "cpuset": [0], "pcpuset": [3, 2], "pinned_cpus": [2], "siblings": [[2, 3]],
  "memory_mb": 16384, "memory_mb_used": 2048, "vcpus_used": 1, "mempages": [{"size_kb": 2048, "total": 64, "used": 2, "reserved": 1}]}]},
 "pci_device_pools": [{"vendor_id": "8086", "product_id": "154c", "dev_type": "type-VF", "numa_node": 0, "count": 2, "physical_network": "physnet1"}],
 "updated_at": "2999-01-01T00:00:00Z",
 "storage_pool": "ceph",
 "instance_sizes": [{"instance_uuid": "vm1", "state": "stopped", "name": "web", "vcpus": 1, "memory_mb": 2048, "disk_gb": 20, "extra_specs": {"hw:cpu_policy": "dedicated"}}]}`

// absent as a value removes the field.
type absent struct{}

var oddValues = []any{
	absent{}, nil, "", " 4 ", "0x10", "NaN", "true", "two words", strings.Repeat("é", 128), true, 0, -1, 4.0, 1.5, 1e6 + 1, 65536,
	int64(1) << 40, int64(1)<<40 + 1, []any{}, []any{1, 1}, []any{"x", "x"}, map[string]any{}, map[string]any{"x": nil},
}

// vary calls visit once for each odd value in each place of a tree, while the tree has it there.
func vary(tree any, visit func()) {
	switch tree := tree.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(tree)) {
			kept := tree[key]
			for _, tree[key] = range oddValues {
				if _, gone := tree[key].(absent); gone {
					delete(tree, key)
				}
				visit()
			}
			tree[key] = kept
			vary(kept, visit)
		}
	case []any:
		kept := tree[0]
		for _, tree[0] = range oddValues[1:] {
			visit()
		}
		tree[0] = kept
		vary(kept, visit)
	}
}

func packed(t testing.TB, tree any) []byte {
	var out bytes.Buffer
	check(t, msgpack.NewEncoder(&out).SetSortMapKeys(true).Encode(tree))
	return out.Bytes()
}

// oddReports has every field with every kind of value, and every cause of a drop.
func oddReports(t *testing.T) *simulation {
	s := newCorpus(t, 1, 2)
	var tree map[string]any
	check(t, json.Unmarshal([]byte(fullReport), &tree))
	vary(tree, func() {
		if s.random.IntN(2) == 0 {
			s.store("a", packed(t, tree))
		} else {
			s.store("a", []byte(asJSON(tree)))
		}
	})
	for _, good := range [][]byte{[]byte(fullReport), packed(t, tree)} {
		for range 250 {
			at := s.random.IntN(len(good))
			changed := slices.Clone(good)
			changed[at] = byte(s.random.IntN(256))
			s.store("a", pick(s, changed, changed, good[:at], slices.Delete(slices.Clone(good), at, at+1)))
		}
		s.batch(&messages.DeleteNode{Host: "a"})
	}
	for _, fields := range oddFields() {
		s.store("b", []byte(`{"host": "b", "vcpus": 1, "memory_mb": 1, `+fields+`}`))
	}
	for _, value := range []any{
		math.NaN(), math.Inf(1), float32(0.1), math.Copysign(0, -1), 1e20, uint64(math.MaxUint64), []byte("4"), "\xff", epoch.Add(time.Second),
		msgpack.RawMessage{0xd4, 5, 0}, msgpack.RawMessage{0xc7, 20, 0xff}, msgpack.RawMessage{0xc1}, msgpack.RawMessage{0x81, 1, 1},
		msgpack.RawMessage{0xdd, 0xff, 0xff, 0xff, 0xff}, msgpack.RawMessage{0xdb, 0x7f, 0xff, 0xff, 0xff},
		msgpack.RawMessage(append(bytes.Repeat([]byte{0x91}, 40), 1)), msgpack.RawMessage{1, 1}, map[string]any{"x": math.NaN(), "y": []any{true, nil, 1}},
	} {
		for _, field := range []string{"local_gb", "ram_allocation_ratio", "updated_at", "cpu_info", "instance_sizes", "storage_pool"} {
			s.store("b", packed(t, map[string]any{"host": "b", "vcpus": 1, "memory_mb": 1, field: value}))
		}
	}
	for _, payload := range []string{"", "{}", "[]", "\ufeff \n" + fullReport, fullReport + " x", "\x80\x00", `{"host":`, "{\"node\": \"\xff\"}", strings.Repeat(" ", 1<<20) + "{}"} {
		s.store("a", []byte(payload))
	}
	for _, host := range []string{"c", "a.*", "a\u00a0b", "a..b", "münchen.example", strings.Repeat("h", 255), strings.Repeat("h", 300)} {
		s.store(host, []byte(fullReport))
		s.store(host, []byte(asJSON(messages.NodeReport{Host: host, VCPUs: 1, MemoryMB: 1})))
	}
	s.oddBatches()
	return s
}

func oddFields() []string {
	many := func(n int, format string) string {
		items := make([]string, n)
		for i := range items {
			items[i] = fmt.Sprintf(format, i+1)
		}
		return "[" + strings.Join(items, ",") + "]"
	}
	cells := func(list string) string { return `"numa_topology": {"cells": ` + list + `}` }
	cell := func(fields string) string { return cells(`[{"id": 0, "memory_mb": 1, ` + fields + `}]`) }
	const pool = `{"vendor_id": "1", "product_id": "%d", "count": 1, "numa_node": -1}`
	return []string{
		`"storage_pool": "a", "storage_pool": "b"`, `"storage_pool": {"name": "ceph", "total_gb": 100}`, `"storage_pool": "` + strings.Repeat("p", 256) + `"`,
		`"instance_sizes": [{"instance_uuid": "s", "vcpus": 1, "memory_mb": 1, "state": "active"}, {"instance_uuid": "s", "vcpus": 2, "memory_mb": 1}]`,
		`"instance_sizes": [{"instance_uuid": "s", "vcpus": 3, "memory_mb": 1, "state": "no such state"}]`,
		`"instance_sizes": [{"instance_uuid": "s", "vcpus": 4, "memory_mb": 1, "state": "paused", "state": "error"}]`,
		`"instances": ["0A1B2C3D-0000-4000-8000-00000000ABCD", "0a1b2c3d-0000-4000-8000-00000000abcd", "0a1b2c3d00004000800000000000abcd"]`,
		`"vcpus": 2`, `"vcpus": null`, `"stats": {"k": 1, "k": 2}`, `"instance_sizes": [], "instance_sizes": 1`, `"stats": {"a": 1.50, "b": false}`,
		`"stats": {"` + strings.Repeat("k", 256) + `": "v"}`, `"metrics": {"a\nb": "x"}`, `"metrics": {"": 1e999}`,
		`"resources": {"VCPU": {"total": 1}}`, `"resources": {"MEMORY_MB": {"total": 1}}`, `"resources": {"DISK_GB": {"total": 1}}`, `"resources": {"PCPU": {"total": 1}}`,
		`"cpu_info": "{\"arch\": \"x86_64\", \"features\": [\"avx\", 1.0]}"`, `"cpu_info": "{broken"`, `"instances": "vm9"`, `"traits": ["B", "A", "B"]`,
		`"x": ` + strings.Repeat("[", 31) + strings.Repeat("]", 31), `"x": ` + strings.Repeat("[", 32) + strings.Repeat("]", 32),
		`"updated_at": "2026-01-01T01:00:00.5+01:00"`, `"updated_at": "2020-01-01T00:00:00Z", "local_gb": 7`, `"updated_at": "1900-01-01T00:00:00Z"`, `"updated_at": "2026-01-01"`,
		cells(many(128, `{"id": %d, "memory_mb": 1}`)), cells(many(129, `{"id": %d, "memory_mb": 1}`)), cells(many(2, `{"id": 0, "memory_mb": %d}`)),
		cells(many(2, `{"id": %d, "memory_mb": 1, "pcpuset": [1]}`)), cell(`"pcpuset": [65535], "pinned_cpus": [7]`),
		cell(`"siblings": [[1, 0], [0, 1]]`), cell(`"siblings": [[0, 1], [1, 2]]`),
		cell(`"mempages": ` + many(16, `{"size_kb": %d}`)), cell(`"mempages": ` + many(17, `{"size_kb": %d}`)), cell(`"mempages": ` + many(2, `{"size_kb": 4, "total": %d}`)),
		`"pci_device_pools": ` + many(1024, pool), `"pci_device_pools": ` + many(1025, pool), `"local_gb": 1`,
	}
}

// oddBatches has what no sound worker writes, and what only days bring about.
func (s *simulation) oddBatches() {
	sealed := func(body string) []byte {
		return binary.BigEndian.AppendUint32([]byte(body), crc32.Checksum([]byte(body), crc32.MakeTable(crc32.Castagnoli)))
	}
	empty := (&state.Batch{Worker: "odd", Number: 1, Format: 2}).Encode(nil)
	header := string(empty[:len(empty)-4])
	damaged := [][]byte{[]byte("hello"), empty[:len(empty)-1], sealed(header + "\x03\x09a")}
	// Later formats give these tags a meaning. In a batch of format 2 they are damage.
	for tag := byte(14); tag < 26; tag++ {
		damaged = append(damaged, sealed(header+string([]byte{tag, 0})), sealed(header+string([]byte{tag, 1, 'x', 3, 1, 'b'})))
	}
	for _, payload := range damaged {
		s.store("", payload)
	}
	// A late batch of format 1 is still read, and does not take the state back.
	old := &state.Batch{Worker: "late", Number: 1}
	s.store("", old.Encode(old.AppendOp(nil, &messages.Heartbeat{Host: "late"})))
	for id := range uint64(40) {
		s.batch(&state.Config{ID: id + 1, Text: "{}"})
	}
	for _, name := range []string{"one", "two", "one"} {
		s.batch(&messages.UpdateAggregates{Aggregates: []messages.Aggregate{{Name: name, Hosts: []string{"b", "unknown"}, Metadata: map[string]string{"ram_allocation_ratio": name}}}})
	}
	s.batch(state.Dropped("stray", messages.CheckHeartbeat("stray", []byte(`{"host": "other"}`))), &messages.Heartbeat{Host: "quiet"}, &messages.Heartbeat{Host: "b"})
	for _, gap := range []time.Duration{time.Hour, 22 * time.Hour, 2 * time.Hour} {
		s.now = s.now.Add(gap)
		s.store("", empty)
	}
}

// repeat stores a report without moving the clock, which keeps a long journal small.
func (s *simulation) repeat(host string, payload []byte) {
	now := s.now
	s.store(host, payload)
	s.now, s.entries[len(s.entries)-1].Time = now, now
}

// limits passes a limit in format 1, upgrades, and then meets each limit that a test can afford.
func limits(t *testing.T) *simulation {
	s := newCorpus(t, 2, 1)
	ironic := func(node int) {
		s.repeat("ironic", fmt.Appendf(nil, `{"host":"ironic","node":"%05d","vcpus":1,"memory_mb":1}`, node))
	}
	for node := range 20_002 {
		ironic(node)
	}
	s.format = 2
	s.batch(new(messages.UpgradeJournal))
	for node := range 4 {
		ironic(20_001)
		ironic(30_000)
		s.batch(&messages.DeleteNode{Host: "ironic", Node: fmt.Sprintf("%05d", node)})
	}
	ironic(30_001)
	ironic(30_002)

	ids := make([]string, 90_000)
	for i := range ids {
		ids[i] = fmt.Sprintf("%05d", i)
	}
	full := func(node, instances int) {
		s.store("full", packed(t, map[string]any{"host": "full", "node": fmt.Sprint(node), "vcpus": 1, "memory_mb": 1, "instances": ids[:instances]}))
	}
	for node := range 5 {
		full(node, len(ids))
	}
	last := (64<<20 - 6*1024 - 5*133*len(ids)) / 133
	full(5, last+1)
	full(5, last)
	full(5, last+1)
	s.batch(&messages.DeleteNode{Host: "full"})

	names := func(first string, count int) (hosts []string) {
		for _, id := range ids[:count] {
			hosts = append(hosts, first+id)
		}
		return hosts
	}
	for _, first := range []string{"x", "y"} {
		var beats []state.Op
		for _, host := range names(first, 50_001) {
			beats = append(beats, &messages.Heartbeat{Host: host})
		}
		s.batch(beats...)
	}
	s.store("stray", []byte("{}"))
	for _, first := range []string{"v", "w", "z"} {
		s.batch(&messages.UpdateAggregates{Aggregates: []messages.Aggregate{{Name: first, Hosts: names(first, 75_000)}}})
	}
	s.batch(&messages.UpdateService{Host: "new", Disabled: new(true)}, &messages.UpdateService{Host: "x00001", Disabled: new(true)})
	return s
}

// largeSpecs gives one host more extra specs than its reports may weigh. Format 2 does not count them.
func largeSpecs(t *testing.T) *simulation {
	s := newCorpus(t, 4, 2)
	for node := range 72 {
		var sizes []map[string]any
		for i := range 60 {
			id := fmt.Sprint("vm", node, "-", i)
			specs := map[string]string{"note": id + strings.Repeat("x", 16_000)}
			sizes = append(sizes, map[string]any{"instance_uuid": id, "vcpus": 1, "memory_mb": 1, "extra_specs": specs})
		}
		s.store("heavy", packed(t, map[string]any{"host": "heavy", "node": fmt.Sprint(node), "vcpus": 64, "memory_mb": 64, "instance_sizes": sizes}))
	}
	return s
}
