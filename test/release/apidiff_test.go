//go:build apidiff

package release

import (
	"flag"
	"os"
	"strings"
	"testing"
)

// apidiff.sh runs this file, with the two flags.

var (
	changesFile = flag.String("changes", "", "the `file` in which apidiff has listed the incompatible changes since the release")
	releaseDocs = flag.String("release-docs", "", "the `folder` of the release's manual")
)

func TestNoPromisedNameHasChanged(t *testing.T) {
	// A name that the release promised stays so, even if today's manual drops it.
	promised := readPromises(t, "../../docs", *releaseDocs)
	changes, err := os.ReadFile(*changesFile)
	check(t, err)
	for line := range strings.Lines(string(changes)) {
		if strings.HasPrefix(line, "- ") && promised.brokenBy(line) {
			t.Errorf("this breaks programs that follow the manual: %s", line)
		}
	}
}
