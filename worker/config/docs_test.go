package config_test

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/worker/internal/options"
)

var update = flag.Bool("update", false, "rewrite the lists of options in docs/")

var kinds = map[plugin.Kind]string{
	plugin.String: "text", plugin.Int: "integer", plugin.Float: "number", plugin.Bool: "boolean", plugin.List: "list", plugin.Multi: "repeatable",
}

// documented lists the built-in options by section.
func documented() []plugin.Option {
	all := slices.DeleteFunc(options.All(), func(o plugin.Option) bool { return o.Section == "acme" })
	slices.SortStableFunc(all, func(a, b plugin.Option) int { return strings.Compare(a.Section, b.Section) })
	return all
}

// keepInStep checks that a file ends with the wanted text, from that text's first line on.
func keepInStep(t *testing.T, path, want string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	first, _, _ := strings.Cut(want, "\n")
	head, _, _ := strings.Cut(string(data), "\n"+first+"\n")
	want = head + "\n" + want
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o600); err != nil {
			t.Fatal(err)
		}
	} else if string(data) != want {
		t.Errorf("%s is not in step with the options; run: go test ./worker/config -update", path)
	}
	return want
}

func TestTheManualListsEveryOption(t *testing.T) {
	want, section := "## Options\n", ""
	for _, o := range documented() {
		if o.Help == "" {
			t.Errorf("%s has no help", o.Key())
		}
		if o.Section != section {
			section = o.Section
			want += "\n### [" + section + "]\n\n| Option | Kind | Default | Meaning |\n|---|---|---|---|\n"
		}
		value := strings.ReplaceAll("`"+o.Default+"`", ",", "`, `")
		want += fmt.Sprintf("| `%s` | %s | %s | %s |\n", o.Name, kinds[o.Kind], strings.TrimPrefix(value, "``"), o.Help)
	}
	keepInStep(t, "../../docs/configuration.md", want)
}

func TestTheSampleHoldsEveryDefault(t *testing.T) {
	want, section := "", ""
	for _, o := range documented() {
		if o.Section != section {
			section = o.Section
			want += "\n[" + section + "]\n"
		}
		want += fmt.Sprintf("\n# %s (%s)\n#%s\n", o.Help, kinds[o.Kind], strings.TrimSpace(o.Name+" = "+o.Default))
	}
	sample := keepInStep(t, "../../docs/novasched.conf", want[1:])

	got, err := example{conf: regexp.MustCompile(`(?m)^#(\w)`).ReplaceAllString(sample, "$1")}.load(t)
	if err != nil || len(got.Problems) > 0 {
		t.Fatalf("with every option uncommented: %v", got.Problems)
	}
	for _, o := range documented() {
		if set := strings.Join(got.Settings[o.Key()], ","); set != o.Default {
			t.Errorf("%s is %q when uncommented, and %q by default", o.Key(), set, o.Default)
		}
	}
}
