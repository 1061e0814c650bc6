package release

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// promises holds the promised names of each package. A member of a type is written Type.Member.
type promises map[string]map[string]bool

var (
	tableRow = regexp.MustCompile("(?m)^\\| `([a-z/]+)` \\|(.*)\\|$")
	// promisedName matches `Name` and `Type.{Member, Member}`.
	promisedName = regexp.MustCompile("`(\\w+)(?:\\.\\{([\\w, ]+)\\})?`")
)

// readPromises reads the tables under the headings "Promised names" in some manuals.
func readPromises(t *testing.T, manuals ...string) promises {
	promised := promises{}
	for _, manual := range manuals {
		for _, page := range []string{"plugins.md", "clients.md"} {
			text, err := os.ReadFile(filepath.Join(manual, page))
			check(t, err)
			_, section, _ := strings.Cut(string(text), "# Promised names\n")
			section, _, _ = strings.Cut(section, "\n#")
			for _, row := range tableRow.FindAllStringSubmatch(section, -1) {
				promised.add(row[1], row[2])
			}
		}
	}
	return promised
}

func (p promises) add(pkg, cell string) {
	if p[pkg] == nil {
		p[pkg] = map[string]bool{}
	}
	for _, match := range promisedName.FindAllStringSubmatch(cell, -1) {
		name, members := match[1], match[2]
		if members == "" {
			p[pkg][name] = true
			continue
		}
		for member := range strings.SplitSeq(members, ", ") {
			p[pkg][name+"."+member] = true
		}
	}
}

var (
	// changedName matches the start of a line of apidiff's, such as "- ./state.(*HostState).Host: removed".
	changedName    = regexp.MustCompile(`^- (?:\./([\w/]+)\.)?\(?\*?(\w+)\)?(?:\.(\w+))?[:,]`)
	removedPackage = regexp.MustCompile(`^- package github.com/novasched/novasched/(\S+): removed`)
)

// brokenBy says whether a line of apidiff's output is about a promised name. A line
// that it cannot read counts as one, so that a change of apidiff's wording hides nothing.
func (p promises) brokenBy(line string) bool {
	if match := removedPackage.FindStringSubmatch(line); match != nil {
		return p[match[1]] != nil
	}
	match := changedName.FindStringSubmatch(line)
	if match == nil || match[1] == "" {
		return true
	}
	names := p[match[1]]
	name, member := match[2], match[3]
	if names[name] || names[name+"."+member] {
		return true
	}
	// A change to a type itself concerns its promised members.
	for promised := range names {
		if member == "" && strings.HasPrefix(promised, name+".") {
			return true
		}
	}
	return false
}

func TestOnlyChangesToPromisedNamesBreakThePromise(t *testing.T) {
	promised := readPromises(t, "../../docs")
	for line, breaks := range map[string]bool{
		"- ./state.(*HostState).HasTrait: removed":                               true,
		"- ./state.HostState: removed":                                           true,
		"- ./state.(*HostState).Slot: removed":                                   false,
		"- ./state.HostStateMap: removed":                                        false,
		"- ./messages.Flavor.VCPUs: changed from int64 to int":                   true,
		"- ./messages.Nearest: removed":                                          false,
		"- ./messages/client.(*Client).Release: removed":                         true,
		"- ./filters/plugin.(*Budget).Extend: removed":                           false,
		"- ./worker/replay.Load: removed":                                        false,
		"- package github.com/novasched/novasched/worker/workload: removed":      false,
		"- package github.com/novasched/novasched/weighers: removed":             true,
		"- something that a later apidiff might say, and that nobody has parsed": true,
	} {
		if promised.brokenBy(line) != breaks {
			t.Errorf("%q should break the promise: %v", line, breaks)
		}
	}
}

// A misspelt name would be promised to the reader, and guarded by nothing.
func TestEveryPromisedNameExists(t *testing.T) {
	for pkg, names := range readPromises(t, "../../docs") {
		declared := declaredIn(t, filepath.Join("../..", pkg))
		for name := range names {
			if !declared[name] {
				t.Errorf("the manual promises %s in %s, which has none", name, pkg)
			}
		}
	}
}

// declaredIn returns a package's top-level names, and its methods as Type.Method.
func declaredIn(t *testing.T, folder string) map[string]bool {
	paths, err := filepath.Glob(filepath.Join(folder, "*.go"))
	check(t, err)
	declared := map[string]bool{}
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		check(t, err)
		ast.Inspect(file, func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.FuncDecl:
				declared[receiverOf(node)+node.Name.Name] = true
				return false
			case *ast.TypeSpec:
				declared[node.Name.Name] = true
			case *ast.ValueSpec:
				for _, name := range node.Names {
					declared[name.Name] = true
				}
			}
			return true
		})
	}
	return declared
}

// receiverOf returns "Type." for a method, and "" for a function.
func receiverOf(function *ast.FuncDecl) string {
	if function.Recv == nil {
		return ""
	}
	return strings.TrimPrefix(types.ExprString(function.Recv.List[0].Type), "*") + "."
}
