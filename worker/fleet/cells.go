package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker/config"
)

// cells lists the cells behind the journal's prefix. There are none unless it is a router's.
func (j Journal) cells(ctx context.Context) []messages.Cell {
	return client.New(j.Conn, client.WithPrefix(j.Prefix)).Cells(ctx).Cells
}

// Each reads the journal. If that fails because the prefix is a router's, which has none, it reads the
// journals of the cells that hold one of the zones, or else of all. A cell that cannot be read is left out, with a warning.
func (j Journal) Each(ctx context.Context, zones []string, read func(Journal) error) error {
	err := read(j)
	if err == nil {
		return nil
	}
	cells := cellsOfZones(j.cells(ctx), zones)
	if len(cells) == 0 {
		return err
	}
	var failures []error
	for _, cell := range cells {
		ofCell := j
		ofCell.Prefix = messages.Prefix(cell.Name)
		if err := read(ofCell); err != nil {
			failures = append(failures, fmt.Errorf("cell %s: %w", cell.Name, err))
		}
	}
	if len(failures) == len(cells) || ctx.Err() != nil {
		return errors.Join(failures...)
	}
	for _, failure := range failures {
		j.warn("this leaves out " + failure.Error())
	}
	return nil
}

// cellsOfZones returns the cells that hold one of the zones or, if none does, all.
func cellsOfZones(cells []messages.Cell, zones []string) []messages.Cell {
	var holding []messages.Cell
	for _, cell := range cells {
		if slices.ContainsFunc(zones, func(zone string) bool { return slices.Contains(cell.Zones, zone) }) {
			holding = append(holding, cell)
		}
	}
	if len(holding) == 0 {
		return cells
	}
	return holding
}

// LoadAll loads the fleet of each journal that Each reads.
func (j Journal) LoadAll(ctx context.Context, options Options, zones []string) ([]*Fleet, error) {
	var fleets []*Fleet
	err := j.Each(ctx, zones, func(one Journal) error {
		loaded, err := one.Load(ctx, options)
		if err == nil {
			fleets = append(fleets, loaded)
		}
		return err
	})
	return fleets, err
}

// LoadOne is Load, but behind a router it loads the one cell that holds what is selected.
func (j Journal) LoadOne(ctx context.Context, options Options, selection Selection) (*Fleet, error) {
	var fleets []*Fleet
	var cells []string
	hosts := Selection{Names: selection.Names, Aggregates: selection.Aggregates}
	err := j.Each(ctx, selection.Zones, func(one Journal) error {
		loaded, err := one.Load(ctx, options)
		if err != nil {
			return err
		}
		cells = append(cells, string(one.Prefix))
		if one.Prefix != j.Prefix && hosts.Given() {
			if nodes, _ := hosts.Nodes(DirectoryOf(loaded)); len(nodes) == 0 {
				return nil // the hosts are another cell's
			}
		}
		fleets = append(fleets, loaded)
		return nil
	})
	switch {
	case err != nil:
		return nil, err
	case len(fleets) == 0:
		return nil, fmt.Errorf("no one cell has all that is named, which 'novasched hosts' can check.\n%w", j.errOneCell(cells))
	case len(fleets) > 1:
		return nil, j.errOneCell(cells)
	}
	return fleets[0], nil
}

// Advise replaces the error of a journal that cannot be read, if the prefix is a router's.
func (j Journal) Advise(ctx context.Context, err error) error {
	var names []string
	for _, cell := range j.cells(ctx) {
		names = append(names, cell.Name)
	}
	if names == nil {
		return err
	}
	return j.errOneCell(names)
}

func (j Journal) errOneCell(cells []string) error {
	return config.Mistakef("%s is a router, and this command works on one cell's journal at a time; add --subject-prefix with one of: %s",
		j.Prefix, strings.Join(cells, ", "))
}
