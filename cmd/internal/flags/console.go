package flags

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/worker/web/console"
)

// Console holds the flags that say who may open the console.
type Console struct{ access console.Access }

// Bind adds the flags to a command.
func (c *Console) Bind(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&c.access.Token, "console-token", "", "the `password` of the console, which is off without one beyond loopback [$"+console.TokenVariable+"]")
	flags.StringSliceVar(&c.access.Hosts, "console-host", nil, "further host `names` under which browsers reach the console; needs a token")
	flags.BoolVar(&c.access.AllowUnauthenticated, "allow-unauthenticated", false, "without a token, let in every user of the machine, and not only this one and root")
}

// Access returns what the flags and the environment say.
func (c *Console) Access() console.Access {
	access := c.access
	access.Token = cmp.Or(access.Token, os.Getenv(console.TokenVariable))
	return access
}
