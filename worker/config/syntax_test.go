package config_test

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const (
	aliasA = `{"name":"a","product_id":"0001","vendor_id":"8086"}`
	aliasB = `{"name":"b #2","product_id":"0002","vendor_id":"8086"}`
)

func TestNovaConfSyntax(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(fs + "host_subset_size = 4\n")
	four, ab := values{subset: {"4"}}, values{hosts: {"a", "b"}}
	run(t, []example{
		{name: "a BOM and CRLF are read", conf: "\ufeff[filter_scheduler]\r\nhost_subset_size = 4\r\n", want: four},
		{name: "UTF-16 is read", conf: utf16, want: four},
		{name: "Latin-1 in a comment does no harm", conf: fs + "# caf\xe9\nhost_subset_size = 4", want: four},
		{name: "a section may be in capitals, and a colon may assign", conf: "[Filter_Scheduler] ; why\nhost_subset_size: '4'", want: four},
		{name: "the last line wins", conf: fs + "host_subset_size = 2\n[api]\n" + fs + "host_subset_size = 4", want: four},
		{name: "a comment may follow a value", conf: fs + "host_subset_size = 4  # it's \"why\"\n  # and more", want: four},
		{name: "a value may begin on the next line", conf: fs + "host_subset_size =\n\t4", want: four},
		{name: "an empty number is the default", conf: fs + "host_subset_size = 4\nhost_subset_size =", want: values{}},
		{name: "an empty list is empty", conf: fs + "weight_classes =", want: values{classes: {}}},
		{name: "a list goes on past comments", conf: fs + "isolated_hosts = a, # one\n  # x,\n# y,\n  b,\n", want: ab},
		{name: "a line break separates elements", conf: fs + "isolated_hosts = a\n  b", want: ab},
		{name: "a list may be quoted whole", conf: fs + `isolated_hosts = "a, b"`, want: ab},
		{name: "a list may be Python's", conf: fs + `isolated_hosts = ['a', "b"]`, want: ab},
		{name: "a list of metrics may be continued", conf: "[metrics]\nweight_setting = a=1,\n  b.c = -0.5", want: values{"metrics.weight_setting": {"a=1", "b.c = -0.5"}}},
		{name: "a # in quotes or in a word is text", conf: "[DEFAULT]\ndefault_availability_zone = 'a #1'\n" + fs + "isolated_hosts = a#b", want: values{zone: {"a #1"}, hosts: {"a#b"}}},
		{
			name: "JSON keeps its commas, and may be continued",
			conf: "[pci]\nalias = " + aliasA + "\nalias = {\n  " + aliasB[1:],
			want: values{"pci.alias": {aliasA, "{ " + aliasB[1:]}},
		},
		{name: "an indented first option is an error", conf: fs + "  host_subset_size = 4", problems: list{"nova.conf:2: error: *indent"}},
		{name: "an option needs a section", conf: "host_subset_size = 4", problems: list{"nova.conf:1: error: *[section]"}},
		{name: "a broken header is one error", conf: "[scheduler\nmax_attempts = 2", problems: list{"nova.conf:1: error: *[ and ]"}},
		{name: "a binary file is one error", conf: "\x7fELF\x00\nx\ny", problems: list{"nova.conf: error: *not text"}},
		{name: "a huge file is one error", conf: strings.Repeat("#", 5<<20), problems: list{"nova.conf: error: *4 MiB"}},
		{
			name: "an option that another's value swallowed is a warning",
			conf: "[scheduler]\nworkers = 2\n  max_attempts = 5", want: values{}, problems: list{"nova.conf:3: warning: max_attempts*indented"},
		},
	})
}

func TestAFileOfAnotherKindGivesAScreenOfErrors(t *testing.T) {
	got, err := example{conf: strings.Repeat("prose\n", 100)}.load(t)
	if len(got.Problems) != 21 || !strings.Contains(fmt.Sprint(err), "80 more lines") {
		t.Errorf("got %v", err)
	}
}

func TestSubstitution(t *testing.T) {
	run(t, []example{
		{
			name: "a name is of the same section, else of DEFAULT, and may have its default",
			conf: fs + "cpu_weight_multiplier = $ram_weight_multiplier\nram_weight_multiplier = -${service_down_time}.5",
			want: values{cpu: {"-60.5"}, ram: {"-60.5"}},
		},
		{
			name: "a name may have a section, and sees the last source",
			conf: fs + "host_subset_size = ${scheduler.max_attempts}", set: list{"max_attempts=7"},
			want: values{subset: {"7"}, "scheduler.max_attempts": {"7"}},
		},
		{name: "a dollar sign can be escaped", conf: fs + `isolated_hosts = $$a,\$b,5$`, want: values{hosts: {"$a", "$b", "5$"}}},
		{name: "others' values are not substituted", conf: "[database]\npassword = $" + secret, want: values{}},
		{
			name:     "a circle is an error",
			conf:     fs + "cpu_weight_multiplier = $ram_weight_multiplier\nram_weight_multiplier = $cpu_weight_multiplier",
			problems: list{"nova.conf:3: error: *leads back"},
		},
		{
			name:     "growth is bounded",
			conf:     fs + "isolated_images = " + strings.Repeat("x", 1000) + "\nisolated_hosts = " + strings.Repeat("$isolated_images", 100),
			problems: list{"nova.conf:3: error: *64 KiB"},
		},
	})
}

func TestTOMLAndYAML(t *testing.T) {
	all := values{
		"DEFAULT.cpu_allocation_ratio": {"2.5"}, hosts: {"a", "b"}, "filter_scheduler.shuffle_best_same_weighed_hosts": {"true"},
		"metrics.weight_setting": {"cpu.idle=-1"}, "pci.alias": {aliasA, aliasB}, "scheduler.max_attempts": {"4"},
	}
	run(t, []example{
		{name: "TOML has lists and tables", files: list{"a.toml", wholeTOML}, want: all},
		{name: "YAML has lists and maps", files: list{"a.yaml", wholeYAML}, want: all},
		{name: "empty files set nothing", files: list{"a.toml", "", "b.yaml", "---\n# none\nscheduler:\n---\n"}, want: values{}},
		{
			name:     "mistakes have their lines",
			files:    list{"a.toml", "\n" + fs + "# why\nhost_subset_size = [1]", "b.yaml", "metrics: 4\nscheduler:\n  max_attempts: 1.5\n  host_subset_size: 2"},
			problems: list{"a.toml:4: error: *must be one", "b.yaml:1: error: *section", "b.yaml:3: error: *whole number", "b.yaml:4: warning: *[scheduler]*[filter_scheduler]"},
		},
		{
			name:     "a name that looks like a number must be quoted",
			files:    list{"a.yaml", "default_availability_zone: 1.10\nfilter_scheduler:\n  isolated_hosts: [007]"},
			problems: list{"a.yaml:1: error: *quotes", "a.yaml:3: error: *quote"},
		},
		{name: "a second YAML document is not lost in silence", files: list{"a.yaml", "a: 1\n---\nb: 2"}, problems: list{"a.yaml: error: *more than one"}},
		{
			name:     "a key may not be repeated",
			files:    list{"a.toml", "claim_ttl = 1\nclaim_ttl = 2", "b.yaml", "claim_ttl: 1\nclaim_ttl: 2"},
			problems: list{"a.toml*claim_ttl*already defined", "b.yaml:2*claim_ttl*already defined"},
		},
	})
}

const (
	wholeTOML = `cpu_allocation_ratio = 2.5
scheduler.max_attempts = 4
[filter_scheduler]
isolated_hosts = ["a", "b"]
shuffle_best_same_weighed_hosts = true
[metrics]
weight_setting = {"cpu.idle" = -1.0}
[[pci.alias]]
name = "a"
vendor_id = "8086"
product_id = "0001"
[[pci.alias]]
name = "b #2"
vendor_id = "8086"
product_id = "0002"
`
	wholeYAML = `default:
  cpu_allocation_ratio: 2.5
scheduler.max_attempts: "4"
filter_scheduler:
  isolated_hosts: a, b
  shuffle_best_same_weighed_hosts: true
  host_subset_size: ~
metrics:
  weight_setting: [cpu.idle=-1]
pci:
  alias:
    - {name: a, vendor_id: "8086", product_id: "0001"}
    - '` + aliasB + `'
`
)

// run looks for the secret in all that Load returns.
func TestSecretsStayIn(t *testing.T) {
	indented := list{"nova.conf:3: error: *indented"}
	run(t, []example{
		{name: "in a line that is not an assignment", conf: "[database]\n" + secret + "\n[" + secret + "\n=" + secret, problems: list{":2: error", ":3: error", ":4: error"}},
		{name: "in an unknown option", conf: fs + "token = " + secret + "\nkey " + secret + "==", want: values{}, problems: list{":2: warning: token", ":3: warning"}},
		{name: "indented after a number", conf: "[DEFAULT]\ncpu_allocation_ratio = 2\n password = " + secret, problems: indented},
		{name: "indented after a text", conf: "[DEFAULT]\ndefault_availability_zone = a\n " + secret, problems: indented},
		{name: "indented after an empty text", conf: "[DEFAULT]\ndefault_availability_zone =\n password: " + secret, problems: indented},
		{name: "indented after a list", conf: fs + "isolated_hosts = a,\n password = " + secret, problems: indented},
		{name: "indented after metrics", conf: "[metrics]\nweight_setting = a=1,\n password = 1" + secret, problems: indented},
		{name: "indented after an alias", conf: "[pci]\nalias = " + aliasA + "\n password = " + secret, problems: indented},
		{
			name:     "named by a substitution",
			conf:     "[DEFAULT]\nkey = " + secret + "\ndefault_availability_zone = $key\n" + fs + "host_subset_size = ${DEFAULT.key}",
			problems: list{":3: error: *$key", ":5: error: *${DEFAULT.key}"},
		},
		{name: "in bad TOML", files: list{"a.toml", "[db]\npassword = 1" + secret}, problems: list{"a.toml:2: error: not valid TOML"}},
		{
			name:     "in bad YAML",
			files:    list{"a.yaml", "password: *" + secret, "b.yaml", secret, "c.yaml", "password: !!int " + secret, "d.yaml", "db:\n  password: @" + secret},
			problems: list{"a.yaml: error", "b.yaml:1: error", "c.yaml: error", "d.yaml:2: error"},
		},
	})
}

func fuzz(f *testing.F, name string, seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := example{files: list{name, text}}.load(t)
		if err != nil {
			return
		}
		for _, o := range got.Options {
			for _, value := range got.Settings[o.Key()] {
				if err := o.Validate(value); err != nil {
					t.Errorf("%s was accepted, but %v", o.Key(), err)
				}
			}
		}
	})
}

func FuzzNovaConf(f *testing.F) {
	fuzz(f, "b.conf", "[", "[]\n=\n :", fs+"isolated_hosts = '\n# c\n ,$$,${a.b}", "[pci]\nalias = "+aliasA,
		"[DEFAULT]\nscheduler_default_filters = RamFilter,\n CoreFilter # c\n"+fs+"host_subset_size = $service_down_time")
}

func FuzzTOML(f *testing.F) {
	fuzz(f, "a.toml", wholeTOML, `"".''=[[{}]]`, "[scheduler]\nmax_attempts = 2026-01-01")
}

func FuzzYAML(f *testing.F) {
	fuzz(f, "a.yaml", wholeYAML, "a: &a {max_attempts: 2}\nscheduler: {<<: *a, 1: 2}", "? [a]\n: b", "---\n---\n")
}
