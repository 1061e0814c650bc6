package messages

import (
	"bytes"
	"reflect"
	"testing"
)

// Marshal writes a Reply by reflection, and only a *Reply by hand.
func TestAReplyIsWrittenAsReflectionWould(t *testing.T) {
	one := Selection{InstanceUUID: "i", Host: "h", Node: "n", Weight: 2, Alternates: []NodeName{{"a", "b"}, {"c", "ü"}}}
	lone := Selection{Weight: -0.25, Alternates: []NodeName{}}
	pinned, attached := one, one
	pinned.NUMA, attached.PCI = &NUMAClaim{}, []PCIClaim{{Count: 1}}
	for _, reply := range []Reply{
		{}, {RequestID: "r"}, {Selections: []Selection{one}},
		{RequestID: "r", Selections: []Selection{one, lone}},
		{RequestID: "r", Selections: []Selection{{}}},
		{RequestID: "r", Selections: []Selection{one, pinned}},
		{RequestID: "r", Selections: []Selection{attached}},
		{RequestID: "r", Selections: []Selection{one}, Explanation: &Explanation{}},
		{RequestID: "r", Selections: []Selection{one}, Warnings: []string{"w"}},
		{RequestID: "r", Selections: []Selection{one}, Error: &Error{}},
	} {
		want, wantErr := MessagePack.Marshal(reply)
		if got, err := MessagePack.Marshal(&reply); err != nil || wantErr != nil || !bytes.Equal(got, want) {
			t.Errorf("%+v became %q (%v), want %q (%v)", reply, got, err, want, wantErr)
		}
	}
	if fields := reflect.TypeFor[Reply]().NumField() + reflect.TypeFor[Selection]().NumField() + reflect.TypeFor[NodeName]().NumField(); fields != 14 {
		t.Errorf("a reply has %d fields now; teach plain and writePlain the new one", fields)
	}
}
