package state

import (
	"bytes"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/novasched/novasched/messages"
)

// filled returns a value whose every exported field is set, each to something else than the one before.
func filled[T any]() (value T) {
	new(filler).fill(reflect.ValueOf(&value).Elem())
	return value
}

type filler struct{ n int64 }

func (f *filler) fill(v reflect.Value) {
	f.n++
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		f.fill(v.Elem())
	case reflect.Slice, reflect.Array:
		if v.Kind() == reflect.Slice {
			v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		}
		for i := range v.Len() {
			f.fill(v.Index(i))
		}
	case reflect.Map:
		element := reflect.New(v.Type().Elem()).Elem()
		f.fill(element)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf("key"), element)
	case reflect.Struct:
		if v.Type() == reflect.TypeFor[time.Time]() {
			v.Set(reflect.ValueOf(time.Unix(f.n, f.n).UTC()))
			return
		}
		for i := range v.NumField() {
			f.fill(v.Field(i))
		}
	case reflect.Interface:
		v.Set(reflect.ValueOf(filled[*messages.Release]()))
	case reflect.Bool:
		v.SetBool(true)
	case reflect.String:
		v.SetString(fmt.Sprint("text", f.n))
	default:
		v.Set(reflect.ValueOf(f.n).Convert(v.Type()))
	}
}

func TestEveryFieldOfEveryOperationSurvivesABatch(t *testing.T) {
	want := filled[Batch]()
	want.Format, want.Ops = NewestFormat, nil
	var ops []byte
	for _, o := range operationsByTag {
		if o == nil {
			continue
		}
		op := reflect.New(o.typ).Elem()
		new(filler).fill(op)
		if d, ok := op.Interface().(*Decision); ok {
			// A claim describes all its instances at once, so it holds nothing that is one instance's own.
			shared := d.Claim.Description
			shared.InstanceUUID = ""
			shared.Name = ""
			shared.State = ""
			shared.Movable = nil
			shared.LeaveGroup = false
			shared.NUMA = nil
			shared.PCI = nil
		}
		want.Ops, ops = append(want.Ops, op.Interface()), want.AppendOp(ops, op.Interface())
	}
	got, err := DecodeBatch(want.Encode(ops))
	if err != nil || len(got.Ops) != len(want.Ops) {
		t.Fatalf("got %d of %d operations: %v", len(got.Ops), len(want.Ops), err)
	}
	for i, op := range want.Ops {
		if !reflect.DeepEqual(got.Ops[i], op) {
			t.Errorf("%+v came back as %+v", op, got.Ops[i])
		}
	}
	got.Ops, want.Ops = nil, nil
	if !reflect.DeepEqual(got, want) {
		t.Errorf("the header %+v came back as %+v", want, got)
	}
}

func TestEveryChangeOfTheProtocolIsAnOperation(t *testing.T) {
	for _, method := range messages.Methods() {
		if method == messages.MethodReserve {
			continue // a worker turns it into a HoldRoom
		}
		if message, change := method.NewPayload(); change != (operationsByType[reflect.TypeOf(message)] != nil) {
			t.Errorf("%s: the two tables disagree", method)
		}
	}
}

func TestEveryFieldOfAReportAndADescriptionSurvivesASnapshot(t *testing.T) {
	report, description := filled[*messages.NodeReport](), filled[messages.InstanceDescription]()
	description.InstanceUUID = report.Instances[0]
	description.LeaveGroup = false
	description.Movable = new(false)
	m := NewInFormat(NewestFormat)
	m.Apply(&Record{Seq: 1, Time: time.Now(), Batch: Batch{Ops: []Op{report, &messages.DescribeInstances{Instances: []messages.InstanceDescription{description}}}}})
	var saved bytes.Buffer
	if err := m.Snapshot().Encode(&saved); err != nil {
		t.Fatal(err)
	}
	restored, err := Restore(&saved)
	if err != nil {
		t.Fatal(err)
	}
	if got := restored.Nodes()[0].Report(); !reflect.DeepEqual(got, report) {
		t.Errorf("%+v came back as %+v", report, got)
	}
	if got, _ := restored.Instance(description.InstanceUUID); !reflect.DeepEqual(got.Description, &description) {
		t.Errorf("%+v came back as %+v", description, got.Description)
	}
}

func TestEveryFieldOfASelectionSurvivesAReceipt(t *testing.T) {
	want := filled[[]messages.Selection]()
	if got := New().newReceipt(&Decision{RequestID: "r"}, want).selections(); !reflect.DeepEqual(got, want) {
		t.Errorf("%+v came back as %+v", want, got)
	}
}

func TestARequestAndItsDescriptionShareEveryFieldThatBothHave(t *testing.T) {
	request := filled[messages.Request]()
	description := request.Description()
	description.InstanceUUID, description.InstanceGroup = request.InstanceUUIDs[0], request.InstanceGroup
	again := reflect.ValueOf(description.Request())
	for field := range reflect.TypeFor[messages.InstanceDescription]().Fields() {
		if want := reflect.ValueOf(request).FieldByName(field.Name); want.IsValid() && !reflect.DeepEqual(again.FieldByName(field.Name).Interface(), want.Interface()) {
			t.Errorf("%s is lost", field.Name)
		}
	}
}
