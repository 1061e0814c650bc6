// Package layout holds the source to the order of imports in docs/architecture.md.
package layout

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const module = "github.com/novasched/novasched/"

// layers lists folders from the bottom. A package belongs to the longest that it lies in.
var layers = [][]string{
	{"messages"},
	{"state"},
	{"filters", "weighers"},
	{"worker/internal/scheduler", "worker/planner", "worker/internal/spec", "worker/internal/guest", "worker/internal/options", "worker/internal/expression"},
	{"worker/internal/core", "worker/internal/events"},
	{"worker/config", "worker/workload", "worker/internal/journal"},
	{"worker/view"},
	{"messages/client"},
	{"worker/fleet"},
	{"worker/recording"},
	{"worker/replay"},
	{"worker/view/decisions", "worker/view/capacity"},
	{"worker/web"},
	{"worker"},
	{"cmd"},
	{"test", "docs"},
}

// pureLayers is how many of the first layers know no NATS, clock or global random source.
const pureLayers = 5

func layerOf(pkg string) (layer int) {
	longest := 0
	for i, folders := range layers {
		for _, folder := range folders {
			if (pkg == folder || strings.HasPrefix(pkg, folder+"/")) && len(folder) > longest {
				layer, longest = i, len(folder)
			}
		}
	}
	return layer
}

func faults(pkg string, file *ast.File) (found []string) {
	layer := layerOf(pkg)
	for _, spec := range file.Imports {
		path, _ := strconv.Unquote(spec.Path.Value)
		ours, isOurs := strings.CutPrefix(path, module)
		if isOurs && (layerOf(ours) > layer || pkg == "messages/client" && ours != "messages") ||
			layer < pureLayers && (strings.Contains(path, "nats-io") || slices.Contains([]string{"os", "crypto/rand", "math/rand"}, path)) {
			found = append(found, "imports "+path)
		}
	}
	ast.Inspect(file, func(node ast.Node) bool {
		if selector, ok := node.(*ast.SelectorExpr); ok && layer < pureLayers {
			from, _ := selector.X.(*ast.Ident)
			name := selector.Sel.Name
			clock := []string{"Now", "Since", "Until", "Sleep", "After", "AfterFunc", "Tick", "NewTimer", "NewTicker"}
			if from != nil && (from.Name == "time" && slices.Contains(clock, name) || from.Name == "rand" && name != "PCG") {
				found = append(found, "uses "+from.Name+"."+name)
			}
		}
		return true
	})
	return found
}

func TestImportsRunOneWayAndTheCoreIsPure(t *testing.T) {
	const root = "../.."
	files := 0
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != root && (entry.Name()[0] == '.' || entry.Name() == "node_modules") {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		files++
		pkg, _ := filepath.Rel(root, filepath.Dir(path))
		for _, fault := range faults(filepath.ToSlash(pkg), file) {
			t.Errorf("%s %s", path, fault)
		}
		return nil
	})
	if err != nil || files == 0 {
		t.Fatalf("read %d files: %v", files, err)
	}
}

func TestFaultsAreFound(t *testing.T) {
	const source = `package state; import ("time"; "` + module + `filters"; "github.com/nats-io/nats.go"); var _ = time.Now()`
	file, err := parser.ParseFile(token.NewFileSet(), "", source, 0)
	if err != nil || len(faults("state", file)) != 3 {
		t.Errorf("got %v, %v", faults("state", file), err)
	}
}
