package commands

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/fleet"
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

// capacityCommands returns this package's subcommands.
func capacityCommands() []*cobra.Command { return []*cobra.Command{capacityCommand()} }

func capacityCommand() *cobra.Command {
	var f capacityFlags
	command := &cobra.Command{
		Use:   "capacity",
		Short: "Count how many more instances fit, and what runs out first",
		Long: `Count how often a request would be placed if it were made again and again, on the live fleet or on
the fleet at the end of a file. Nothing is claimed. The settings are the workers' unless you give others.

--flavors without --flavor counts every flavor of the file, and --by splits each count by zone or by
an aggregate key. --flavor and --zone may be repeated. Each flavor is counted as if it had the fleet to itself.`,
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
	c := &counter{command: command, fleets: fleets, zones: f.given.of("zone"), by: f.by}
	if zone := requests[0].AvailabilityZone; len(c.zones) == 0 && zone != "" {
		c.zones = []string{zone} // from --request
	}
	if err := c.prepare(); err != nil {
		return err
	}
	if c.by != "" || len(requests) > 1 || command.Flag("flavors").Changed && !command.Flag("flavor").Changed {
		return f.showTable(command, c, requests)
	}
	return f.showOne(command, c, requests[0])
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

func (f *capacityFlags) showOne(command *cobra.Command, c *counter, asked *messages.Request) error {
	if len(c.zones) == 1 {
		asked.AvailabilityZone = c.zones[0]
	}
	capacity, err := c.count(*asked, func(*state.HostState, int64) {})
	if refused, ok := errors.AsType[*messages.Error](err); ok && refused.Code == messages.InvalidRequest {
		return terminal.Usagef("%w", err)
	} else if err != nil {
		return err
	}
	if f.format.JSON {
		return terminal.WriteJSON(command.OutOrStdout(), capacity)
	}
	nodes := 0
	for _, loaded := range c.fleets {
		nodes += loaded.State().Len()
	}
	return writeCapacity(command.OutOrStdout(), sizeOf(*asked), capacity, nodes)
}

// counter counts on the fleet of a deployment, or on those of its cells.
type counter struct {
	command *cobra.Command
	fleets  []*fleet.Fleet
	// zones are those to count in. With none, the request is taken as it is.
	zones []string
	// by is byZone, an aggregate key, or "" for no split. domains are its values.
	by      string
	domains []string
	warned  []string
}

const byZone = "zone"

func (c *counter) warn(warnings ...string) {
	for _, text := range warnings {
		if !slices.Contains(c.warned, text) {
			c.warned = append(c.warned, text)
			terminal.Warn(c.command, text)
		}
	}
}

// prepare checks the zones and the key against the fleet, and finds the domains.
func (c *counter) prepare() (err error) {
	c.zones = slices.DeleteFunc(c.zones, func(zone string) bool { return zone == "" })
	if c.by == "availability_zone" || c.by == "" && len(c.zones) > 1 {
		c.by = byZone
	}
	all := new(fleet.Directory)
	for _, loaded := range c.fleets {
		d := fleet.DirectoryOf(loaded)
		all.Nodes, all.Aggregates = append(all.Nodes, d.Nodes...), append(all.Aggregates, d.Aggregates...)
	}
	if len(c.zones) == 0 && c.by != byZone {
		c.heedDefaultZone(all.Zones())
	}
	if err := all.CheckZones(c.zones); err != nil {
		return err
	}
	switch c.by {
	case "":
	case byZone:
		if len(c.zones) == 0 {
			c.zones = all.Zones()
		}
		c.domains = c.zones
	default:
		c.domains, err = valuesOf(all.Aggregates, c.by)
	}
	return err
}

// heedDefaultZone says what default_schedule_zone does to the count. A fleet that was exported without
// its aggregates lacks that zone. It has only one other, so that one is counted, rather than nothing.
func (c *counter) heedDefaultZone(zones []string) {
	for _, loaded := range c.fleets {
		switch zone := loaded.Settings().ScheduleZone(); {
		case zone == "":
		case len(zones) == 1 && zones[0] != zone:
			c.zones = zones
			c.warn(fmt.Sprintf("a request without a zone goes to %s, by default_schedule_zone, and is refused, since no host is there; this counts requests for the zone %s", zone, zones[0]))
		default:
			c.warn(fmt.Sprintf("a request without a zone goes to %s, by default_schedule_zone, so only that zone is counted; --by zone counts each", zone))
		}
	}
}

// count also prints the warnings that the request would get.
func (c *counter) count(asked messages.Request, visit func(*state.HostState, int64)) (fleet.Capacity, error) {
	capacity, err := fleet.CapacityOf(c.fleets, asked, visit)
	if err != nil {
		return capacity, err
	}
	asked.DryRun = true
	asked.RequestID = ""
	asked.InstanceUUIDs = nil
	asked.NumInstances = 0
	reply, err := c.fleets[0].Schedule(asked)
	capacity.Warnings = append(capacity.Warnings, reply.Warnings...)
	c.warn(capacity.Warnings...)
	return capacity, err
}
