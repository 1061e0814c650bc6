package e2e

import (
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"runtime"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/test/harness"
)

// nobody dials as the user of that name. A socket belongs to the user whom its thread had for files when it was made.
type nobody struct{}

func (nobody) Dial(network, address string) (net.Conn, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	must(0, syscall.Setfsuid(65534))
	defer func() { must(0, syscall.Setfsuid(0)) }()
	return net.Dial(network, address)
}

func connectAsNobody(url string, options ...nats.Option) error {
	conn, err := nats.Connect(url, append(options, nats.SetCustomDialer(nobody{}), nats.Timeout(harness.Patience))...)
	if err == nil {
		conn.Close()
	}
	return err
}

func TestOtherUsersOfTheMachineAreKeptOut(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can act as another user")
	}
	t.Parallel()
	for name, c := range map[string]struct {
		args    []string
		options []nats.Option
		want    error
	}{
		"by default":                  {want: nats.ErrAuthorization},
		"whatever token they give":    {options: []nats.Option{nats.Token("guess")}, want: nats.ErrAuthorization},
		"with a file that has no key": {args: []string{"--nats-config", harness.WriteFile(t, "nats.conf", "max_payload: 2MB")}, want: nats.ErrAuthorization},
		"unless they have the token":  {args: []string{"--token", "t"}, options: []nats.Option{nats.Token("t")}},
		"unless all are allowed":      {args: []string{"--allow-unauthenticated"}},
	} {
		t.Run(name, func(t *testing.T) {
			worker := harness.Serve(t, c.args...)
			if err := connectAsNobody(worker.URL, c.options...); !errors.Is(err, c.want) {
				t.Errorf("nobody got %v, want %v", err, c.want)
			}
			if c.want != nil {
				waitForLog(t, worker, "the client's user has the id 65534")
			}
			dial(t, worker.URL, c.options...).call("hosts", `{}`).is(`{"hosts": []}`)
		})
	}
}

func TestTheConsoleKeepsOtherUsersOutAndTheMetricsDoNot(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can act as another user")
	}
	t.Parallel()
	browser := http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(_ context.Context, network, address string) (net.Conn, error) {
		return nobody{}.Dial(network, address)
	}}}
	expect := func(p *harness.Process, path string, want int) {
		t.Helper()
		response, err := browser.Get(p.HTTP + path)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = response.Body.Close() }()
		if response.StatusCode != want {
			t.Errorf("%s: nobody got %d for %s, want %d", p, response.StatusCode, path, want)
		}
	}
	guarded := harness.Serve(t)
	expect(guarded, "/", http.StatusForbidden)
	for _, open := range []string{"/metrics", "/healthz", "/readyz"} {
		expect(guarded, open, http.StatusOK)
	}
	if status, page := guarded.Get("/"); status != http.StatusOK {
		t.Errorf("root got %d: %s", status, page)
	}
	expect(harness.Join(t, guarded.URL, "--allow-unauthenticated"), "/", http.StatusOK)
}
