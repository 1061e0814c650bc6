package hardware

import (
	"fmt"
	"strings"
	"testing"
)

var aliasCases = map[string]struct{ line, want string }{
	"a full line": {
		`{"name": " vf ", "vendor_id": "8086", "product_id": "154C", "device_type": "type-VF", "numa_policy": "socket", "capability_type": "pci"}`,
		"{vf 0 socket [{8086 154C type-VF  }]}"},
	"further keys become labels": {
		`{"name": "t4", "vendor_id": "10de", "resource_class": "gpu", "traits": "CUSTOM_A, b-c", "live_migratable": "yes"}`,
		"[{10de    resource_class=gpu,trait=a,trait=b_c,live_migratable=true}]"},
	"a resource class alone matches nothing": {`{"name": "t4", "resource_class": "gpu"}`, "{t4 0 legacy []}"},
	"a line must be JSON":                    {`{'name': 't4'}`, "must be a JSON map"},
	"a name is required":                     {`null`, "must have a name"},
	"a mistyped key is no wildcard":          {`{"name": "t4", "vendorid": "10de"}`, `"vendorid"; did you mean vendor_id?`},
	"an id is text":                          {`{"name": "t4", "vendor_id": 8086}`, "a string as its vendor_id"},
	"an id is four digits":                   {`{"name": "t4", "product_id": "0x1eb8"}`, "four hexadecimal digits as its product_id"},
	"a policy is one of four":                {`{"name": "t4", "numa_policy": "near"}`, `as its numa_policy, not "near"`},
}

func TestParseAlias(t *testing.T) {
	for name, c := range aliasCases {
		t.Run(name, func(t *testing.T) {
			alias, err := ParseAlias(c.line)
			if got := fmt.Sprint(alias, err); !strings.Contains(got, c.want) {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func FuzzParseAlias(f *testing.F) {
	for _, c := range aliasCases {
		f.Add(c.line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		if alias, err := ParseAlias(line); err == nil && (alias.Alias == "" || alias.Policy == "") {
			t.Errorf("accepted %+v", alias)
		}
	})
}
