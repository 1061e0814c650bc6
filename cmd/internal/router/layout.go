package router

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/messages"
)

// layout says which cell holds which zones. It never changes.
type layout struct {
	// cells are in the order of the flags.
	cells          []*cell
	byName, byZone map[string]*cell
	defaultZone    string
}

type cell struct {
	flags.Cell
	prefix messages.Prefix
	// selectSubject is kept so that forwarding builds no string.
	selectSubject string
	// up says that the cell answered its last probe. A wrong value costs time, but never changes where a request goes.
	up atomic.Bool
	// relays holds a token for each request whose reply the router itself waits for.
	relays chan struct{}
	routed atomic.Uint64
}

// newLayout reads flags of the form PREFIX=ZONE,ZONE.
func newLayout(arguments []string, own messages.Prefix, defaultZone string) (*layout, error) {
	l := &layout{byName: map[string]*cell{}, byZone: map[string]*cell{}, defaultZone: defaultZone}
	for _, flag := range arguments {
		name, zones, _ := strings.Cut(flag, "=")
		if err := l.add(name, flags.Values(zones), own); err != nil {
			return nil, fmt.Errorf("--cell %s: %w", flag, err)
		}
	}
	switch {
	case len(l.cells) == 0:
		return nil, errors.New("name each cell and its zones, as in --cell cell1=east,north --cell cell2=west")
	case defaultZone != "" && l.byZone[defaultZone] == nil:
		return nil, fmt.Errorf("default_schedule_zone is %q, which no --cell holds", defaultZone)
	}
	return l, nil
}

func (l *layout) add(name string, zones []string, own messages.Prefix) error {
	prefix := messages.Prefix(name)
	switch err := messages.CheckHost(name); {
	case err != nil:
		return fmt.Errorf("the cell's subject prefix %w", err)
	case strings.ContainsAny(name, ",:"):
		return errors.New("must be one subject prefix, then =, then its zones")
	case prefix == own:
		return fmt.Errorf("%s is the router's own subject prefix; each cell needs another", own)
	case l.byName[name] != nil:
		return errors.New("the cell is named twice")
	}
	c := &cell{
		Cell: flags.Cell{Name: name, Zones: append([]string{}, zones...)}, prefix: prefix,
		selectSubject: prefix.RPC(messages.MethodSelectDestinations), relays: make(chan struct{}, mostWaiting),
	}
	for _, zone := range zones {
		if other := l.byZone[zone]; other != nil {
			return fmt.Errorf("the zone %s is already in %s; a zone lies wholly in one cell", zone, other.Name)
		}
		l.byZone[zone] = c
	}
	l.cells, l.byName[name] = append(l.cells, c), c
	return nil
}

// route picks a request's cell by its content alone, so that every try of it, through any router, meets the same journal.
func (l *layout) route(r *messages.Request) (*cell, *messages.Error) {
	var named string
	zoned := l.byZone[r.AvailabilityZone]
	if to := r.RequestedDestination; to != nil {
		// With allow_cross_cell_move the cell is only a preference, and a zone is a requirement.
		named = to.Cell
		if l.byName[named] != nil && (!to.AllowCrossCellMove || zoned == nil) {
			return l.byName[named], nil
		}
	}
	switch {
	case zoned != nil:
		return zoned, nil
	case r.AvailabilityZone != "":
		return nil, messages.Errorf(messages.NoValidHost, "No valid host was found: no cell holds the zone %q. %s", r.AvailabilityZone, l.choices())
	case l.defaultZone != "":
		return l.byZone[l.defaultZone], nil
	case named != "":
		return nil, messages.Errorf(messages.InvalidRequest, "requested_destination.cell: no cell is named %q. %s", named, l.choices())
	}
	return nil, messages.Errorf(messages.InvalidRequest, "the fleet has several cells, so add availability_zone (--zone) or requested_destination.cell (--cell) "+
		"to the request, or give the router a [DEFAULT] default_schedule_zone. %s", l.choices())
}

func (l *layout) choices() string {
	var texts []string
	for _, c := range l.cells {
		texts = append(texts, c.String())
	}
	return "The cells are " + strings.Join(texts, ", ") + "."
}

// String names the cell with its zones.
func (c *cell) String() string {
	if len(c.Zones) == 0 {
		return c.Name
	}
	return c.Name + " (" + strings.Join(c.Zones, ", ") + ")"
}

// owns says whether a subject is one on which the router or a cell acts.
func (l *layout) owns(own messages.Prefix, subject string) bool {
	under := func(prefix messages.Prefix) bool {
		rest, found := strings.CutPrefix(subject, string(prefix))
		return found && slices.ContainsFunc([]string{".scheduler.", ".compute.", ".journal.", ".events."}, func(part string) bool { return strings.HasPrefix(rest, part) })
	}
	return under(own) || slices.ContainsFunc(l.cells, func(c *cell) bool { return under(c.prefix) })
}
