package importer

import (
	"cmp"
	"math"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/importer/sheet"
)

// facts holds what is known of a node, by field. What no file gave is absent, never zero.
type facts map[string]any

func readFacts(r *sheet.Row) facts {
	known := facts{}
	for _, f := range hostFields {
		if value := f.read(r, f.keys); value != nil {
			known[f.name] = value
		}
	}
	for _, c := range r.Cells {
		name := cmp.Or(c.Field, c.Header)
		match := sheet.MemberPattern.FindStringSubmatch(name)
		if match == nil || r.Find(c.Key) == nil {
			continue
		}
		switch match[1] {
		case "resources":
			known["resources:"+strings.ToUpper(match[2])] = *r.Count(sheet.Things, math.Floor, c.Key)
		case "resources_used":
			known["resources_used:"+strings.ToUpper(match[2])] = *r.Count(sheet.Things, math.Ceil, c.Key)
		case "stats", "aggregate":
			known[name] = r.Text(c.Key)
		case "metrics":
			known[name] = *r.Number(c.Key)
		}
	}
	known.unify()
	return known
}

// unify keeps one field for what exports say in two ways.
func (f facts) unify() {
	f.unifyStates()
	for free, total := range map[string]string{"free_ram_mb": "memory_mb", "free_disk_gb": "local_gb"} {
		if f.has(free) && f.has(total) {
			f.fill(facts{total + "_used": f.count(total) - f.count(free)})
		}
		delete(f, free)
	}
}

func (f facts) has(name string) bool { return f[name] != nil }

func (f facts) text(name string) string { return as[string](f[name]) }

func (f facts) count(name string) int64 { return as[int64](f[name]) }

func (f facts) list(name string) []string { return as[[]string](f[name]) }

// members returns the texts of the fields that are named GROUP:KEY, by their keys.
func (f facts) members(group string) map[string]string {
	texts := map[string]string{}
	for name := range f {
		if key, found := strings.CutPrefix(name, group+":"); found {
			texts[key] = f.text(name)
		}
	}
	return texts
}

func as[T any](value any) T {
	typed, _ := value.(T)
	return typed
}

// fill adds the facts that are not known yet.
func (f facts) fill(others facts) {
	for name, value := range others {
		if !f.has(name) {
			f[name] = value
		}
	}
}

// report is checked by the very rules that a worker applies, which ignore the facts of a service.
func (f facts) report() (*messages.NodeReport, error) {
	fields := map[string]any{}
	for name, value := range f {
		if !strings.Contains(name, ":") {
			fields[name] = value
		}
	}
	for name, value := range f {
		switch group, member, _ := strings.Cut(name, ":"); {
		case member == "":
		case group == "resources":
			child(child(fields, group), member)["total"] = value
		case group == "resources_used":
			child(child(fields, "resources"), member)["used"] = value
		default:
			child(fields, group)[member] = value
		}
	}
	// A node with no usage still keeps what it reserves.
	for _, total := range []string{"vcpus", "memory_mb", "local_gb"} {
		facts(fields).fill(facts{total + "_used": f[total+"_reserved"]})
	}
	payload, err := json.Marshal(fields, json.Deterministic(true))
	if err != nil {
		return nil, err
	}
	return messages.UnmarshalReport(f.text("host"), payload)
}

// child returns the map under a key, which it makes if there is none.
func child(parent map[string]any, key string) map[string]any {
	if as[map[string]any](parent[key]) == nil {
		parent[key] = map[string]any{}
	}
	return as[map[string]any](parent[key])
}

func orZero[T any](value *T) (zero T) {
	if value == nil {
		return zero
	}
	return *value
}
