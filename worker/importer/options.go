package importer

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/importer/sheet"
)

// Options say how to read hosts, and sheets of VMs.
type Options struct {
	// SkipIncomplete leaves out a host whose CPUs or memory no file gives, where Fleet would fail.
	SkipIncomplete bool

	hostColumns, vmColumns []column
	assumed                facts
}

// column is the user's word on which header holds a field.
type column struct {
	field, header string
	factor        float64
}

var scaledHeader = regexp.MustCompile(`^(.+?)\s*([*/])\s*([0-9.]+)$`)

// ignored is the field of a column that only looks like one of ours.
const ignored = "ignore"

// MapColumn takes FIELD=HEADER, which may end in *N or /N, or ignore=HEADER.
func (o *Options) MapColumn(spec string) error {
	if header, found := strings.CutPrefix(spec, ignored+"="); found {
		c := column{field: ignored, header: header}
		o.hostColumns = append(o.hostColumns, c)
		o.vmColumns = append(o.vmColumns, c)
		return nil
	}
	name, header, err := cutField(spec, "FIELD=HEADER", vmFields)
	if err != nil {
		return err
	}
	c := column{field: name, header: header}
	if match := scaledHeader.FindStringSubmatch(header); match != nil {
		c.header = match[1]
		c.factor, err = strconv.ParseFloat(match[3], 64)
		if err != nil || c.factor == 0 {
			return fmt.Errorf("%q must be a number above 0", match[3])
		}
		if match[2] == "/" {
			c.factor = 1 / c.factor
		}
	}
	if slices.Contains(vmFields, name) {
		o.vmColumns = append(o.vmColumns, c)
	} else {
		o.hostColumns = append(o.hostColumns, c)
	}
	return nil
}

// Assume takes FIELD=VALUE, for the hosts of which no file gives that field.
func (o *Options) Assume(spec string) error {
	name, value, err := cutField(spec, "FIELD=VALUE", nil)
	if err != nil {
		return err
	}
	if name == "host" || name == "node" {
		return fmt.Errorf("%s cannot be assumed", name)
	}
	r := sheet.NewRow("the value")
	r.Add(name, value)
	if o.assumed == nil {
		o.assumed = facts{}
	}
	o.assumed.fill(readFacts(r))
	if name == "storage_pool" {
		o.assumed.fill(facts{name: ""}) // "none" says that each node has its own disk
	}
	return r.Err
}

// cutField splits FIELD=REST. The field must be one of a host, or one of the others.
func cutField(spec, form string, others []string) (name, rest string, err error) {
	name, rest, _ = strings.Cut(spec, "=")
	name = strings.TrimSpace(name)
	rest = strings.TrimSpace(rest)
	names := slices.Clone(others)
	for _, f := range hostFields {
		names = append(names, f.name)
	}
	switch {
	case rest == "":
		return "", "", fmt.Errorf("must be %s", form)
	case slices.Contains(names, strings.ToLower(name)):
		return strings.ToLower(name), rest, nil
	case sheet.MemberPattern.MatchString(name):
		return name, rest, nil
	case slices.Contains(names, strings.ToLower(rest)):
		return "", "", fmt.Errorf("must be %s; did you mean %s=%s?", form, rest, name)
	}
	return "", "", fmt.Errorf("%q is no field of a host; did you mean %q?", name, messages.Nearest(name, names))
}

func (o *Options) columns() []column { return slices.Concat(o.hostColumns, o.vmColumns) }

// choosesVMs says whether a row has a column that the user has chosen for a VM's name or host.
func (o *Options) choosesVMs(r *sheet.Row) bool {
	var chosen []column
	for _, c := range o.vmColumns {
		if c.field == "vm_name" || c.field == "vm_host" {
			chosen = append(chosen, c)
		}
	}
	isMissing := func(c column) bool { return r.Under(c.header) == nil }
	hasHost := slices.ContainsFunc(chosen, func(c column) bool { return c.field == "vm_host" }) || r.Has(vmHostKeys...)
	hasName := slices.ContainsFunc(chosen, func(c column) bool { return c.field == "vm_name" }) || r.Has(vmNameKeys...)
	return len(chosen) > 0 && hasHost && hasName && !slices.ContainsFunc(chosen, isMissing)
}

// deniesVMs says whether the user skips the column that would be a VM's name, and so says that the row is a host's.
func (o *Options) deniesVMs(r *sheet.Row) bool {
	return slices.ContainsFunc(o.vmColumns, func(c column) bool {
		skipped := r.Under(c.header)
		return c.field == ignored && skipped != nil && slices.Contains(vmNameKeys, skipped.Key)
	})
}
