// Package layout holds the source to the order of packages in docs/architecture.md, and checks the manual's links.
package layout

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const (
	module = "github.com/novasched/novasched/"
	root   = "../.."
)

// layer is packages that may import each other and those of earlier layers.
type layer struct {
	// packages names each by its folder. A name that ends in /... takes in the folders below it too.
	packages []string
	// pure says that they know no NATS, clock, file or global random source.
	pure bool
}

var layers = []layer{
	{pure: true, packages: []string{"messages"}},
	{pure: true, packages: []string{"state/..."}},
	{pure: true, packages: []string{"filters/...", "weighers", "worker/internal/bitmap", "worker/view"}},
	{pure: true, packages: []string{
		"worker/internal/expression", "worker/internal/guest", "worker/internal/options", "worker/internal/paging",
		"worker/internal/scheduler/...", "worker/internal/spec", "worker/internal/violation", "worker/planner",
	}},
	{pure: true, packages: []string{"worker/internal/core", "worker/internal/events", "worker/runner"}},
	// What the services are built from.
	{packages: []string{
		"messages/client", "worker/config", "worker/embedded", "worker/heap", "worker/workload",
		"worker/internal/endpoints", "worker/internal/journal", "worker/internal/metrics", "worker/internal/natstest",
		"worker/internal/pauses", "worker/internal/peer", "worker/internal/replies", "worker/internal/rollcall",
	}},
	// Reading a deployment, and publishing to one.
	{packages: []string{"worker/cluster", "worker/fleet", "worker/publisher", "worker/recording", "worker/refusals", "worker/replay", "worker/roster"}},
	{packages: []string{"worker/admin", "worker/importer/...", "worker/view/capacity", "worker/view/decisions", "worker/web/..."}},
	{packages: []string{"worker", "worker/internal/service"}},
	// The services beside a worker.
	{packages: []string{"worker/agent/...", "worker/bench", "worker/demo", "worker/openstack/...", "worker/router", "worker/runner/..."}},
	{packages: []string{"cmd/..."}},
	{packages: []string{"docs/...", "test/..."}},
}

func matches(pattern, pkg string) bool {
	folder, below := strings.CutSuffix(pattern, "/...")
	return pkg == folder || below && strings.HasPrefix(pkg, folder+"/")
}

// layerOf returns -1 for a package that no layer has.
func layerOf(pkg string) int {
	return slices.IndexFunc(layers, func(l layer) bool {
		return slices.ContainsFunc(l.packages, func(pattern string) bool { return matches(pattern, pkg) })
	})
}

// faults says which rules a file of a package breaks.
func faults(pkg string, file *ast.File) (found []string) {
	layer := layerOf(pkg)
	if layer < 0 {
		return []string{"is in a package that has no layer; give it one here and in docs/architecture.md"}
	}
	for _, spec := range file.Imports {
		path, _ := strconv.Unquote(spec.Path.Value)
		if why := whyNotImport(pkg, layer, path); why != "" {
			found = append(found, fmt.Sprintf("imports %s, %s", path, why))
		}
	}
	ast.Inspect(file, func(node ast.Node) bool {
		if selector, ok := node.(*ast.SelectorExpr); ok {
			from, _ := selector.X.(*ast.Ident)
			if from != nil && !mayUse(layer, from.Name, selector.Sel.Name) {
				found = append(found, "uses "+from.Name+"."+selector.Sel.Name)
			}
		}
		return true
	})
	return found
}

func whyNotImport(pkg string, layer int, path string) string {
	ours, isOurs := strings.CutPrefix(path, module)
	impure := strings.Contains(path, "nats-io") || slices.Contains([]string{"os", "crypto/rand", "math/rand"}, path)
	switch {
	case isOurs && layerOf(ours) > layer:
		return "which is in a later layer"
	case isOurs && pkg == "messages/client" && ours != "messages":
		return "which every caller would then have to build"
	case layers[layer].pure && impure:
		return "though its layer is pure"
	case (path == "github.com/spf13/cobra" || path == "github.com/spf13/pflag") && !matches("cmd/...", pkg):
		return "though only cmd reads flags"
	}
	return ""
}

func mayUse(layer int, from, name string) bool {
	clock := []string{"Now", "Since", "Until", "Sleep", "After", "AfterFunc", "Tick", "NewTimer", "NewTicker"}
	switch {
	case from == "os" && name == "Exit":
		return layer >= layerOf("cmd")
	case from == "time" && slices.Contains(clock, name), from == "rand" && name != "PCG":
		return !layers[layer].pure
	}
	return true
}

// eachSourceFile visits every Go file that is no test, with its package's folder.
func eachSourceFile(t *testing.T, visit func(pkg, path string, text []byte)) {
	files := 0
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && path != root && (entry.Name()[0] == '.' || entry.Name() == "node_modules") {
			return fs.SkipDir
		}
		if !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return nil
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		files++
		pkg, _ := filepath.Rel(root, filepath.Dir(path))
		visit(filepath.ToSlash(pkg), path, text)
		return nil
	})
	if err != nil || files == 0 {
		t.Fatalf("read %d files: %v", files, err)
	}
}

func parse(t *testing.T, path string, text []byte) *ast.File {
	file, err := parser.ParseFile(token.NewFileSet(), path, text, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func TestImportsRunOneWayAndTheCoreIsPure(t *testing.T) {
	eachSourceFile(t, func(pkg, path string, text []byte) {
		for _, fault := range faults(pkg, parse(t, path, text)) {
			t.Errorf("%s %s", path, fault)
		}
	})
}

func TestEachKindOfFaultIsFound(t *testing.T) {
	for _, c := range []struct{ pkg, source, want string }{
		{"state", `import "` + module + `filters"`, "later layer"},
		{"state/hardware", `import "github.com/nats-io/nats.go"`, "is pure"},
		{"worker/planner", `var _ = time.Now()`, "uses time.Now"},
		{"messages/client", `import "` + module + `state"`, "every caller"},
		{"worker/router", `import "github.com/spf13/cobra"`, "only cmd"},
		{"worker/agent", `import "github.com/spf13/pflag"`, "only cmd"},
		{"worker", `func _() { os.Exit(2) }`, "uses os.Exit"},
		{"worker/novelty", ``, "has no layer"},
	} {
		found := faults(c.pkg, parse(t, c.pkg, []byte("package p;"+c.source)))
		if len(found) != 1 || !strings.Contains(found[0], c.want) {
			t.Errorf("%s in %s gives %q, want %q", c.source, c.pkg, found, c.want)
		}
	}
}

// Commands only parse flags and print. If they grow past a fifth of the product, logic has crept in.
func TestCmdIsAtMostAFifthOfTheSource(t *testing.T) {
	var inCmd, inAll int
	eachSourceFile(t, func(pkg, _ string, text []byte) {
		if layerOf(pkg) > layerOf("cmd") {
			return
		}
		lines := strings.Count(string(text), "\n")
		inAll += lines
		if matches("cmd/...", pkg) {
			inCmd += lines
		}
	})
	t.Logf("cmd has %d of %d lines", inCmd, inAll)
	if 5*inCmd > inAll {
		t.Error("cmd has more than a fifth of the source; move what is neither a flag nor printing under worker")
	}
}
