package commands

import (
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/worker/embedded"
)

type embeddedFlags struct{ options embedded.Options }

func (f *embeddedFlags) bind(command *cobra.Command) {
	flags, o := command.Flags(), &f.options
	flags.StringVar(&o.Listen, "listen", "", "the embedded server's `HOST:PORT` (default 127.0.0.1:4222)")
	flags.StringVar(&o.DataDir, "data", "", "the embedded server's `folder` for the journal and snapshots (default ./novasched-data)")
	flags.StringVar(&o.ConfigFile, "nats-config", "", "a nats-server configuration `file` for the embedded server: users, permissions, TLS")
	flags.StringSliceVar(&o.Cluster.Members, "cluster", nil, "form a cluster of the embedded servers at these `HOST:PORT`s, this one among them; needs $"+embedded.TokenVariable)
	flags.StringVar(&o.Cluster.Listen, "cluster-listen", "", "this member's `HOST:PORT` in --cluster (default: the one with an address of this machine)")
	o.Cluster.Token = os.Getenv(embedded.TokenVariable)
}

// wantsEmbedded lets a flag outweigh NATS_URL, and refuses flags that would have no effect.
func wantsEmbedded(command *cobra.Command, urlGiven bool) (bool, error) {
	firstGiven := func(names ...string) string {
		if i := slices.IndexFunc(names, command.Flags().Changed); i >= 0 {
			return "--" + names[i]
		}
		return ""
	}
	serverFlag := firstGiven("listen", "data", "nats-config", "cluster", "cluster-listen")
	switch nats := command.Flag("nats"); {
	case nats.Changed && nats.Value.String() == "":
		return false, terminal.Usagef("--nats: must not be empty; leave it out for the embedded server")
	case command.Flag("cluster").Changed && command.Flag("cluster").Value.String() == "[]":
		return false, terminal.Usagef("--cluster: must not be empty; leave it out for a single server")
	case nats.Changed && serverFlag != "":
		return false, terminal.Usagef("%s is for the embedded server, which does not run with --nats", serverFlag)
	case urlGiven && serverFlag == "":
		return false, nil
	}
	clientFlag := firstGiven("tlsca", "tlscert", "tlskey", "tlsfirst")
	if clientFlag == "" && firstGiven("nats-config") == "" {
		clientFlag = firstGiven("creds", "nkey")
	}
	if clientFlag != "" {
		return false, terminal.Usagef("%s is for joining a server with --nats; the embedded server takes TLS and keys from --nats-config", clientFlag)
	}
	return true, nil
}
