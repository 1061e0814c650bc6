// Package libvirt carries moves out on plain libvirt hosts. A running guest migrates from
// daemon to daemon, and a stopped one is copied. Either takes its definition and its local disks along.
package libvirt

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"time"

	virt "github.com/digitalocean/go-libvirt"

	agent "github.com/novasched/novasched/worker/agent/libvirt"
	"github.com/novasched/novasched/worker/planner"
	"github.com/novasched/novasched/worker/runner"
)

// placeholder stands for a host's name in the pattern of a URI.
const placeholder = "{host}"

// callTimeout bounds the calls that only look at the hosts, or change little there.
const callTimeout = 30 * time.Second

// Driver implements runner.Driver.
type Driver struct {
	uri, migrateURI string
	// attempts holds the moves that this process is making or has made, by their ids.
	attempts map[string]*attempt
}

// attempt is the goroutine that makes a move.
type attempt struct {
	cancel context.CancelFunc
	// err may be read once done is closed.
	done chan struct{}
	err  error
}

// note is what the driver keeps with a move.
type note struct {
	// These say how the domain was before the move.
	Active     bool `json:"active,omitempty"`
	Persistent bool `json:"persistent,omitempty"`
	Autostart  bool `json:"autostart,omitempty"`
	storage
}

// New takes the pattern of the URI by which this machine and the other hosts reach a host's libvirtd.
// migrateURI, unless it is empty, is the pattern of the address at which a host's qemu takes a migration.
func New(uri, migrateURI string) *Driver {
	return &Driver{uri: uri, migrateURI: migrateURI, attempts: map[string]*attempt{}}
}

// IsPattern says whether a text is a URI with a place for a host's name.
func IsPattern(text string) bool {
	_, err := agent.ParseURI(strings.ReplaceAll(text, placeholder, "host"))
	return err == nil && strings.Contains(text, placeholder)
}

// plainName matches the names that mean nothing more in a URI.
var plainName = regexp.MustCompile(`\A\w[\w.-]*\z`)

// end is the source or the target of a move.
type end struct {
	*virt.Libvirt
	host, uri string
	// domain is the guest, if it was on this host when the connection was made. active says that it was not shut off.
	domain          virt.Domain
	present, active bool
}

func (d *Driver) dial(ctx context.Context, host, instanceID string) (*end, error) {
	id, err := hex.DecodeString(strings.ReplaceAll(instanceID, "-", ""))
	if err != nil || len(id) != len(virt.UUID{}) {
		return nil, fmt.Errorf("%w: its id is not the UUID of a domain", runner.ErrImmovable)
	}
	e := &end{host: host, uri: strings.ReplaceAll(d.uri, placeholder, host)}
	uri, err := agent.ParseURI(e.uri)
	if err != nil || !plainName.MatchString(host) {
		return nil, fmt.Errorf("the name %q cannot be part of a URI", host)
	}
	e.Libvirt, err = agent.Dial(ctx, uri)
	if err != nil {
		return nil, fmt.Errorf("cannot reach libvirtd on %s: %w", host, err)
	}
	e.domain, err = e.DomainLookupByUUID(virt.UUID(id))
	if err == nil {
		e.active, err = isSet(e.DomainIsActive(e.domain))
	}
	e.present = err == nil
	if err != nil && !virt.IsNotFound(err) {
		_ = e.Disconnect()
		return nil, fmt.Errorf("%s: %w", host, err)
	}
	return e, nil
}

// isSet takes the results of a call that answers yes or no.
func isSet(flag int32, err error) (bool, error) { return flag != 0, err }

// connected runs work with new connections to both ends of a move. None is kept, since hosts are rebooted during a run.
func (d *Driver) connected(ctx context.Context, move runner.Move, work func(source, target *end) error) error {
	source, err := d.dial(ctx, move.From.Host, move.InstanceUUID)
	if err != nil {
		return err
	}
	defer func() { _ = source.Disconnect() }()
	target, err := d.dial(ctx, move.To.Host, move.InstanceUUID)
	if err != nil {
		return err
	}
	defer func() { _ = target.Disconnect() }()
	return work(source, target)
}

// briefly is connected for work that must not take long. A call to libvirtd cannot be
// cancelled, so work that hangs is left behind. It must therefore share no memory with its caller.
func briefly[T any](ctx context.Context, d *Driver, move runner.Move, work func(source, target *end) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var result T
	done := make(chan error, 1)
	go func() {
		done <- d.connected(ctx, move, func(source, target *end) (err error) {
			result, err = work(source, target)
			return err
		})
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return *new(T), fmt.Errorf("libvirtd on %s or %s has not answered for %v", move.From.Host, move.To.Host, callTimeout)
	}
}

func noteOf(move runner.Move) (n note, err error) {
	if err := json.Unmarshal(move.Note, &n); err != nil {
		return n, fmt.Errorf("the move was not begun through libvirt: %w", err)
	}
	return n, nil
}

// Prepare checks the domain, and decides which of its disks must be copied.
func (d *Driver) Prepare(ctx context.Context, move *runner.Move) error {
	planned := *move
	n, err := briefly(ctx, d, planned, func(source, target *end) (note, error) { return examine(planned, source, target) })
	if err == nil {
		move.Note, err = json.Marshal(n)
	}
	return err
}

// Start implements runner.Driver.
func (d *Driver) Start(_ context.Context, move runner.Move) error {
	n, err := noteOf(move)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	a := &attempt{cancel: cancel, done: make(chan struct{})}
	d.attempts[move.ID] = a
	go func() {
		defer close(a.done)
		defer cancel()
		a.err = d.connected(ctx, move, func(source, target *end) error {
			if move.Kind == planner.Cold {
				return moveCold(ctx, move, n, source, target)
			}
			return moveLive(move, n, source, target, strings.ReplaceAll(d.migrateURI, placeholder, target.host))
		})
	}()
	return nil
}

// Follow asks the hosts, since a migration goes on when its caller dies or loses the connection.
// A cold move does not, so Follow takes up one that an earlier process has left.
func (d *Driver) Follow(ctx context.Context, move runner.Move) (runner.Progress, error) {
	a := d.attempts[move.ID]
	if a != nil {
		select {
		case <-a.done:
		default:
			return runner.Progress{Phase: runner.Running}, nil
		}
	}
	type sighting struct{ migrating, onSource, onTarget bool }
	seen, err := briefly(ctx, d, move, func(source, target *end) (sighting, error) {
		migrating, err := isMigrating(source)
		return sighting{migrating: migrating, onSource: source.present, onTarget: target.present}, err
	})
	switch {
	case err != nil || seen.migrating:
		return runner.Progress{Phase: runner.Running}, err
	case a == nil && move.Kind == planner.Cold && (seen.onTarget || time.Now().Before(move.Deadline)):
		return runner.Progress{Phase: runner.Running}, d.Start(ctx, move)
	case a != nil && a.err != nil && move.Kind == planner.Cold:
		return runner.Progress{Phase: runner.Failed, Reason: a.err.Error()}, nil
	case seen.onTarget && !seen.onSource || a != nil && a.err == nil:
		return runner.Progress{Phase: runner.Succeeded}, nil
	case a == nil:
		return runner.Progress{Phase: runner.NotStarted}, nil
	}
	return runner.Progress{Phase: runner.Failed, Reason: a.err.Error()}, nil
}

// Abort implements runner.Driver.
func (d *Driver) Abort(ctx context.Context, move runner.Move) error {
	if a := d.attempts[move.ID]; a != nil {
		a.cancel()
	}
	if move.Kind == planner.Cold {
		return nil
	}
	_, err := briefly(ctx, d, move, func(source, _ *end) (bool, error) {
		if !source.active {
			return false, nil
		}
		return true, source.DomainAbortJob(source.domain)
	})
	return err
}

// CleanUp deletes the disks at the end where the guest is not. If that is in any doubt, it deletes nothing.
func (d *Driver) CleanUp(ctx context.Context, move runner.Move) error {
	delete(d.attempts, move.ID)
	n, err := noteOf(move)
	if err != nil {
		return err
	}
	_, err = briefly(ctx, d, move, func(source, target *end) (bool, error) {
		switch {
		case !source.present && (target.active || target.present && move.Kind == planner.Cold):
			return true, settle(n, source, target)
		case source.present && !target.active && move.Kind == planner.Cold:
			return true, undoCold(n, source, target)
		case source.active && !target.active:
			return true, deleteCopies(n.Copies, target)
		case len(n.Copies) > 0:
			return false, fmt.Errorf("it is not clear where the guest is, so its disks are kept on both %s and %s", source.host, target.host)
		}
		return false, nil
	})
	return err
}

// settle does what is left once the guest is on its target.
func settle(n note, source, target *end) error {
	// libvirt does not carry this mark along.
	if n.Autostart {
		if err := target.DomainSetAutostart(target.domain, 1); err != nil {
			return err
		}
	}
	return deleteOriginals(n.Copies, source)
}
