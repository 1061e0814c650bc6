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

// Options say how to read hosts.
type Options struct {
	// SkipIncomplete leaves out a host whose CPUs or memory no file gives, where Fleet would fail.
	SkipIncomplete bool

	columns []column
	assumed facts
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
		o.columns = append(o.columns, column{field: ignored, header: header})
		return nil
	}
	name, header, err := cutField(spec, "FIELD=HEADER")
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
	o.columns = append(o.columns, c)
	return nil
}

// Assume takes FIELD=VALUE, for the hosts of which no file gives that field.
func (o *Options) Assume(spec string) error {
	name, value, err := cutField(spec, "FIELD=VALUE")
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
	return r.Err
}

func cutField(spec, form string) (name, rest string, err error) {
	name, rest, _ = strings.Cut(spec, "=")
	name, rest = strings.TrimSpace(name), strings.TrimSpace(rest)
	var names []string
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

func (o *Options) headers() (headers []string) {
	for _, c := range o.columns {
		headers = append(headers, c.header)
	}
	return headers
}

// remap gives the mapped cells their fields' names, in place of any that had
// those names. It marks in found the columns that the row has.
func remap(r *sheet.Row, columns []column, found []bool) {
	var mapped, replaced []*sheet.Cell
	for i, c := range columns {
		at := slices.IndexFunc(r.Cells, func(from *sheet.Cell) bool { return sheet.SameHeader(from.Header, c.header) })
		if at < 0 {
			continue
		}
		found[i] = true
		to := *r.Cells[at]
		to.Field = c.field
		to.Factor = c.factor
		to.Wanted = c.field == ignored
		to.Key, _ = sheet.KeyOf(c.field)
		mapped, replaced = append(mapped, &to), append(replaced, r.Cells[at])
	}
	r.Cells = slices.DeleteFunc(r.Cells, func(old *sheet.Cell) bool {
		return slices.Contains(replaced, old) || slices.ContainsFunc(mapped, func(to *sheet.Cell) bool { return to.Key == old.Key })
	})
	r.Cells = append(r.Cells, mapped...)
}
