package flags

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/replay"
)

// eachJournal reads the deployment's journal. If that fails because the prefix is a router's, which has
// none, it reads the cells' instead. A cell that cannot be read is left out, with a warning.
func (s *Source) eachJournal(command *cobra.Command, read func(replay.Journal) error) error {
	conn, err := s.NATS.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	err = read(replay.Journal{Conn: conn, Prefix: s.NATS.Prefix(), Domain: s.NATS.Domain()})
	if err == nil {
		return nil
	}
	cells := cellsMeant(command, Cells(command.Context(), conn, s.NATS.Prefix()).Cells)
	if len(cells) == 0 {
		return err
	}
	var failures []error
	for _, cell := range cells {
		if err := read(replay.Journal{Conn: conn, Prefix: messages.Prefix(cell.Name), Domain: s.NATS.Domain()}); err != nil {
			failures = append(failures, fmt.Errorf("cell %s: %w", cell.Name, err))
		}
	}
	if len(failures) == len(cells) || command.Context().Err() != nil {
		return errors.Join(failures...)
	}
	for _, failure := range failures {
		terminal.Warn(command, "this leaves out "+failure.Error())
	}
	return nil
}

// cellsMeant returns the cells of the command's --zone, or else all.
func cellsMeant(command *cobra.Command, cells []messages.Cell) []messages.Cell {
	zones := flagValues(command, "zone")
	meant := slices.DeleteFunc(slices.Clone(cells), func(cell messages.Cell) bool {
		return !slices.ContainsFunc(zones, func(zone string) bool { return slices.Contains(cell.Zones, zone) })
	})
	if len(meant) == 0 {
		return cells
	}
	return meant
}

// flagValues is empty for a flag that the command lacks.
func flagValues(command *cobra.Command, name string) []string {
	flag := command.Flags().Lookup(name)
	if flag == nil || !flag.Changed {
		return nil
	}
	if list, ok := flag.Value.(interface{ GetSlice() []string }); ok {
		return list.GetSlice()
	}
	return []string{flag.Value.String()}
}

func (s *Source) loadLive(command *cobra.Command, options replay.Options, justOne bool) (players []*replay.Player, err error) {
	var prefixes []string
	selection := Selection{Names: command.Flags().Args(), Aggregates: flagValues(command, "aggregate")}
	err = s.eachJournal(command, func(j replay.Journal) error {
		player, err := j.Load(command.Context(), options)
		if err != nil {
			return err
		}
		prefixes = append(prefixes, string(j.Prefix))
		if justOne && j.Prefix != s.NATS.Prefix() && selection.Given() {
			if nodes, _ := selection.Nodes(DirectoryOf(player)); len(nodes) == 0 {
				return nil // the hosts are another cell's
			}
		}
		players = append(players, player)
		return nil
	})
	if err == nil && justOne && len(players) != 1 {
		err = oneCellError(s.NATS.Prefix(), prefixes)
		if len(players) == 0 {
			err = fmt.Errorf("no one cell has all that is named, which 'novasched hosts' can check.\n%w", err)
		}
	}
	return players, err
}

// AdviseOfCells replaces the error of a journal that cannot be read, if the prefix is a router's.
func AdviseOfCells(ctx context.Context, conn *nats.Conn, prefix messages.Prefix, err error) error {
	var names []string
	for _, cell := range Cells(ctx, conn, prefix).Cells {
		names = append(names, cell.Name)
	}
	if names == nil {
		return err
	}
	return oneCellError(prefix, names)
}

func oneCellError(prefix messages.Prefix, cells []string) error {
	return terminal.Usagef("%s is a router, and this command works on one cell's journal at a time; add --subject-prefix with one of: %s",
		prefix, strings.Join(cells, ", "))
}
