package state

import (
	"testing"

	"github.com/novasched/novasched/messages"
)

func TestAStoredRefusalKeepsItsCause(t *testing.T) {
	refusal := &messages.Error{
		Code:    messages.NoValidHost,
		Filters: []messages.FilterCount{{Name: "group", Start: 3, End: 2}, {Name: "zone", Start: 2}},
		Cause:   []messages.FilterCount{{Name: "zone", Start: 3, End: 1}, {Name: "group", Start: 1}},
	}
	written := Batch{Format: NewestFormat}
	read, err := DecodeBatch(written.Encode(written.AppendOp(nil, &Decision{Refusal: refusal, Waited: 1})))
	if err != nil {
		t.Fatal(err)
	}
	if stored := read.Ops[0].(*Decision).Refusal; stored.Blamed() != "group" || stored.Filters[1].Name != "zone" {
		t.Errorf("the refusal was read as %+v", stored)
	}
}
