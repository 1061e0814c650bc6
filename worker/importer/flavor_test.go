package importer

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/novasched/novasched/messages"
)

func flavorFrom(t *testing.T, text, name string) (messages.Flavor, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "flavors")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Flavor(path, name)
}

func TestAFlavorIsFoundByNameOrID(t *testing.T) {
	for format, text := range map[string]string{
		"the API's": `{"flavors": [{"id": "9", "name": "pinned", "vcpus": 2, "ram": 512, "disk": 10, "swap": "",
			"OS-FLV-EXT-DATA:ephemeral": 5, "extra_specs": {"hw:cpu_policy": "dedicated"}}]}`,
		"flavor show": `{"id": "9", "name": "pinned", "vcpus": 2, "ram": 512, "disk": 10, "swap": 0,
			"OS-FLV-EXT-DATA:ephemeral": 5, "properties": "hw:cpu_policy='dedicated'"}`,
		"the client's CSV": "ID,Name,RAM,Disk,Ephemeral,VCPUs,Swap,Properties\n9,pinned,512,10,5,2,,{'hw:cpu_policy': 'dedicated'}\n",
	} {
		t.Run(format, func(t *testing.T) {
			for _, name := range []string{"pinned", "9"} {
				flavor, err := flavorFrom(t, text, name)
				if err != nil {
					t.Fatal(err)
				}
				expect(t, flavor, `{"name":"pinned","vcpus":2,"memory_mb":512,"root_gb":10,"ephemeral_gb":5,"extra_specs":{"hw:cpu_policy":"dedicated"}}`)
			}
		})
	}
}

func TestUnknownExtraSpecsDifferFromNone(t *testing.T) {
	unknown, _ := flavorFrom(t, "name,vcpus,ram,disk\nsmall,1,64,0\n", "small")
	none, _ := flavorFrom(t, "name,vcpus,ram,disk,properties\nsmall,1,64,0,\n", "small")
	if unknown.VCPUs != 1 || unknown.ExtraSpecs != nil || none.ExtraSpecs == nil {
		t.Errorf("got %#v and %#v", unknown, none)
	}
}

func TestAFlavorThatCannotBeHadSaysWhy(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"a mistyped name":     {"name,vcpus,ram,disk\nsmal,1,64,0\nhuge,1,64,0\n", `did you mean "smal"`},
		"a list of names":     {`{"flavors": [{"id": "1", "name": "small"}]}`, "/flavors/detail"},
		"one page":            {`{"flavors": [{"name": "huge"}], "flavors_links": [{"rel": "next"}]}`, "one page of several"},
		"two of one name":     {"name,vcpus,ram,disk\nsmall,1,64,0\nsmall,2,64,0\n", "by its id"},
		"an export of others": {hypervisors, "holds no flavors"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := flavorFrom(t, c.text, "small"); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}
