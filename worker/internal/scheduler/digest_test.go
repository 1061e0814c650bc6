package scheduler

import (
	"reflect"
	"testing"

	"github.com/novasched/novasched/messages"
)

// vary sets each leaf of a value in turn, and calls visit with its path.
func vary(v reflect.Value, path string, visit func(string)) {
	defer v.SetZero()
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			vary(v.Field(i), path+"."+v.Type().Field(i).Name, visit)
		}
		return
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		vary(v.Elem(), path, visit)
		return
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf("key"), reflect.Zero(v.Type().Elem()))
	case reflect.String:
		v.SetString("x")
	case reflect.Bool:
		v.SetBool(true)
	default:
		v.SetInt(2)
	}
	visit(path)
}

func TestEveryFieldOfARequestIsContent(t *testing.T) {
	var r messages.Request
	// NewJob turns NumInstances into ids.
	notContent := map[string]bool{".RequestID": true, ".Explain": true, ".NumInstances": true, ".Inherit": true}
	seen := map[uint64]string{digest(&r): "an empty request"}
	vary(reflect.ValueOf(&r).Elem(), "", func(path string) {
		if other, same := seen[digest(&r)]; same != notContent[path] {
			t.Errorf("%s: has the digest of %q", path, other)
		}
		seen[digest(&r)] = path
	})
}
