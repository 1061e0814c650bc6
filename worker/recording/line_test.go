package recording

import (
	"bytes"
	"encoding/json"
	"testing"
)

func FuzzLine(f *testing.F) {
	for _, seed := range []string{
		`{"time": "2026-01-01T00:00:00Z", "subject": "nova.scheduler.select_destinations", "data": {"flavor": {"vcpus": 1}}}`,
		`{"subject": "nova.compute.heartbeat.a.b", "data": null}`, `{"subject": "nova.scheduler.se`,
		`{"d\u0061ta": [], "subject": "x.scheduler.release", "time": null}`,
		`{"subject": "nova.compute.state.", "data_base64": "gA=="}`, `{"subject": 1}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		text = bytes.TrimSpace(text)
		if len(text) == 0 {
			return
		}
		l, err := new(splitter).split(text)
		if err != nil {
			return
		}
		var members map[string]json.RawMessage
		if err := json.Unmarshal(text, &members); err != nil {
			t.Fatalf("a line that is no JSON map was accepted: %v", err)
		}
		if want := members["data"]; members["data_base64"] == nil && string(want) != "null" && !bytes.Equal(l.data, want) {
			t.Errorf("the data is %s, not %s", l.data, want)
		}
	})
}
