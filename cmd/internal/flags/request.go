package flags

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/importer"
	"github.com/novasched/novasched/worker/view"
)

// Request holds the flags that describe a request. They override the request file, and the flavor of --flavors.
type Request struct {
	// Inherit makes the request take what it leaves out from the running instance, so that a move needs no size.
	Inherit bool

	file, flavors string
	form          view.RequestForm
}

// Bind adds the flags to a command.
func (f *Request) Bind(command *cobra.Command) { f.bind(command, func(string) bool { return true }) }

// BindDescription adds only the flags that say what an instance needs, wherever and whenever it is placed.
func (f *Request) BindDescription(command *cobra.Command) {
	others := []string{"request", "count", "id", "request-id", "resize", "cell", "member", "ignore-host", "force-host", "force-node", "filters"}
	f.bind(command, func(name string) bool { return !slices.Contains(others, name) })
}

// BindReservation adds the flags that say what each of a reservation's instances needs, and where it may go.
func (f *Request) BindReservation(command *cobra.Command) {
	others := []string{"count", "id", "request-id", "resize"}
	f.bind(command, func(name string) bool { return !slices.Contains(others, name) })
}

// OnlyZone returns --zone, and says whether no other flag of a request was given.
func (f *Request) OnlyZone() (zone string, only bool) {
	others := slices.DeleteFunc(f.form.Fields(), func(name string) bool { return name == "zone" })
	return f.form.Last("zone"), len(others) == 0 && f.file == "" && f.flavors == ""
}

func (f *Request) bind(command *cobra.Command, wanted func(name string) bool) {
	flags := command.Flags()
	flags.SortFlags = false
	add := func(name, kind, usage string) {
		if !wanted(name) {
			return
		}
		flag := flags.VarPF(formField{&f.form, name, kind}, name, "", usage)
		if kind == "bool" {
			flag.NoOptDefVal = "true"
		}
	}
	add("vcpus", "int64", "`number` of vCPUs")
	add("ram", "MB", "memory in `MB`, or with a unit: 8G")
	add("disk", "GB", "root disk in `GB`")
	add("ephemeral", "GB", "ephemeral disk in `GB`")
	add("swap", "MB", "swap in `MB`")
	add("extra-spec", "key=value", "an extra spec of the flavor; repeatable")
	add("flavor", "string", "the flavor's `name`; with --flavors, its size and extra specs too")
	flags.StringVar(&f.flavors, "flavors", "", "a `file` of flavors exported from OpenStack")
	if wanted("request") {
		flags.StringVar(&f.file, "request", "", "a whole request as a JSON `file` (- for standard input), which other flags override")
	}
	add("count", "int64", "`number` of instances, placed all or none (default 1)")
	add("id", "stringArray", "an instance's `id`; repeatable (default: derived from the request id)")
	add("request-id", "string", "the request's `id`, under which a repeat claims nothing more")
	add("resize", "bool", "the instance of --id runs already, and its own node needs room only for the growth")
	add("image", "string", "the image's `id`")
	add("image-property", "key=value", "a property of the image; repeatable")
	add("disk-format", "string", "the image's disk `format`")
	add("boot-from-volume", "bool", "claim no root disk")
	add("zone", "string", "availability `zone`")
	add("project", "string", "the project's `id`")
	add("cell", "string", "use only the nodes of this `cell`")
	add("hint", "key=value", "a scheduler hint, such as different_host=ID; repeatable")
	add("group", "string", "a server group's `id`; needs --policy")
	add("policy", "string", "the group's `policy`: affinity, anti-affinity, soft-affinity or soft-anti-affinity")
	add("member", "stringArray", "the `id` of an instance that is already in the group; repeatable")
	add("max-per-host", "int64", "`number` of members that anti-affinity allows on one host (default 1)")
	add("spread-by", "string", "spread the group over the values of this aggregate `key`, such as rack")
	add("max-per-domain", "int64", "`number` of members that anti-affinity allows for one such value (default 1)")
	add("ignore-host", "stringSlice", "leave out these `hosts`")
	add("force-host", "stringSlice", "use only these `hosts`, and only the always-on filters")
	add("force-node", "stringSlice", "the same for `nodes`")
	add("filters", "stringSlice", "filter `names` that replace enabled_filters")
}

// Request returns the request that the flags of a command describe. It is valid
// as far as that can be told without a scheduler. Any error is one of usage.
func (f *Request) Request(command *cobra.Command) (*messages.Request, error) {
	request, err := f.read(command)
	if err == nil && f.Inherit && !f.asksForNone(request) {
		request.Inherit = true
	}
	return request, err
}

// asksForNone says that the user asked for no vCPUs or no memory, as bare metal does. With inherit, that would count as left out.
func (f *Request) asksForNone(request *messages.Request) bool {
	whole := f.flavors != "" || f.file != ""
	return request.Flavor.VCPUs == 0 && (whole || f.form.Has("vcpus")) || request.Flavor.MemoryMB == 0 && (whole || f.form.Has("ram"))
}

// Changes returns the fields that the flags give, and the flavor of --flavors or nil.
func (f *Request) Changes(command *cobra.Command) (*view.RequestForm, *messages.Flavor, error) {
	if f.flavors == "" {
		return &f.form, nil, nil
	}
	if !f.form.Has("flavor") {
		return nil, nil, errFlavorName
	}
	flavors, err := f.readFlavors(command, []string{f.form.Last("flavor")})
	if err != nil {
		return nil, nil, terminal.Usagef("%w", err)
	}
	return &f.form, &flavors[0], nil
}

var errFlavorName = terminal.Usagef("--flavors needs --flavor NAME")

func (f *Request) read(command *cobra.Command) (*messages.Request, error) {
	if f.flavors != "" {
		if !f.form.Has("flavor") {
			return nil, errFlavorName
		}
		requests, err := f.Requests(command, []string{f.form.Last("flavor")})
		if err != nil {
			return nil, err
		}
		return requests[0], nil
	}
	base, err := f.base(command)
	if err != nil {
		return nil, terminal.Usagef("%w", err)
	}
	request, err := f.form.Request(base)
	if err != nil {
		return nil, terminal.Usagef("%w", err)
	}
	return request, nil
}

// Requests is Request for each of the named flavors of --flavors, or for all of them if none is named.
func (f *Request) Requests(command *cobra.Command, names []string) ([]*messages.Request, error) {
	base, err := f.base(command)
	if err != nil {
		return nil, terminal.Usagef("%w", err)
	}
	flavors, err := f.readFlavors(command, names)
	if err != nil {
		return nil, terminal.Usagef("%w", err)
	}
	var requests []*messages.Request
	for _, flavor := range flavors {
		request, err := f.form.RequestFor(flavor, base)
		if err != nil {
			return nil, terminal.Usagef("flavor %q: %w", flavor.Name, err)
		}
		requests = append(requests, request)
	}
	return requests, nil
}

func (f *Request) readFlavors(command *cobra.Command, names []string) ([]messages.Flavor, error) {
	flavors, err := f.flavorsNamed(names)
	if slices.ContainsFunc(flavors, func(flavor messages.Flavor) bool { return flavor.MemoryMB > 0 && flavor.ExtraSpecs == nil }) {
		terminal.Warn(command, f.flavors+" does not say whether the flavor has extra specs; export it with --long, or microversion 2.61")
	}
	return flavors, err
}

func (f *Request) flavorsNamed(names []string) ([]messages.Flavor, error) {
	if len(names) == 0 {
		return importer.Flavors(f.flavors)
	}
	var flavors []messages.Flavor
	for _, name := range names {
		flavor, err := importer.Flavor(f.flavors, name)
		if err != nil {
			return nil, err
		}
		flavors = append(flavors, flavor)
	}
	return flavors, nil
}

// base returns what the request file says, or an empty request if there is none.
func (f *Request) base(command *cobra.Command) (messages.Request, error) {
	if f.file == "" {
		switch {
		case f.flavors != "" || f.form.Has("vcpus") && f.form.Has("ram"):
			return messages.Request{}, nil
		case f.Inherit && f.form.Has("id"):
			return messages.Request{Inherit: true}, nil
		}
		return messages.Request{}, errors.New("give the instance's size: --vcpus and --ram, or --flavor and --flavors, or --request")
	}
	in := command.InOrStdin()
	if f.file != "-" {
		file, err := os.Open(f.file)
		if err != nil {
			return messages.Request{}, fmt.Errorf("--request: %w", err)
		}
		defer func() { _ = file.Close() }()
		in = file
	}
	request, err := view.ReadRequest(in)
	if err != nil {
		return request, fmt.Errorf("--request %s: %w", f.file, err)
	}
	return request, nil
}
