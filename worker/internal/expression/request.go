package expression

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

// requestAttribute is one name under request, or the presence of one, which is named as in has(request.image).
type requestAttribute struct {
	typ *cel.Type
	get func(*plugin.RequestSpec) ref.Val
}

const requestHints = "request.scheduler_hints"

// requestAttributes has the fields of messages.Request under their names in the protocol, and what follows from them.
var requestAttributes = func() map[string]requestAttribute {
	type spec = *plugin.RequestSpec
	all := map[string]requestAttribute{}
	addFields(all, "request", reflect.TypeFor[messages.Request](), nil)
	// A dry run and an explanation must get the answer that the request itself would.
	for _, name := range []string{"request.dry_run", "request.explain"} {
		delete(all, name)
		delete(all, presenceOf(name))
	}
	for name, derived := range map[string]requestAttribute{
		"request.num_instances":    {cel.IntType, func(s spec) ref.Val { return types.Int(len(s.InstanceUUIDs)) }},
		"request.image.properties": {mapOf(cel.StringType), func(s spec) ref.Val { return tableOf(s.ImageProperties, native) }},
		"request.required_traits":  {textList, func(s spec) ref.Val { return texts(s.RequiredTraits) }},
		"request.forbidden_traits": {textList, func(s spec) ref.Val { return texts(s.ForbiddenTraits) }},
		"request.resources":        {mapOf(cel.IntType), demand},
	} {
		all[name] = derived
	}
	return all
}()

func presenceOf(name string) string { return "has(" + name + ")" }

// addFields declares the fields of a struct. Those of a struct that is absent read as zero.
func addFields(all map[string]requestAttribute, prefix string, parent reflect.Type, path []int) {
	for field := range parent.Fields() {
		tag, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if tag == "" || tag == "-" {
			continue
		}
		name := prefix + "." + tag
		path := slices.Concat(path, field.Index)
		typ := field.Type
		read := func(s *plugin.RequestSpec) reflect.Value {
			if value, err := reflect.ValueOf(s.Request).Elem().FieldByIndexErr(path); err == nil {
				return value
			}
			return reflect.Zero(field.Type)
		}
		all[presenceOf(name)] = requestAttribute{cel.BoolType, func(s *plugin.RequestSpec) ref.Val { return types.Bool(isSet(read(s))) }}
		if typ.Kind() == reflect.Pointer {
			typ = typ.Elem()
		}
		if typ.Kind() == reflect.Struct {
			addFields(all, name, typ, path)
		} else {
			all[name] = requestAttribute{typeOf(typ), func(s *plugin.RequestSpec) ref.Val { return valueOf(read(s)) }}
		}
	}
}

// isSet takes an empty list or map as absent, since a replay cannot tell the two apart.
func isSet(value reflect.Value) bool {
	if kind := value.Kind(); kind == reflect.Slice || kind == reflect.Map {
		return value.Len() > 0
	}
	return !value.IsZero()
}

func typeOf(typ reflect.Type) *cel.Type {
	switch typ.Kind() {
	case reflect.String:
		return cel.StringType
	case reflect.Int64:
		return cel.IntType
	case reflect.Bool:
		return cel.BoolType
	case reflect.Slice, reflect.Array:
		return cel.ListType(typeOf(typ.Elem()))
	case reflect.Map:
		return mapOf(typeOf(typ.Elem()))
	default:
		return cel.DynType
	}
}

func valueOf(value reflect.Value) ref.Val {
	switch value.Kind() {
	case reflect.String:
		return types.String(value.String())
	case reflect.Pointer:
		if value.IsNil() {
			return valueOf(reflect.Zero(value.Type().Elem()))
		}
		return valueOf(value.Elem())
	}
	switch v := value.Interface().(type) {
	case map[string]string:
		return tableOf(v, native)
	case map[string][]string:
		return tableOf(v, native)
	case bool, int64, []string:
		return native(v)
	}
	// What is left are lists of records, such as pci_requests. They read as they do on the wire.
	var list []any
	data, _ := json.Marshal(value.Interface()) // a request that was decoded can be encoded
	decoder := json.NewDecoder(strings.NewReader(string(data)))
	decoder.UseNumber()
	if err := decoder.Decode(&list); err != nil {
		return types.WrapErr(err)
	}
	return fromJSON(list)
}

func demand(s *plugin.RequestSpec) ref.Val {
	return &table{
		find: func(class string) ref.Val {
			if at, found := slices.BinarySearchFunc(s.Demand, class, func(a state.Amount, class string) int { return strings.Compare(a.Class, class) }); found {
				return types.Int(s.Demand[at].N)
			}
			return nil
		},
		keys: func() (classes []string) {
			for _, a := range s.Demand {
				classes = append(classes, a.Class)
			}
			return classes
		},
	}
}
