package release

import (
	"strings"
	"testing"

	"github.com/novasched/novasched/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// goCommand runs the go command in a folder, and returns its standard output.
func goCommand(t *testing.T, folder string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	command := harness.Command(t, "go", args...)
	command.Dir, command.Stderr = folder, &stderr
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", command, err, output, &stderr)
	}
	return string(output)
}
