package messages

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"
)

// eventWith gives every field a value, so that a field which AppendJSON does not know fails the test.
func eventWith(text string, count int64) Event {
	e := Event{Seq: 7, Time: time.Date(2026, 1, 2, 3, 4, 5, 6000, time.UTC)}
	for _, field := range reflect.ValueOf(&e).Elem().Fields() {
		if field.Kind() == reflect.String {
			field.SetString(text)
		} else if field.CanInt() {
			field.SetInt(count)
		}
	}
	e.Kind = EventRefused
	return e
}

func TestAnEventIsWrittenAsReflectionWouldWriteIt(t *testing.T) {
	for _, e := range []Event{eventWith("", 0), eventWith("plain", 3), eventWith("\"\\\n\x00<é>\u2028\xff", -1)} {
		reflected, err := json.Marshal(e)
		if err != nil {
			t.Fatal(err)
		}
		var got, want map[string]any
		if err := json.Unmarshal(reflected, &want); err != nil {
			t.Fatal(err)
		}
		written := e.AppendJSON(nil)
		if err := json.Unmarshal(written, &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %s (%v), want %s", written, err, reflected)
		}
	}
}
