package nova

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/openstack/keystone"
	"github.com/novasched/novasched/worker/planner"
	"github.com/novasched/novasched/worker/runner"
)

// note is what the driver keeps with a move.
type note struct {
	// LastMigration is the id of the server's newest migration before the move. The move's own has a higher one.
	LastMigration int64 `json:"last_migration"`
}

type migration struct {
	ID     int64
	Status string
	Type   string `json:"migration_type"`
	Source string `json:"source_compute"`
	Target string `json:"dest_compute"`
}

// migrationTypes holds Nova's name for each kind of move.
var migrationTypes = map[planner.Kind]string{planner.Live: "live-migration", planner.Cold: "migration", planner.Restart: "evacuation"}

// migrations returns a server's latest migrations, the newest first.
func (n *API) migrations(ctx context.Context, serverID string) ([]migration, error) {
	var answer struct{ Migrations []migration }
	err := n.call(ctx, http.MethodGet, "/os-migrations?limit=20&instance_uuid="+url.QueryEscape(serverID), nil, &answer)
	return answer.Migrations, err
}

// migrationOf finds the migration that Nova has made for a move. It returns nil if there is none yet.
func (n *API) migrationOf(ctx context.Context, move runner.Move) (*migration, error) {
	var before note
	if err := json.Unmarshal(move.Note, &before); err != nil {
		return nil, fmt.Errorf("the move was not begun through Nova: %w", err)
	}
	migrations, err := n.migrations(ctx, move.InstanceUUID)
	for _, m := range slices.Backward(migrations) {
		// Nova fills in the hosts only as it goes.
		sameHosts := cmp.Or(m.Source, move.From.Host) == move.From.Host && cmp.Or(m.Target, move.To.Host) == move.To.Host
		if m.ID > before.LastMigration && m.Type == migrationTypes[move.Kind] && sameHosts {
			return &m, nil
		}
	}
	return nil, err
}

// Prepare checks that the server is still as the plan found it.
func (n *API) Prepare(ctx context.Context, move *runner.Move) error {
	if move.WithGroup && move.Kind == planner.Cold {
		return fmt.Errorf("%w: Nova cannot move the member of an affinity group cold; start it first", runner.ErrImmovable)
	}
	s, err := n.server(ctx, move.InstanceUUID)
	switch {
	case errors.Is(err, errDeleted):
		return fmt.Errorf("%w: %w", runner.ErrOutdated, err)
	case err != nil:
		return err
	case s.Host != move.From.Host:
		return fmt.Errorf("%w: it is on %s", runner.ErrOutdated, s.Host)
	case move.Kind == planner.Restart && !slices.Contains([]string{"active", "stopped", "error"}, s.State):
		return fmt.Errorf("%w: Nova evacuates no server that is %s; reset its state first", runner.ErrImmovable, s.State)
	case move.Kind != planner.Restart && s.Task != "":
		return fmt.Errorf("%w: it has the task %s", runner.ErrOutdated, s.Task)
	case move.Kind == planner.Cold && move.State == messages.StateStopped && s.State != "stopped":
		// Nova would stop it for the move, which the operator has not allowed.
		return fmt.Errorf("%w: it is %s", runner.ErrOutdated, s.State)
	}
	migrations, err := n.migrations(ctx, move.InstanceUUID)
	if err != nil {
		return err
	}
	var before note
	for _, m := range migrations {
		before.LastMigration = max(before.LastMigration, m.ID)
	}
	move.Note, err = json.Marshal(before)
	return err
}

// Start asks Nova for the move. Only a member of an affinity group that moves whole is forced past the scheduler.
func (n *API) Start(ctx context.Context, move runner.Move) error {
	var action object
	switch move.Kind {
	case planner.Live:
		action = object{"os-migrateLive": object{"host": move.To.Host, "block_migration": "auto", "force": move.WithGroup}}
	case planner.Cold:
		action = object{"migrate": object{"host": move.To.Host}}
	case planner.Restart:
		action = object{"evacuate": object{"host": move.To.Host, "force": move.WithGroup}}
	}
	err := n.call(ctx, http.MethodPost, serverPath(move.InstanceUUID)+"/action", action, nil)
	if keystone.Is(err, http.StatusConflict) {
		return fmt.Errorf("%w: %w", runner.ErrOutdated, err)
	}
	return err
}

// Follow confirms a cold migration once it has finished. A move has not ended while the server still has its task.
func (n *API) Follow(ctx context.Context, move runner.Move) (runner.Progress, error) {
	s, err := n.server(ctx, move.InstanceUUID)
	if errors.Is(err, errDeleted) {
		return runner.Progress{Phase: runner.Failed, Reason: err.Error()}, nil
	} else if err != nil {
		return runner.Progress{}, err
	}
	m, err := n.migrationOf(ctx, move)
	switch {
	case err != nil || slices.Contains(moveTasks, s.Task):
		return runner.Progress{Phase: runner.Running}, err
	case m == nil:
		return runner.Progress{Phase: runner.NotStarted}, nil
	}
	switch m.Status {
	case "error", "failed", "cancelled", "reverted":
		reason := fmt.Sprintf("Nova's migration %d has the status %s", m.ID, m.Status)
		if cause := cmp.Or(n.lastFailure(ctx, move.InstanceUUID), s.Fault.Message); cause != "" {
			reason += fmt.Sprintf(" (%.300s)", cause)
		}
		return runner.Progress{Phase: runner.Failed, Reason: reason}, nil
	case "completed", "confirmed", "done":
		if s.State != "resized" {
			return runner.Progress{Phase: runner.Succeeded}, nil
		}
	case "finished":
		if s.State == "resized" {
			err = n.call(ctx, http.MethodPost, serverPath(move.InstanceUUID)+"/action", object{"confirmResize": nil}, nil)
		}
	}
	if s.State == "error" && move.Kind != planner.Restart {
		return runner.Progress{Phase: runner.Failed, Reason: cmp.Or(s.Fault.Message, "Nova gave it up")}, nil
	}
	return runner.Progress{Phase: runner.Running}, err
}

// moveTasks are those that a server has during a move, from before Nova has made the migration until after it has ended it.
var moveTasks = []string{
	"migrating", "resize_prep", "resize_migrating", "resize_migrated", "resize_finish", "resize_confirming",
	"rebuilding", "rebuild_block_device_mapping", "rebuild_spawning",
}

// lastFailure says why a server's latest action failed, or is empty. Nova tells that from microversion 2.84 on.
func (n *API) lastFailure(ctx context.Context, serverID string) string {
	var actions struct {
		InstanceActions []struct {
			RequestID string `json:"request_id"`
		}
	}
	path := serverPath(serverID) + "/os-instance-actions"
	if n.call(ctx, http.MethodGet, path+"?limit=1", nil, &actions) != nil || len(actions.InstanceActions) == 0 {
		return ""
	}
	var action struct {
		InstanceAction struct{ Events []struct{ Details string } }
	}
	content, err := n.session.Service("compute", "2.84").Do(ctx, http.MethodGet, path+"/"+url.PathEscape(actions.InstanceActions[0].RequestID), nil)
	if err != nil || json.Unmarshal(content, &action) != nil {
		return ""
	}
	for _, event := range action.InstanceAction.Events {
		if event.Details != "" {
			return event.Details
		}
	}
	return ""
}

// Abort cancels a live migration. Nova has no way to abort any other.
func (n *API) Abort(ctx context.Context, move runner.Move) error {
	if move.Kind != planner.Live {
		return errors.New("only a live migration can be aborted in Nova")
	}
	m, err := n.migrationOf(ctx, move)
	if err != nil || m == nil {
		return err
	}
	return n.call(ctx, http.MethodDelete, fmt.Sprint(serverPath(move.InstanceUUID), "/migrations/", m.ID), nil, nil)
}

// CleanUp does nothing, since Nova cleans up by itself.
func (n *API) CleanUp(context.Context, runner.Move) error { return nil }
