// Package nova carries plans out through Nova's API. Nova hands each named target to its
// scheduler, whichever that is, and the scheduler claims it in Placement. So this package holds no claims of its own.
package nova

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/openstack/keystone"
	"github.com/novasched/novasched/worker/runner"
)

// microversion is the first that aborts a migration which is still queued. From 2.68 on, the member of an affinity
// group could not be forced, and from 2.95 on an evacuated server would be left stopped.
const microversion = "2.65"

// API is a cloud's compute API. It implements runner.Site and runner.Driver.
type API struct {
	session *keystone.Session
}

// New takes an administrator's session.
func New(session *keystone.Session) *API { return &API{session: session} }

// call sends a request, and decodes the answer unless that is nil.
func (n *API) call(ctx context.Context, method, path string, body, answer any) error {
	content, err := n.session.Service("compute", microversion).Do(ctx, method, path, body)
	if keystone.Is(err, http.StatusForbidden) {
		return fmt.Errorf("%w: %w", runner.ErrDenied, err)
	}
	if err != nil || answer == nil {
		return err
	}
	if err := json.Unmarshal(content, answer); err != nil {
		return fmt.Errorf("compute: %s %s: %w", method, path, err)
	}
	return nil
}

// object is a JSON object in a request.
type object = map[string]any

type service struct {
	ID, Host, State, Status string
	DisabledReason          string `json:"disabled_reason"`
	ForcedDown              bool   `json:"forced_down"`
	UpdatedAt               string `json:"updated_at"`
}

// services returns the compute services of some hosts.
func (n *API) services(ctx context.Context, hosts []string) ([]service, error) {
	query := url.Values{"binary": {"nova-compute"}}
	switch len(hosts) {
	case 0:
		return nil, nil
	case 1:
		query.Set("host", hosts[0])
	}
	var answer struct{ Services []service }
	err := n.call(ctx, http.MethodGet, "/os-services?"+query.Encode(), nil, &answer)
	return slices.DeleteFunc(answer.Services, func(s service) bool { return !slices.Contains(hosts, s.Host) }), err
}

// Hosts implements runner.Site.
func (n *API) Hosts(ctx context.Context, names []string) (map[string]runner.Host, error) {
	services, err := n.services(ctx, names)
	hosts := map[string]runner.Host{}
	for _, s := range services {
		// A service that has never reported has no time.
		heartbeat, _ := time.Parse("2006-01-02T15:04:05", s.UpdatedAt)
		hosts[s.Host] = runner.Host{
			Up: s.State == "up", Disabled: s.Status == "disabled", DisabledReason: s.DisabledReason, ForcedDown: s.ForcedDown, Heartbeat: heartbeat,
		}
	}
	return hosts, err
}

// SetService implements runner.Site.
func (n *API) SetService(ctx context.Context, update messages.UpdateService) error {
	services, err := n.services(ctx, []string{update.Host})
	if err != nil {
		return err
	}
	if len(services) == 0 {
		return fmt.Errorf("the cloud has no compute service on %s", update.Host)
	}
	path := "/os-services/" + url.PathEscape(services[0].ID)
	// To disable a service that seems to be up, Nova calls its host and waits. So a host that is off is first forced down.
	if update.ForcedDown != nil {
		err = n.call(ctx, http.MethodPut, path, object{"forced_down": *update.ForcedDown}, nil)
	}
	switch {
	case err != nil || update.Disabled == nil:
		return err
	case *update.Disabled:
		return n.call(ctx, http.MethodPut, path, object{"status": "disabled", "disabled_reason": update.DisabledReason}, nil)
	}
	return n.call(ctx, http.MethodPut, path, object{"status": "enabled"}, nil)
}

type server struct {
	Host  string `json:"OS-EXT-SRV-ATTR:host"`
	State string `json:"OS-EXT-STS:vm_state"`
	Task  string `json:"OS-EXT-STS:task_state"`
	Fault struct{ Message string }
}

var errDeleted = errors.New("the server has been deleted")

func serverPath(id string) string { return "/servers/" + url.PathEscape(id) }

func (n *API) server(ctx context.Context, id string) (server, error) {
	var answer struct{ Server server }
	err := n.call(ctx, http.MethodGet, serverPath(id), nil, &answer)
	if keystone.Is(err, http.StatusNotFound) {
		err = errDeleted
	}
	return answer.Server, err
}

// Locate implements runner.Site.
func (n *API) Locate(ctx context.Context, instanceID string) (runner.Place, error) {
	s, err := n.server(ctx, instanceID)
	if errors.Is(err, errDeleted) {
		return runner.Place{Deleted: true}, nil
	}
	return runner.Place{Hosts: []string{s.Host}, InError: s.State == "error"}, err
}

// Claim does nothing, since Nova claims the target as the first step of the move.
func (n *API) Claim(context.Context, *runner.Move) error { return nil }

// Release does nothing, since Nova ends its own claims.
func (n *API) Release(context.Context, runner.Move) error { return nil }
