package commands

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/planner"
	"github.com/novasched/novasched/worker/runner/apply"
)

// applyFlags say whether a plan is carried out, and how.
type applyFlags struct {
	wanted, yes bool
	options     apply.Options
	// set holds the flags that mean nothing without --apply.
	set *pflag.FlagSet
}

func (a *applyFlags) bind(command *cobra.Command) {
	o, set := &a.options, pflag.NewFlagSet("apply", pflag.ContinueOnError)
	command.Flags().BoolVar(&a.wanted, "apply", false, "carry the plan out, after showing it and asking")
	set.SortFlags = false
	set.BoolVarP(&a.yes, "yes", "y", false, "do not ask")
	set.StringVar(&o.Via, "via", "", "the `driver` that makes the moves: openstack, libvirt or exec (default: the one whose flags or variables are given)")
	set.StringVar(&o.OSCloud, "os-cloud", "", "the cloud's `name` in clouds.yaml [$OS_CLOUD]")
	set.StringVar(&o.LibvirtURI, "libvirt-uri", "", "the `pattern` of the hosts' libvirt URIs, such as qemu+ssh://root@{host}/system")
	set.StringVar(&o.MigrateURI, "migrate-uri", "", "the `pattern` of the address at which a host's qemu takes a migration (default: libvirt's choice)")
	set.StringVar(&o.MoveCommand, "move-command", "", "a shell `command` that makes the move which it gets as JSON on its standard input")
	if slices.Contains([]string{"drain", "rolling"}, command.Name()) {
		set.StringVar(&o.HostCommand, "host-command", "", "a shell `command` to run once $NOVASCHED_HOST is empty; the host is enabled again when it is back")
		set.StringVar(&o.DoneHosts, "done-hosts", "", "if an unfinished run had another --host-command, the `choice` for the hosts that it has done: keep or repeat")
	}
	if slices.Contains([]string{"drain", "failures"}, command.Name()) {
		set.StringVar(&o.FenceCommand, "fence-command", "", "a shell `command` that exits 0 once $NOVASCHED_HOST is off")
		set.BoolVar(&o.AllowDiskLoss, "allow-disk-loss", false, "restart an instance even if its disk may stay behind on the host that is lost")
	}
	set.IntVar(&o.Parallel, "parallel", 4, "make at most `N` moves at a time")
	set.IntVar(&o.PerHost, "per-host", 1, "make at most `N` moves at a time into or out of one host")
	set.DurationVar(&o.MoveTimeout, "move-timeout", 30*time.Minute, "abort a move that takes longer")
	set.DurationVar(&o.HostTimeout, "host-timeout", time.Hour, "how long a host's command may take, and how long the host may then take to be up")
	set.DurationVar(&o.BusyTimeout, "busy-timeout", time.Minute, "how long to wait for instances that are being built or are busy otherwise")
	set.StringVar(&o.State, "state", "", "keep the run's state in this `file` (default: one in ~/.local/state/novasched)")
	command.Flags().AddFlagSet(set)
	a.set = set
}

// check refuses flags that would be ignored, or that describe a fleet which is not the real one.
func (a *applyFlags) check(command *cobra.Command, format planFormat) (err error) {
	a.set.VisitAll(func(flag *pflag.Flag) {
		switch {
		case flag.Changed && !a.wanted:
			err = terminal.Usagef("--%s needs --apply", flag.Name)
		case flag.Changed && strings.TrimSpace(flag.Value.String()) == "":
			err = terminal.Usagef("--%s is empty", flag.Name)
		}
	})
	if err != nil || !a.wanted {
		return err
	}
	for _, name := range []string{"fleet", "confirm-claims", "add-hosts", "like", "without", "html"} {
		if command.Flags().Changed(name) {
			return terminal.Usagef("--apply works on the real fleet as it changes, so it excludes --%s", name)
		}
	}
	if format == formatOpenStack {
		return terminal.Usagef("--format openstack writes a script in place of --apply; did you mean --via openstack?")
	}
	return nil
}

// apply plans the task on the live fleet, and carries it out.
func (f *planFlags) apply(command *cobra.Command, task planner.Task) error {
	options := &f.applying.options
	if err := options.Check(task.Goal, os.Getenv("OS_AUTH_URL")+os.Getenv("OS_CLOUD") != ""); err != nil {
		return err
	}
	bar := terminal.NewProgress(command)
	bar.Hide()
	playing, err := f.source.PlayOptions(command, bar)
	if err != nil {
		return err
	}
	if options.Via == apply.ViaOpenStack {
		site, err := apply.OpenCloud(options.OSCloud, f.source.Settings.Sources().Files, playing.ForFleet())
		if err != nil {
			return err
		}
		return f.applyOn(command, site, task)
	}
	return f.source.NATS.WithJournal(func(journal fleet.Journal) error {
		site, err := apply.OpenDeployment(command.Context(), journal, f.source.NATS.Servers(), playing.ForFleet())
		if err != nil {
			return err
		}
		return f.applyOn(command, site, task)
	})
}

func (f *planFlags) applyOn(command *cobra.Command, site *apply.Site, task planner.Task) (err error) {
	defer site.Close()
	loaded, err := site.Read(command.Context())
	if err != nil {
		return err
	}
	if err := f.choose(command, loaded, &task); err != nil {
		return err
	}
	run, err := apply.Prepare(command.Context(), f.applying.options, site, loaded, task, f.selection)
	if errors.As(err, new(*messages.Error)) {
		return terminal.Usagef("%w", err)
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, run.Close()) }()

	progress := newRunProgress(command, f.format == formatJSON)
	progress.plan(run)
	if !f.applying.yes && !run.ChangesNothing() {
		if err := askToApply(command); err != nil {
			return err
		}
	}
	// Ctrl-C also ends a program that the output is piped to. That must not end the run before its moves.
	brokenPipes := make(chan os.Signal, 1)
	signal.Notify(brokenPipes, syscall.SIGPIPE)
	defer signal.Stop(brokenPipes)
	return progress.result(run.Carry(command.Context(), progress.show), run.StatePath())
}

func askToApply(command *cobra.Command) error {
	fmt.Fprint(command.ErrOrStderr(), "\nCarry this out? [y/N] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(command.InOrStdin()).ReadString('\n') // No answer means no.
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-command.Context().Done():
	}
	return errors.New("nothing was changed; answer y, or give --yes")
}
