package cmd_test

import (
	"context"
	"io"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/cmd"
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/test/harness"
	"github.com/novasched/novasched/worker"
	"github.com/novasched/novasched/worker/embedded"
)

// deployment is a real server and worker in this process.
type deployment struct {
	*client.Client
	t    *testing.T
	conn *nats.Conn
	url  string
	// stop ends the worker.
	stop func()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// deploy starts hosts of 8 vCPUs and 16 GB.
func deploy(t *testing.T, hosts ...string) deployment {
	t.Helper()
	return deployOn(t, startServer(t), messages.DefaultPrefix, hosts...)
}

var quiet = slog.New(slog.DiscardHandler)

func startServer(t *testing.T) *embedded.Server {
	t.Helper()
	server, err := embedded.Start(embedded.Options{Listen: "127.0.0.1:0", DataDir: t.TempDir(), Logger: quiet})
	check(t, err)
	t.Cleanup(server.Stop)
	return server
}

func deployOn(t *testing.T, server *embedded.Server, prefix messages.Prefix, hosts ...string) deployment {
	t.Helper()
	settings := plugin.Settings{"novasched.subject_prefix": {string(prefix)}}
	w, err := worker.Start(worker.Options{URL: server.URL(), NATS: server.ClientOptions(), Logger: quiet, Settings: settings})
	check(t, err)
	stop := sync.OnceFunc(func() { check(t, w.Stop()) })
	t.Cleanup(stop)
	check(t, w.WaitReady(t.Context()))
	conn := harness.Connect(t, server.URL())
	d := deployment{Client: client.New(conn, client.WithPrefix(prefix)), t: t, conn: conn, url: server.URL(), stop: stop}
	for _, host := range hosts {
		check(t, d.Report(t.Context(), messages.NodeReport{Host: host, VCPUs: 8, MemoryMB: 16384, LocalGB: 100}))
		check(t, d.Heartbeat(t.Context(), host))
	}
	return d
}

// execute runs a command line and returns its exit code. Errors go to out too.
func execute(ctx context.Context, out io.Writer, line string) int {
	return cmd.Run(ctx, strings.Fields(line), out, out)
}

// expect runs a command line, and looks in its output for texts, with runs of
// white space taken as one space. A text that begins with ! must be absent.
func expect(t *testing.T, line string, code int, texts ...string) {
	t.Helper()
	var out strings.Builder
	if got := execute(t.Context(), &out, line); got != code {
		t.Errorf("%s: exit %d, want %d\n%s", line, got, code, &out)
	}
	words := strings.Join(strings.Fields(out.String()), " ")
	for _, text := range texts {
		if bare, absent := strings.CutPrefix(text, "!"); strings.Contains(words, bare) == absent {
			t.Errorf("%s: want %q in\n%s", line, text, &out)
		}
	}
}

// read runs a command line that needs no worker, and so has no --timeout.
func (d deployment) read(line string, code int, texts ...string) {
	d.t.Helper()
	expect(d.t, line+" --nats "+d.url, code, texts...)
}

func (d deployment) expect(line string, code int, texts ...string) {
	d.t.Helper()
	expect(d.t, line+" --timeout 1m --nats "+d.url, code, texts...)
}

// background is a command that runs until it is interrupted.
type background struct {
	mu  sync.Mutex
	out strings.Builder
	// interrupt returns the exit code.
	interrupt func() int
}

func start(t *testing.T, line string) *background {
	ctx, cancel := context.WithCancel(t.Context())
	b, code := new(background), make(chan int)
	go func() { code <- execute(ctx, b, line) }()
	b.interrupt = sync.OnceValue(func() int { cancel(); return <-code })
	t.Cleanup(func() { b.interrupt() })
	return b
}

func (b *background) Write(text []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.out.Write(text)
}

func (b *background) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.out.String()
}

func (b *background) await(t *testing.T, text string) {
	t.Helper()
	harness.Eventually(t, "the output has "+text, func() bool { return strings.Contains(b.String(), text) })
}
