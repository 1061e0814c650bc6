package commands

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/worker"
	"github.com/novasched/novasched/worker/openstack"
)

// Where Nova looks for its configuration when no flag names any.
const (
	novaFile   = "/etc/nova/nova.conf"
	novaFolder = "/etc/nova/nova.conf.d/"
)

func openstackCommand() *cobra.Command {
	return terminal.Group("openstack", "Read a real cloud, compare with its nova-scheduler, or stand in for it",
		openstackSyncCommand(), openstackShadowCommand(), openstackServeCommand())
}

func openstackServeCommand() *cobra.Command {
	var f standInFlags
	command := &cobra.Command{
		Use:   "serve",
		Short: "Stand in for nova-scheduler",
		Long: `Answer Nova's scheduler calls until SIGTERM or Ctrl-C.

It takes the broker, the databases, the [placement] account and the scheduler's
settings from Nova's configuration, and runs a worker as 'novasched serve' does. It
takes calls once it has read the fleet, and only while it can decide them. Like
nova-scheduler it keeps a service up, and discovers hosts if that is configured.

Several may run at once, with --cluster or with --nats naming one deployment. They
may also run beside nova-scheduler: the broker shares the calls out among them all.`,
		Example: `  novasched openstack serve --data /var/lib/novasched
  novasched openstack serve --config-file /etc/nova/nova.conf --cluster ctl1:6222,ctl2:6222,ctl3:6222`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return f.run(command, (*openstack.StandIn).Serve) },
	}
	f.bind(command)
	return command
}

// cloudFlags say how to reach a cloud and how to follow it. The command must have a --config flag.
type cloudFlags struct {
	source openstack.Source
	how    openstack.Following
}

func (f *cloudFlags) bind(command *cobra.Command, defaultInterval string) {
	flags := command.Flags()
	// All three flags add to one list, so that whatever comes later wins.
	add := func(path string) error { return flags.Set("config", path) }
	command.Flag("config").Usage = "a `file` or folder of Nova's configuration, in place of " + novaFile + " and " + novaFolder + "; repeatable"
	flags.Func("config-file", "a `file` of Nova's configuration, in place of "+novaFile+"; repeatable", add)
	flags.Func("config-dir", "a `folder` of *.conf files, in place of "+novaFolder+"; repeatable", func(path string) error {
		return add(filepath.Clean(path) + "/") // with the slash, it may be empty
	})
	flags.DurationVar(&f.how.Interval, "interval", 0, "the least `time` between two readings of the cloud (default "+defaultInterval+")")
	flags.BoolVar(&f.how.Replace, "replace-fleet", false, "at the start, delete whatever the deployment holds that the cloud does not have")
	flags.StringArrayVar(&f.source.DatabaseVersions, "allow-database-version", nil, "accept this `revision` of Nova's schema, though it is not known; repeatable")
}

// findConfig puts Nova's default file and folder before those that were named, unless a flag stands in their place.
func (f *cloudFlags) findConfig(command *cobra.Command) error {
	flags := command.Flags()
	named, _ := flags.GetStringArray("config")
	var defaults []string
	if len(named) == 0 || flags.Changed("config-file") || flags.Changed("config-dir") {
		for _, each := range [][2]string{{"config-file", novaFile}, {"config-dir", novaFolder}} {
			if _, err := os.Stat(each[1]); !os.IsNotExist(err) && !flags.Changed(each[0]) {
				defaults = append(defaults, each[1])
			}
		}
	}
	f.source.ConfigFiles = slices.Concat(defaults, named)
	return command.Flag("config").Value.(interface{ Replace([]string) error }).Replace(f.source.ConfigFiles)
}

// standInFlags are those of openstack serve and openstack shadow.
type standInFlags struct {
	cloudFlags
	worker WorkerFlags
}

func (f *standInFlags) bind(command *cobra.Command) {
	f.worker.Bind(command)
	f.cloudFlags.bind(command, openstack.DatabaseInterval.String())
}

func (f *standInFlags) run(command *cobra.Command, work func(*openstack.StandIn, context.Context, *worker.Worker) error) error {
	if err := f.findConfig(command); err != nil {
		return err
	}
	if len(f.source.ConfigFiles) == 0 {
		return terminal.Usagef("--config: must name the cloud's nova.conf, since there is no %s", novaFile)
	}
	cloud, err := openstack.Open(f.source)
	if err != nil {
		return err
	}
	defer cloud.Close()
	standIn, err := openstack.NewStandIn(cloud, f.how)
	if err != nil {
		return err
	}
	standIn.LearnRelease(command.Context())
	f.worker.Adjust, f.worker.Ready = standIn.Adjust, standIn.Ready
	return f.worker.Run(command, func(ctx context.Context, w *worker.Worker) error { return work(standIn, ctx, w) })
}
