package config_test

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/novasched/novasched/filters"
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/weighers"
	"github.com/novasched/novasched/worker/config"
)

const (
	fs        = "[filter_scheduler]\n"
	enabled   = "filter_scheduler.enabled_filters"
	available = "filter_scheduler.available_filters"
	classes   = "filter_scheduler.weight_classes"
	subset    = "filter_scheduler.host_subset_size"
	ram       = "filter_scheduler.ram_weight_multiplier"
	cpu       = "filter_scheduler.cpu_weight_multiplier"
	hosts     = "filter_scheduler.isolated_hosts"
	zone      = "DEFAULT.default_availability_zone"
	secret    = "hunter2"
)

func TestMain(m *testing.M) {
	rack := plugin.Option{Section: "acme", Name: "rack"}
	filters.Register(filters.Filter{Name: "RackFilter", Options: []plugin.Option{rack}, New: func(s plugin.Settings) (filters.Prepare, error) {
		if s.String(rack) == "attic" {
			return nil, errors.New("there is no rack in the attic")
		}
		return nil, nil
	}})
	weighers.Register(weighers.Weigher{
		Name:       "RackWeigher",
		Multiplier: plugin.Option{Section: "acme", Name: "weight_multiplier", Kind: plugin.Float, Default: "1"},
		New:        func(plugin.Settings) (weighers.Scale, error) { return weighers.Scale{}, nil },
	})
	m.Run()
}

type (
	list   = []string
	values = plugin.Settings
)

// example is some sources, and what they must give.
type example struct {
	name string
	// conf is the text of nova.conf. files holds further names and texts in turn.
	conf     string
	files    list
	env, set list
	skip     bool
	// want is every setting. It is nil if Load must fail.
	want values
	// problems has a pattern for each problem, in which * stands for any text.
	problems list
}

func (e example) load(t *testing.T) (config.Config, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	from := config.Sources{Environ: e.env, Set: e.set, SkipUnknownPlugins: e.skip}
	files := append(list{"nova.conf", e.conf}, e.files...)
	for i := 0; i < len(files); i += 2 {
		if err := os.WriteFile(files[i], []byte(files[i+1]), 0o600); err != nil {
			t.Fatal(err)
		}
		from.Files = append(from.Files, files[i])
	}
	return config.Load(from)
}

func run(t *testing.T, examples []example) {
	t.Helper()
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			got, err := e.load(t)
			if (err != nil) != (e.want == nil) {
				t.Fatalf("got the error %v, with the settings %v", err, got.Settings)
			}
			if err == nil && !reflect.DeepEqual(got.Settings, e.want) {
				t.Errorf("got %q, want %q", got.Settings, e.want)
			}
			if len(got.Problems) != len(e.problems) {
				t.Fatalf("got the problems %q, want %q", got.Problems, e.problems)
			}
			for i, pattern := range e.problems {
				if !matches(got.Problems[i].String(), pattern) {
					t.Errorf("got %q, want %q", got.Problems[i], pattern)
				}
			}
			if all := fmt.Sprint(got, err); strings.Contains(all, secret) {
				t.Errorf("the secret got out: %s", all)
			}
		})
	}
}

func matches(text, pattern string) bool {
	for part := range strings.SplitSeq(pattern, "*") {
		var found bool
		_, text, found = strings.Cut(text, part)
		if !found {
			return false
		}
	}
	return true
}

func TestLayers(t *testing.T) {
	run(t, []example{
		{name: "nothing sets nothing", want: values{}},
		{
			name:  "a later file wins, in any format",
			conf:  fs + "host_subset_size = 2\nram_weight_multiplier = 2\ncpu_weight_multiplier = 2",
			files: list{"b.toml", fs + "host_subset_size = 3\nram_weight_multiplier = 3", "c.YML", "filter_scheduler:\n  host_subset_size: 4"},
			want:  values{subset: {"4"}, ram: {"3"}, cpu: {"2"}},
		},
		{
			name: "a variable beats a file, and a flag beats both",
			conf: fs + "host_subset_size = 2\nram_weight_multiplier = wrong",
			env:  list{"NOVASCHED_FILTER_SCHEDULER_HOST_SUBSET_SIZE=3", "NOVASCHED_FILTER_SCHEDULER_RAM_WEIGHT_MULTIPLIER=3", "PATH=/bin"},
			set:  list{subset + "=9", subset + "=4"},
			want: values{subset: {"4"}, ram: {"3"}},
		},
		{
			name: "a variable may use two underscores, or no section",
			env:  list{"NOVASCHED_SCHEDULER__MAX_ATTEMPTS=5", "NOVASCHED_CLAIM_TTL=7", "NOVASCHED_DEFAULT_AVAILABILITY_ZONE=a$b"},
			want: values{"scheduler.max_attempts": {"5"}, "novasched.claim_ttl": {"7"}, zone: {"a$b"}},
		},
		{
			name: "an unknown or ambiguous variable is a warning",
			env:  list{"NOVASCHED_CLAIM_TLL=" + secret, "NOVASCHED_WEIGHT_MULTIPLIER=2"},
			want: values{},
			problems: list{
				"NOVASCHED_CLAIM_TLL: warning: *NOVASCHED_NOVASCHED_CLAIM_TTL",
				"NOVASCHED_WEIGHT_MULTIPLIER: warning: ",
			},
		},
		{
			name:     "a wrong flag is an error",
			set:      list{"scheduler.max_atempts=" + secret, "claim_ttl", "claim_ttl=soon"},
			problems: list{"--set: error: *scheduler.max_attempts", "section.name=value", "claim_ttl*soon"},
		},
		{
			name:  "the lines of a repeatable option add up over files",
			conf:  fs + "enabled_filters =\navailable_filters = RamFilter\navailable_filters = CoreFilter",
			files: list{"b.yaml", "filter_scheduler: {available_filters: [DiskFilter]}"},
			want:  values{enabled: {}, available: {"RamFilter", "CoreFilter", "DiskFilter"}},
		},
		{
			name: "flags replace the files' lines of a repeatable option",
			conf: fs + "enabled_filters =\navailable_filters = RamFilter",
			set:  list{"available_filters=CoreFilter,JsonFilter", "available_filters=DiskFilter"},
			want: values{enabled: {}, available: {"CoreFilter", "JsonFilter", "DiskFilter"}},
		},
		{
			name: "a subset of less than one counts as one",
			conf: fs + "host_subset_size = -3", want: values{subset: {"1"}}, problems: list{"nova.conf:2: warning: *counts as 1"},
		},
		{
			name:     "every mistake is reported, in the order of the lines",
			conf:     "[scheduler]\nmax_attempts = 0\nnonsense\n" + fs + "ram_weight_multiplier = nan\nenabled_filters = Nope",
			files:    list{"a.toml", "cpu_allocation_ratio = -1"},
			problems: list{"nova.conf:2: error", "nova.conf:3: error", "nova.conf:5: error", "nova.conf:6: error", "a.toml:1: error"},
		},
	})
}

func TestOriginsNameTheLineAndTheOldName(t *testing.T) {
	got, err := example{
		conf:  "[DEFAULT]\nscheduler_host_subset_size = 2\n" + fs + "available_filters = all_filters",
		files: list{"b.toml", "\n" + fs + "available_filters = ['RamFilter']"},
		env:   list{"NOVASCHED_CPU_WEIGHT_MULTIPLIER=2"},
		set:   list{ram + "=2"},
	}.load(t)
	want := map[string]string{
		subset: "nova.conf:2 (DEFAULT.scheduler_host_subset_size)", available: "nova.conf:4, b.toml:3",
		cpu: "NOVASCHED_CPU_WEIGHT_MULTIPLIER", ram: "--set",
	}
	if err != nil || !reflect.DeepEqual(got.Origins, want) {
		t.Errorf("got %q and %v, want %q", got.Origins, err, want)
	}
}

func TestAFileThatCannotBeReadIsAnError(t *testing.T) {
	for _, path := range []string{"absent.conf", t.TempDir()} {
		if _, err := config.Load(config.Sources{Files: list{path}}); err == nil || !strings.Contains(err.Error(), path+": error: cannot be read") {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

func TestOnlyVariablesThatDecideCountAsGiven(t *testing.T) {
	for variable, want := range map[string]bool{
		"NOVASCHED_HOST_SUBSET_SIZE=2": true, "NOVASCHED_SUBJECT_PREFIX=lab": false, "NOVASCHED_SERVICE_HOST=a": false, "HOST_SUBSET_SIZE=2": false,
	} {
		if got := (config.Sources{Environ: list{variable}}).Given(); got != want {
			t.Errorf("%s: got %v", variable, got)
		}
	}
}
