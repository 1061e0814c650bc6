package flags

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/config"
)

// parse returns the request of a command line as JSON. FLAVORS stands for an export's path.
func parse(t *testing.T, line, stdin string) (string, error) {
	t.Helper()
	flavors := filepath.Join(t.TempDir(), "flavors.json")
	export := `{"flavors": [{"name": "big", "vcpus": 8, "ram": 16384, "disk": 80, "extra_specs": {"a": "1"}}]}`
	if err := os.WriteFile(flavors, []byte(export), 0o600); err != nil {
		t.Fatal(err)
	}
	var flags Request
	command := new(cobra.Command)
	command.SetIn(strings.NewReader(stdin))
	flags.Bind(command)
	if err := command.ParseFlags(strings.Fields(strings.ReplaceAll(line, "FLAVORS", flavors))); err != nil {
		return "", terminal.Usagef("%w", err)
	}
	request, err := flags.Request(command)
	if err != nil {
		return "", err
	}
	text, err := messages.JSON.Marshal(request)
	return string(text), err
}

func TestFlagsMakeTheRequest(t *testing.T) {
	const small, smallJSON = "--vcpus 1 --ram 512 ", `{"flavor":{"vcpus":1,"memory_mb":512},`
	for _, test := range []struct{ name, line, stdin, want string }{
		{"sizes take units", "--vcpus 2 --ram 1.5G --disk 1T --ephemeral 2048MiB --swap 64 --flavor mine", "",
			`{"flavor":{"name":"mine","vcpus":2,"memory_mb":1536,"root_gb":1024,"ephemeral_gb":2,"swap":64}}`},
		{"ids and values keep their commas and equals signs", small + "--id a,b --id c --request-id r --image i --disk-format raw --image-property v=>=4,<8", "",
			`{"request_id":"r","flavor":{"vcpus":1,"memory_mb":512},"instance_uuids":["a,b","c"],"image":{"id":"i","disk_format":"raw","properties":{"v":">=4,<8"}}}`},
		{"a repeated hint is a list", small + "--hint same_host=a --hint same_host=b", "", smallJSON + `"scheduler_hints":{"same_host":["a","b"]}}`},
		{"a group has members and rules", small + "--group g --policy anti-affinity --member m --max-per-host 2", "",
			smallJSON + `"instance_group":{"uuid":"g","policy":"anti-affinity","members":["m"],"rules":{"max_server_per_host":2}}}`},
		{"places are narrowed", small + "--count 3 --project p --zone z --boot-from-volume --ignore-host a,b --force-host c --force-node d --cell e", "",
			smallJSON + `"num_instances":3,"project_id":"p","availability_zone":"z","is_bfv":true,"ignore_hosts":["a","b"],"force_hosts":["c"],"force_nodes":["d"],"requested_destination":{"cell":"e"}}`},
		{"an empty filter list is sent", small + "--filters=", "", smallJSON + `"filters":[]}`},
		{"flags override an exported flavor", "--flavor big --flavors FLAVORS --disk 0 --extra-spec b=2", "",
			`{"flavor":{"name":"big","vcpus":8,"memory_mb":16384,"extra_specs":{"a":"1","b":"2"}}}`},
		{"flags override a request file", "--request - --ram 512 --count 2", `{"flavor":{"vcpus":1,"ram":9},"instance_uuids":"a","dry_run":true}`,
			smallJSON + `"num_instances":2,"dry_run":true}`},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got, err := parse(t, test.line, test.stdin); err != nil || got != test.want {
				t.Errorf("got  %s, %v\nwant %s", got, err, test.want)
			}
		})
	}
}

func TestMistakesAreUsageErrors(t *testing.T) {
	const small = "--vcpus 1 --ram 512 "
	for _, test := range []struct{ name, line, stdin, want string }{
		{"the size is required", "--vcpus 1", "", "--vcpus and --ram"},
		{"a flavor's name is no size", "--flavor big", "", "--flavors"},
		{"an export needs a name", "--flavors FLAVORS", "", "needs --flavor"},
		{"an unknown flavor is named", "--flavor huge --flavors FLAVORS", "", "huge"},
		{"a count of 0 is not taken for 1", small + "--count 0", "", `"--count" flag: must be at least 1`},
		{"a count must agree with the ids", small + "--count 2 --id a", "", "instance_uuids"},
		{"a negative size is invalid", "--vcpus -1 --ram 1", "", "vcpus"},
		{"half a gigabyte of disk is not rounded", small + "--disk 512M", "", "whole number of GB"},
		{"a pair needs a key", small + "--extra-spec =x", "", "key=value"},
		{"a group needs a policy", small + "--group g", "", "policy"},
		{"a mistyped field of a file is not dropped", "--request -", `{"flavor":{"vcpus":1,"ram":1},"force_host":"a"}`, "force_hosts"},
		{"a file must be JSON", "--request -", "vcpus: 1", "JSON map"},
		{"a file is bounded", "--request -", "{" + strings.Repeat(" ", messages.MaxRequestBytes), "at most"},
		{"a missing file is named", "--request FLAVORS.gone", "", ".gone"},
	} {
		t.Run(test.name, func(t *testing.T) {
			if _, err := parse(t, test.line, test.stdin); !config.IsMistake(err) || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want a usage error with %q", err, test.want)
			}
		})
	}
}
