package expression

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// table is a CEL map with texts as keys. It works out only the values that are asked for. Unlike
// cel-go's own maps it lists its keys in order, so that a replay gets the result that the worker did.
type table struct {
	// find returns nil for a key that is missing.
	find func(key string) ref.Val
	// keys returns a new slice, in any order and perhaps with repeats.
	keys func() []string
	// sorted keeps the result of sortedKeys, since an inner loop asks for it at each turn of the outer one.
	sorted []string
}

func tableOf[V any](m map[string]V, convert func(V) ref.Val) *table {
	return &table{
		find: func(key string) ref.Val {
			if value, found := m[key]; found {
				return convert(value)
			}
			return nil
		},
		keys: func() []string { return slices.Collect(maps.Keys(m)) },
	}
}

// remembering makes the table convert each value only once. That pays for values that may be long lists.
func (t *table) remembering() *table {
	convert := t.find
	converted := map[string]ref.Val{}
	t.find = func(key string) ref.Val {
		value, found := converted[key]
		if !found {
			value = convert(key)
			converted[key] = value
		}
		return value
	}
	return t
}

func native[V any](value V) ref.Val { return types.DefaultTypeAdapter.NativeToValue(value) }

func texts(list []string) traits.Lister { return types.NewStringList(types.DefaultTypeAdapter, list) }

// fromJSON converts what a decoder made with UseNumber.
func fromJSON(decoded any) ref.Val {
	switch v := decoded.(type) {
	case map[string]any:
		return tableOf(v, fromJSON).remembering()
	case []any:
		list := make([]ref.Val, len(v))
		for i, element := range v {
			list[i] = fromJSON(element)
		}
		return types.NewRefValList(types.DefaultTypeAdapter, list)
	case json.Number:
		if n, err := v.Int64(); err == nil {
			return types.Int(n)
		}
		f, _ := v.Float64() // infinite when out of range
		return types.Double(f)
	default:
		return native(decoded)
	}
}

func (t *table) sortedKeys() []string {
	if t.sorted == nil {
		keys := t.keys()
		slices.Sort(keys)
		t.sorted = slices.Compact(keys)
	}
	return t.sorted
}

// whole copies the table into one of cel-go's maps, for the rare operations on all of it.
func (t *table) whole() traits.Mapper {
	all := map[ref.Val]ref.Val{}
	for _, key := range t.keys() {
		all[types.String(key)] = t.find(key)
	}
	return types.NewRefValMap(types.DefaultTypeAdapter, all)
}

// The methods below are those of traits.Mapper.

func (t *table) Find(key ref.Val) (ref.Val, bool) {
	text, isText := key.(types.String)
	if !isText {
		return nil, false
	}
	value := t.find(string(text))
	return value, value != nil
}

func (t *table) Contains(key ref.Val) ref.Val {
	_, found := t.Find(key)
	return types.Bool(found)
}

func (t *table) Get(key ref.Val) ref.Val {
	if value, found := t.Find(key); found {
		return value
	}
	return types.NewErr("no such key: %v", key)
}

func (t *table) Iterator() traits.Iterator                    { return texts(t.sortedKeys()).Iterator() }
func (t *table) Size() ref.Val                                { return types.Int(len(t.sortedKeys())) }
func (t *table) Type() ref.Type                               { return types.MapType }
func (t *table) Value() any                                   { return t }
func (t *table) Equal(other ref.Val) ref.Val                  { return t.whole().Equal(other) }
func (t *table) ConvertToType(to ref.Type) ref.Val            { return t.whole().ConvertToType(to) }
func (t *table) ConvertToNative(to reflect.Type) (any, error) { return t.whole().ConvertToNative(to) }
