package cmd_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/novasched/novasched/cmd"
	"github.com/novasched/novasched/cmd/internal/commands"
	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/terminal"
)

var update = flag.Bool("update", false, "rewrite docs/commands.md from the commands' help")

const (
	referencePath = "../docs/commands.md"
	// What stands above this line of the page is written by hand.
	referenceMark = "<!-- The rest is made from the commands' help by: go test ./cmd -run Reference -update -->\n"
)

func TestTheCommandReferenceIsCurrent(t *testing.T) {
	page, err := os.ReadFile(referencePath)
	check(t, err)
	head, _, found := strings.Cut(string(page), referenceMark)
	if !found {
		t.Fatalf("%s lacks the line %s", referencePath, referenceMark)
	}
	want := head + referenceMark + reference(cmd.NewRoot())
	if *update {
		check(t, os.WriteFile(referencePath, []byte(want), 0o600))
	} else if string(page) != want {
		t.Errorf("%s is not in step with the commands' help; run: go test ./cmd -run Reference -update", referencePath)
	}
}

// flagSet holds flags as items of a list, in the order of the help.
type flagSet []flagRow

type flagRow struct{ name, text string }

func flagsOf(command *cobra.Command) (set flagSet) {
	command.Flags().VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		value, meaning := pflag.UnquoteUsage(f)
		if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, f.DefValue) {
			meaning += " (default " + f.DefValue + ")"
		}
		spelling := strings.TrimSpace("--" + f.Name + " " + value)
		if f.Shorthand != "" {
			spelling = "-" + f.Shorthand + ", " + spelling
		}
		set = append(set, flagRow{f.Name, fmt.Sprintf("- `%s`: %s\n", spelling, asMarkdown(meaning))})
	})
	return set
}

func (s flagSet) without(others flagSet) flagSet {
	return slices.DeleteFunc(slices.Clone(s), func(row flagRow) bool { return slices.Contains(others, row) })
}

func (s flagSet) list() string {
	if len(s) == 0 {
		return ""
	}
	text := "\n"
	for _, row := range s {
		text += row.text
	}
	return text
}

var asMarkdown = strings.NewReplacer("|", `\|`, "*", `\*`, "<", `\<`, "$", `\$`).Replace

// flagGroup is flags that many commands take, and that the page therefore lists only once.
type flagGroup struct {
	name  string
	flags flagSet
}

// flagGroups gives each flag to the first group that binds it.
func flagGroups() (groups []flagGroup) {
	var listed flagSet
	add := func(name string, bind func(*cobra.Command)) {
		command := new(cobra.Command)
		command.Flags().SortFlags = false
		bind(command)
		own := flagsOf(command).without(listed)
		groups = append(groups, flagGroup{name, own})
		listed = append(listed, own...)
	}
	add("output", new(terminal.Format).Bind)
	add("connection", new(flags.Connection).Bind)
	add("retry", new(flags.Remote).Bind)
	add("settings", new(flags.Settings).Bind)
	add("fleet", new(flags.Source).Bind)
	add("what-if", new(flags.Source).BindWhatIf)
	add("request", new(flags.Request).Bind)
	add("log", new(flags.Log).Bind)
	add("worker", new(commands.WorkerFlags).Bind)
	return groups
}

func reference(root *cobra.Command) string {
	groups := flagGroups()
	var page strings.Builder
	for _, command := range root.Commands() {
		writeCommand(&page, command, "##", nil, groups)
	}
	page.WriteString("\n## Shared flags\n")
	for _, group := range groups {
		fmt.Fprintf(&page, "\n### %s flags\n%s", strings.ToUpper(group.name[:1])+group.name[1:], group.flags.list())
	}
	return page.String()
}

// writeCommand leaves out the flags that the command's parent has listed for all its subcommands.
func writeCommand(page *strings.Builder, command *cobra.Command, heading string, listed flagSet, groups []flagGroup) {
	fmt.Fprintf(page, "\n%s %s\n", heading, strings.TrimPrefix(command.CommandPath(), "novasched "))
	if _, arguments, takesAny := strings.Cut(command.Use, " "); takesAny && command.Runnable() {
		fmt.Fprintf(page, "\n`%s %s`\n", command.CommandPath(), arguments)
	}
	fmt.Fprintf(page, "\n%s.\n", asMarkdown(command.Short))
	own := flagsOf(command)
	if !command.Runnable() {
		own = commonFlags(command.Commands(), groups)
	}
	links, rest := takeGroups(own.without(listed), own, groups)
	if len(links) > 0 {
		fmt.Fprintf(page, "Shared flags: %s.\n", strings.Join(links, ", "))
	}
	page.WriteString(rest.list())
	if command.Runnable() {
		own = nil
	}
	for _, child := range command.Commands() {
		writeCommand(page, child, heading+"#", own, groups)
	}
}

// commonFlags returns what several commands all take. Of a group, it returns all the flags or none.
func commonFlags(all []*cobra.Command, groups []flagGroup) flagSet {
	if len(all) < 2 {
		return nil
	}
	common := flagsOf(all[0])
	for _, command := range all[1:] {
		common = common.without(common.without(flagsOf(command)))
	}
	for _, group := range groups {
		if len(group.flags.without(common)) > 0 {
			common = common.without(group.flags)
		}
	}
	return common
}

// takeGroups replaces flags by links to the groups of which they make up more than half.
// A link names the group's flags that are not among all the command's.
func takeGroups(own, all flagSet, groups []flagGroup) (links []string, rest flagSet) {
	for _, group := range groups {
		lacking := group.flags.without(own)
		if 2*len(lacking) >= len(group.flags) {
			continue
		}
		var absent []string
		for _, row := range lacking {
			if !slices.ContainsFunc(all, func(other flagRow) bool { return other.name == row.name }) {
				absent = append(absent, "`--"+row.name+"`")
			}
		}
		link := fmt.Sprintf("[%s](#%[1]s-flags)", group.name)
		if len(absent) > 0 {
			link += " (without " + strings.Join(absent, ", ") + ")"
		}
		links = append(links, link)
		own = own.without(group.flags)
	}
	return links, own
}
