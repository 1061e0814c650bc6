package flags

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/importer"
)

// Request describe a request. They override the request file, and the flavor of --flavors.
type Request struct {
	file, flavors string
	count         int64

	// The rest hold what the flags gave.
	request                  messages.Request
	image                    messages.Image
	group                    messages.InstanceGroup
	rules                    messages.GroupRules
	cell                     string
	filters                  []string
	specs, properties, hints Pairs
}

// Bind adds the flags to a command.
func (f *Request) Bind(command *cobra.Command) {
	flags, r := command.Flags(), &f.request
	flags.SortFlags = false
	flags.Int64Var(&r.Flavor.VCPUs, "vcpus", 0, "`number` of vCPUs")
	flags.Var(size{&r.Flavor.MemoryMB, megabyte}, "ram", "memory in `MB`, or with a unit: 8G")
	flags.Var(size{&r.Flavor.RootGB, gigabyte}, "disk", "root disk in `GB`")
	flags.Var(size{&r.Flavor.EphemeralGB, gigabyte}, "ephemeral", "ephemeral disk in `GB`")
	flags.Var(size{&r.Flavor.SwapMB, megabyte}, "swap", "swap in `MB`")
	flags.Var(&f.specs, "extra-spec", "an extra spec of the flavor; repeatable")
	flags.StringVar(&r.Flavor.Name, "flavor", "", "the flavor's `name`; with --flavors, its size and extra specs too")
	flags.StringVar(&f.flavors, "flavors", "", "a `file` of flavors exported from OpenStack")
	flags.StringVar(&f.file, "request", "", "a whole request as a JSON `file` (- for standard input), which other flags override")
	flags.Int64Var(&f.count, "count", 1, "`number` of instances, placed all or none")
	flags.StringArrayVar(&r.InstanceUUIDs, "id", nil, "an instance's `id`; repeatable (default: derived from the request id)")
	flags.StringVar(&r.RequestID, "request-id", "", "the request's `id`, under which a repeat claims nothing more")
	flags.BoolVar(&r.Resize, "resize", false, "the instance of --id runs already, and its own node needs room only for the growth")
	flags.StringVar(&f.image.ID, "image", "", "the image's `id`")
	flags.Var(&f.properties, "image-property", "a property of the image; repeatable")
	flags.StringVar(&f.image.DiskFormat, "disk-format", "", "the image's disk `format`")
	flags.BoolVar(&r.IsBFV, "boot-from-volume", false, "claim no root disk")
	flags.StringVar(&r.AvailabilityZone, "zone", "", "availability `zone`")
	flags.StringVar(&r.ProjectID, "project", "", "the project's `id`")
	flags.StringVar(&f.cell, "cell", "", "use only the nodes of this `cell`")
	flags.Var(&f.hints, "hint", "a scheduler hint, such as different_host=ID; repeatable")
	flags.StringVar(&f.group.UUID, "group", "", "a server group's `id`; needs --policy")
	flags.StringVar((*string)(&f.group.Policy), "policy", "", "the group's `policy`: affinity, anti-affinity, soft-affinity or soft-anti-affinity")
	flags.StringArrayVar(&f.group.Members, "member", nil, "the `id` of an instance that is already in the group; repeatable")
	flags.Int64Var(&f.rules.MaxServerPerHost, "max-per-host", 1, "`number` of members that anti-affinity allows on one host")
	flags.StringVar(&f.rules.SpreadBy, "spread-by", "", "spread the group over the values of this aggregate `key`, such as rack")
	flags.Int64Var(&f.rules.MaxServerPerDomain, "max-per-domain", 1, "`number` of members that anti-affinity allows for one such value")
	flags.StringSliceVar(&r.IgnoreHosts, "ignore-host", nil, "leave out these `hosts`")
	flags.StringSliceVar(&r.ForceHosts, "force-host", nil, "use only these `hosts`, and only the always-on filters")
	flags.StringSliceVar(&r.ForceNodes, "force-node", nil, "the same for `nodes`")
	flags.StringSliceVar(&f.filters, "filters", nil, "filter `names` that replace enabled_filters")
}

// Request returns the request that the flags of a command describe. It is valid
// as far as that can be told without a scheduler. Any error is one of usage.
func (f *Request) Request(command *cobra.Command) (*messages.Request, error) {
	request, err := f.base(command)
	if err == nil && f.flavors != "" {
		if !command.Flags().Changed("flavor") {
			return nil, terminal.Usagef("--flavors needs --flavor NAME")
		}
		request.Flavor, err = importer.Flavor(f.flavors, f.request.Flavor.Name)
		f.warnOfSpecs(command, request.Flavor)
	}
	if err != nil {
		return nil, terminal.Usagef("%w", err)
	}
	return f.complete(command, request)
}

// Requests is Request for each of the named flavors of --flavors, or for all of them if none is named.
func (f *Request) Requests(command *cobra.Command, names []string) (requests []*messages.Request, err error) {
	base, err := f.base(command)
	var flavors []messages.Flavor
	if err == nil && len(names) == 0 {
		flavors, err = importer.Flavors(f.flavors)
	}
	for i := 0; i < len(names) && err == nil; i++ {
		flavors = append(flavors, messages.Flavor{})
		flavors[i], err = importer.Flavor(f.flavors, names[i])
	}
	if err != nil {
		return nil, terminal.Usagef("%w", err)
	}
	f.warnOfSpecs(command, flavors...)
	for _, flavor := range flavors {
		request := *base
		request.Flavor = flavor
		if _, err := f.complete(command, &request); err != nil {
			return nil, fmt.Errorf("flavor %q: %w", flavor.Name, err)
		}
		requests = append(requests, &request)
	}
	return requests, nil
}

func (f *Request) warnOfSpecs(command *cobra.Command, flavors ...messages.Flavor) {
	if slices.ContainsFunc(flavors, func(flavor messages.Flavor) bool { return flavor.MemoryMB > 0 && flavor.ExtraSpecs == nil }) {
		terminal.Warn(command, f.flavors+" does not say whether the flavor has extra specs; export it with --long, or microversion 2.61")
	}
}

// complete applies the flags to what the files said.
func (f *Request) complete(command *cobra.Command, request *messages.Request) (*messages.Request, error) {
	for _, name := range []string{"count", "max-per-host", "max-per-domain"} {
		if n, _ := command.Flags().GetInt64(name); n < 1 {
			return nil, terminal.Usagef("--%s must be at least 1, not %d", name, n)
		}
	}
	command.Flags().Visit(func(flag *pflag.Flag) {
		f.applyToInstance(flag.Name, request)
		f.applyToPlace(flag.Name, request)
	})
	payload, err := messages.MessagePack.Marshal(request)
	if err == nil {
		err = messages.Unmarshal(payload, new(messages.Request))
	}
	if err != nil {
		return nil, terminal.Usagef("%w", err)
	}
	return request, nil
}

// base returns what the request file says.
func (f *Request) base(command *cobra.Command) (request *messages.Request, err error) {
	request = new(messages.Request)
	given := command.Flags().Changed
	if f.file != "" {
		if err := readFile(f.file, command.InOrStdin(), request); err != nil {
			return nil, err
		}
	}
	if given("id") || given("count") {
		request.InstanceUUIDs, request.NumInstances = nil, 0
	}
	if f.flavors == "" && f.file == "" && (!given("vcpus") || !given("ram")) {
		err = errors.New("give the instance's size: --vcpus and --ram, or --flavor and --flavors, or --request")
	}
	return request, err
}

func readFile(name string, in io.Reader, request *messages.Request) error {
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return fmt.Errorf("--request: %w", err)
		}
		defer func() { _ = file.Close() }()
		in = file
	}
	payload, err := io.ReadAll(io.LimitReader(in, messages.MaxRequestBytes+1))
	switch {
	case err != nil:
	case len(payload) > messages.MaxRequestBytes:
		err = fmt.Errorf("must be at most %d bytes", messages.MaxRequestBytes)
	case messages.EncodingOf(payload) != messages.JSON:
		err = errors.New("must hold a JSON map")
	default:
		err = messages.Unmarshal(payload, request)
	}
	if err != nil {
		return fmt.Errorf("--request %s: %w", name, err)
	}
	return nil
}

func (f *Request) applyToInstance(flag string, r *messages.Request) {
	from := &f.request
	switch flag {
	case "vcpus":
		r.Flavor.VCPUs = from.Flavor.VCPUs
	case "ram":
		r.Flavor.MemoryMB = from.Flavor.MemoryMB
	case "disk":
		r.Flavor.RootGB = from.Flavor.RootGB
	case "ephemeral":
		r.Flavor.EphemeralGB = from.Flavor.EphemeralGB
	case "swap":
		r.Flavor.SwapMB = from.Flavor.SwapMB
	case "extra-spec":
		r.Flavor.ExtraSpecs = merged(r.Flavor.ExtraSpecs, f.specs.Map())
	case "flavor":
		if f.flavors == "" {
			r.Flavor.Name = from.Flavor.Name
		}
	case "count":
		r.NumInstances = f.count
	case "id":
		r.InstanceUUIDs = from.InstanceUUIDs
	case "request-id":
		r.RequestID = from.RequestID
	case "resize":
		r.Resize = from.Resize
	case "image":
		ensure(&r.Image).ID = f.image.ID
	case "image-property":
		image := ensure(&r.Image)
		image.Properties = merged(image.Properties, f.properties.Map())
	case "disk-format":
		ensure(&r.Image).DiskFormat = f.image.DiskFormat
	case "boot-from-volume":
		r.IsBFV = from.IsBFV
	case "project":
		r.ProjectID = from.ProjectID
	}
}

func (f *Request) applyToPlace(flag string, r *messages.Request) {
	from := &f.request
	switch flag {
	case "zone":
		r.AvailabilityZone = from.AvailabilityZone
	case "cell":
		ensure(&r.RequestedDestination).Cell = f.cell
	case "hint":
		r.SchedulerHints = merged(r.SchedulerHints, f.hints)
	case "group":
		ensure(&r.InstanceGroup).UUID = f.group.UUID
	case "policy":
		ensure(&r.InstanceGroup).Policy = f.group.Policy
	case "member":
		ensure(&r.InstanceGroup).Members = f.group.Members
	case "max-per-host":
		ensure(&ensure(&r.InstanceGroup).Rules).MaxServerPerHost = f.rules.MaxServerPerHost
	case "spread-by":
		ensure(&ensure(&r.InstanceGroup).Rules).SpreadBy = f.rules.SpreadBy
	case "max-per-domain":
		ensure(&ensure(&r.InstanceGroup).Rules).MaxServerPerDomain = f.rules.MaxServerPerDomain
	case "ignore-host":
		r.IgnoreHosts = from.IgnoreHosts
	case "force-host":
		r.ForceHosts = from.ForceHosts
	case "force-node":
		r.ForceNodes = from.ForceNodes
	case "filters":
		r.Filters = new(append([]string{}, f.filters...))
	}
}

func ensure[T any](field **T) *T {
	*field = cmp.Or(*field, new(T))
	return *field
}

func merged[V any](base, over map[string]V) map[string]V {
	both := map[string]V{}
	maps.Copy(both, base)
	maps.Copy(both, over)
	return both
}
