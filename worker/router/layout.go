package router

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker/config"
)

// layout says which cell holds which zones. It never changes.
type layout struct {
	// cells are in the order of the flags.
	cells          []*cell
	byName, byZone map[string]*cell
	// fallback is the cell of the default zone, or nil.
	fallback *cell
}

type cell struct {
	messages.Cell
	prefix messages.Prefix
	// selectSubject is kept so that forwarding builds no string.
	selectSubject string
	// up says that the cell answered its last probe. A wrong value costs time, but never changes where a request goes.
	up atomic.Bool
	// relays holds a token for each request whose reply the router itself waits for.
	relays chan struct{}
	routed atomic.Uint64

	// client asks the router's own questions, each once.
	client *client.Client
	// bit stands for the cell in the directory.
	bit cellSet
	// overheard are the subscriptions to the cell's subjects. Only the goroutine that probes the cell uses them.
	overheard []*nats.Subscription
	// needsListing says that the directory may lack some of the cell's ids, and wasListed that it once had all.
	needsListing, wasListed atomic.Bool
}

func newLayout(o Options) (*layout, error) {
	l := &layout{byName: map[string]*cell{}, byZone: map[string]*cell{}}
	for _, c := range o.Cells {
		if err := l.add(c.Name, c.Zones, o.Prefix); err != nil {
			return nil, config.Mistakef("--cell %s: %w", c.Name, err)
		}
	}
	l.fallback = l.byZone[o.DefaultZone]
	switch {
	case len(l.cells) == 0:
		return nil, config.Mistakef("name each cell and its zones, as in --cell cell1=east,north --cell cell2=west")
	case o.DefaultZone != "" && l.fallback == nil:
		return nil, config.Mistakef("default_schedule_zone is %q, which no --cell holds", o.DefaultZone)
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
		Cell:          messages.Cell{Name: name, Zones: append([]string{}, zones...)},
		prefix:        prefix,
		selectSubject: prefix.RPC(messages.MethodSelectDestinations),
		relays:        make(chan struct{}, mostWaiting),
		bit:           1 << (len(l.cells) % 64),
	}
	for _, zone := range zones {
		if other := l.byZone[zone]; other != nil {
			return fmt.Errorf("the zone %s is already in %s; a zone lies wholly in one cell", zone, other.Name)
		}
		l.byZone[zone] = c
	}
	l.cells = append(l.cells, c)
	l.byName[name] = c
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
	case l.fallback != nil:
		return l.fallback, nil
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

// unknown says that the router has never learnt what the cell holds, so any id may be there.
func (c *cell) unknown() bool { return !c.wasListed.Load() }

// String names the cell with its zones.
func (c *cell) String() string {
	if len(c.Zones) == 0 {
		return c.Name
	}
	return c.Name + " (" + strings.Join(c.Zones, ", ") + ")"
}
