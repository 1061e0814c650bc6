package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker/admin"
	"github.com/novasched/novasched/worker/view"
)

// follow redraws the fleet on a terminal, and elsewhere prints it whenever it
// has changed. Once it has seen the fleet, it outlasts outages.
func (h *hosts) follow(command *cobra.Command, a admin.Admin) error {
	ctx, out := command.Context(), command.OutOrStdout()
	var last string
	for first := true; ; first = false {
		fleet, err := a.Hosts(ctx, h.query)
		switch width, height := screenSize(out); {
		case errors.Is(err, context.Canceled):
			return nil
		case err != nil && (first || !errors.Is(err, client.ErrUnavailable)):
		case height > 0 && !h.JSON:
			err = h.redraw(out, width, height, fleet, err)
		case err != nil:
			_, err = fmt.Fprintln(command.ErrOrStderr(), view.Safe(err.Error()))
		default:
			last, err = h.printIfChanged(out, fleet, last)
		}
		if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(h.interval):
		}
	}
}

func (h *hosts) printIfChanged(out io.Writer, fleet messages.HostsReply, last string) (string, error) {
	var frame strings.Builder
	if err := h.write(&frame, fleet, h.limit); err != nil || frame.String() == last {
		return last, err
	}
	text := frame.String()
	if !h.JSON {
		text = time.Now().Format(time.RFC3339) + "\n" + text + "\n"
	}
	_, err := io.WriteString(out, text)
	return frame.String(), err
}

// screenSize is 0 by 0 for what is not a terminal.
func screenSize(out io.Writer) (width, height int) {
	if file, ok := out.(*os.File); ok {
		if width, height, err := term.GetSize(int(file.Fd())); err == nil {
			return width, height
		}
	}
	return 0, 0
}

const (
	cursorHome  = "\x1b[H"
	clearLine   = "\x1b[2K"
	clearBelow  = "\x1b[J"
	chromeLines = 7 // of the screen, for what is not a node's row
)

func (h *hosts) redraw(out io.Writer, width, height int, fleet messages.HostsReply, outage error) error {
	var frame strings.Builder
	fmt.Fprintf(&frame, "%s, every %v. Ctrl-C ends.\n\n", time.Now().Format(time.TimeOnly), h.interval)
	room := max(height-chromeLines, 1)
	if outage != nil {
		fmt.Fprintln(&frame, view.Safe(outage.Error()))
	} else if err := h.write(&frame, fleet, min(cmp.Or(h.limit, room), room)); err != nil {
		return err
	}
	lines := strings.Split(strings.TrimSuffix(frame.String(), "\n"), "\n")
	screen := cursorHome
	for _, line := range lines[:min(len(lines), height-1)] {
		screen += clearLine + terminal.Cut(line, width) + "\n"
	}
	_, err := io.WriteString(out, screen+clearBelow)
	return err
}
