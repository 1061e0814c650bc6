package commands

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/view/capacity"
)

type capacityFlags struct {
	source  flags.Source
	format  terminal.Format
	request flags.Request
	by      string
	given   repeats
}

// These flags of a request mean nothing for a count of new instances.
var notForCapacity = []string{"count", "id", "request-id", "resize"}

func capacityCommand() *cobra.Command {
	var f capacityFlags
	command := &cobra.Command{
		Use:   "capacity",
		Short: "Count how many more instances fit, and what runs out first",
		Long: `Count how often a request would be placed if it were made again and again, on the live fleet or on
the fleet at the end of a file. Nothing is claimed. The settings are the workers' unless you give others.

--flavors without --flavor counts every flavor of the file, and --by splits each count by zone or by
an aggregate key. --flavor and --zone may be repeated. Each flavor is counted as if it had the fleet to itself.

Every filter counts, and so do limits on builds under way, though these pass with time. Where instances must
be tried one by one (hardware, groups, and filters that read usage), counting stops at 4,096 on a node, and the
answer then says "at least". A table of flavors has this JSON, where the domain "" is the hosts that lack the key:

  {by?, flavors: [{flavor, fit, at_least?, domains?, runs_out?, error?}], warnings?}`,
		Example: `  novasched capacity --vcpus 4 --ram 16G --disk 40
  novasched capacity --flavor m1.large --flavors flavors.json --zone az1 --fleet fleet.jsonl --config nova.conf
  novasched capacity --flavors flavors.json --by zone
  novasched capacity --flavors flavors.json --add-hosts 20 --like compute-7 --without compute-1,compute-2`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return f.run(command) },
	}
	f.request.Bind(command)
	for _, name := range notForCapacity {
		command.Flag(name).Hidden = true
	}
	command.Flags().StringVar(&f.by, "by", "", "split the count by zone, or by the values of an aggregate `key` such as rack")
	f.source.BindWhatIf(command)
	f.given = noteRepeats(command)
	f.format.Bind(command)
	f.source.Bind(command)
	f.source.BindRecording(command)
	return command
}

func (f *capacityFlags) run(command *cobra.Command) error {
	requests, err := f.requests(command)
	if err != nil {
		return err
	}
	fleets, err := f.source.LoadCells(command)
	if err != nil {
		return err
	}
	zones := f.given.of("zone")
	if len(zones) == 0 {
		zones = []string{requests[0].AvailabilityZone} // from --request
	}
	counter, err := capacity.NewCounter(fleets, zones, f.by)
	if err != nil {
		return err
	}
	if counter.Splits() || len(requests) > 1 || command.Flag("flavors").Changed && !command.Flag("flavor").Changed {
		return f.showTable(command, counter, requests)
	}
	return f.showOne(command, counter, requests[0])
}

func (f *capacityFlags) requests(command *cobra.Command) ([]*messages.Request, error) {
	for _, name := range notForCapacity {
		if command.Flag(name).Changed {
			return nil, terminal.Usagef("capacity counts new instances one by one, so it takes no --%s", name)
		}
	}
	if err := f.given.refuseBut("flavor", "zone"); err != nil {
		return nil, err
	}
	switch {
	case command.Flag("by").Changed && f.by == "":
		return nil, terminal.Usagef("--by needs zone, or an aggregate key")
	case command.Flag("flavors").Value.String() != "":
		return f.request.Requests(command, f.given.of("flavor"))
	case len(f.given.of("flavor")) > 1:
		return nil, terminal.Usagef("several --flavor need --flavors FILE, which gives their sizes")
	}
	asked, err := f.request.Request(command)
	return []*messages.Request{asked}, err
}

func (f *capacityFlags) showOne(command *cobra.Command, counter *capacity.Counter, asked *messages.Request) error {
	answer, err := counter.One(*asked)
	if refused, ok := errors.AsType[*messages.Error](err); ok && refused.Code == messages.InvalidRequest {
		return terminal.Usagef("%w", err)
	}
	if err != nil {
		return err
	}
	terminal.Warn(command, answer.Warnings...)
	if f.format.JSON {
		return terminal.WriteJSON(command.OutOrStdout(), answer)
	}
	return terminal.WriteCapacity(command.OutOrStdout(), answer)
}

func (f *capacityFlags) showTable(command *cobra.Command, counter *capacity.Counter, requests []*messages.Request) error {
	bar := terminal.NewProgress(command)
	table, err := counter.Table(command.Context(), requests, bar.Set)
	bar.Clear()
	if err != nil {
		return err
	}
	terminal.Warn(command, table.Warnings...)
	if f.format.JSON {
		return terminal.WriteJSON(command.OutOrStdout(), table)
	}
	return terminal.WriteCapacityTable(command.OutOrStdout(), table)
}
