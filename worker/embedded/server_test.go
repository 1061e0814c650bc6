package embedded

import (
	"cmp"
	"errors"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/novasched/novasched/worker/config"
)

func tryStart(t testing.TB, o Options) (*Server, error) {
	o.Listen = cmp.Or(o.Listen, "127.0.0.1:0")
	o.DataDir = cmp.Or(o.DataDir, t.TempDir())
	o.Logger = slog.New(slog.DiscardHandler)
	s, err := Start(o)
	if err == nil {
		t.Cleanup(s.Stop)
	}
	return s, err
}

func start(t testing.TB, o Options) *Server {
	t.Helper()
	s, err := tryStart(t, o)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func connect(t testing.TB, s *Server, options ...nats.Option) *nats.Conn {
	t.Helper()
	conn, err := nats.Connect(s.URL(), append(options, nats.NoReconnect(), nats.Timeout(time.Minute))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return conn
}

func TestJetStreamSyncsAlwaysWhateverTheFileSays(t *testing.T) {
	for _, config := range []string{"", "jetstream: disabled", "jetstream {sync_interval: 2m}"} {
		got := start(t, Options{ConfigFile: configFile(t, config)}).nats.Load().JetStreamConfig()
		if got == nil || !got.SyncAlways {
			t.Errorf("%q gives %+v", config, got)
		}
	}
}

func TestTheWorkerGetsInWhereStrangersDoNot(t *testing.T) {
	const user = "users: [{user: a, password: b, permissions: {publish: nothing}}]"
	for name, o := range map[string]Options{
		"a token":            {Credentials: []nats.Option{nats.Token("t")}},
		"a password":         {Credentials: []nats.Option{nats.UserInfo("a", "b")}},
		"a token in a file":  {ConfigFile: configFile(t, "authorization {token: t}")},
		"users in a file":    {ConfigFile: configFile(t, "authorization {"+user+"}")},
		"accounts in a file": {ConfigFile: configFile(t, "accounts {A: {"+user+"}, B: {jetstream: enabled}}")},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t, o)
			js, _ := jetstream.New(connect(t, s, s.ClientOptions()...), jetstream.WithDefaultTimeout(time.Minute))
			if _, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "s"}); err != nil {
				t.Error(err)
			}
			if _, err := nats.Connect(s.URL(), nats.Timeout(time.Minute)); !errors.Is(err, nats.ErrAuthorization) {
				t.Errorf("a stranger got %v", err)
			}
		})
	}
}

func TestAFailedStartSaysWhy(t *testing.T) {
	busy := t.TempDir()
	taken := strings.TrimPrefix(start(t, Options{DataDir: busy}).URL(), "nats://")
	for name, c := range map[string]struct {
		options Options
		want    string
		usage   bool
	}{
		"the port is taken":          {Options{Listen: taken}, taken + ": bind: address already in use", false},
		"the folder is in use":       {Options{DataDir: busy}, busy + " is in use by another process", false},
		"the folder is a file":       {Options{DataDir: configFile(t, "")}, "is unusable", false},
		"no account has JetStream":   {Options{ConfigFile: configFile(t, "accounts {A: {users: [{user: a, password: b}]}}")}, "jetstream: enabled", false},
		"the address has no port":    {Options{Listen: "127.0.0.1"}, "must be HOST:PORT", true},
		"the port is too high":       {Options{Listen: "127.0.0.1:65536"}, "must be HOST:PORT", true},
		"the file is missing":        {Options{ConfigFile: filepath.Join(busy, "missing.conf")}, "no such file", true},
		"the file has an odd option": {Options{ConfigFile: configFile(t, "prot: 1")}, `unknown field "prot"`, true},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := tryStart(t, c.options)
			if err == nil || !strings.Contains(err.Error(), c.want) || config.IsMistake(err) != c.usage {
				t.Errorf("got %v, want %q, as a mistake of usage: %v", err, c.want, c.usage)
			}
		})
	}
}

func TestAFolderIsFreeAfterAStopAndAfterAFailedStart(t *testing.T) {
	folder := t.TempDir()
	start(t, Options{DataDir: folder}).Stop()
	taken := strings.TrimPrefix(start(t, Options{}).URL(), "nats://")
	if _, err := tryStart(t, Options{DataDir: folder, Listen: taken}); err == nil {
		t.Fatal("two servers share a port")
	}
	start(t, Options{DataDir: folder})
}

// BenchmarkTransport compares a worker's two ways to its server, with callers on TCP.
func BenchmarkTransport(b *testing.B) {
	s := start(b, Options{})
	for name, option := range map[string]nats.Option{"tcp": nil, "pipe": s.inProcess} {
		b.Run(name, func(b *testing.B) {
			worker := connect(b, s, option)
			caller := connect(b, s)
			payload := make([]byte, 200)
			_, err := worker.Subscribe("echo", func(m *nats.Msg) { _ = m.Respond(m.Data) })
			if err := errors.Join(err, worker.Flush()); err != nil {
				b.Fatal(err)
			}
			b.SetParallelism(32)
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					if _, err := caller.Request("echo", payload, time.Minute); err != nil {
						b.Error(err)
					}
				}
			})
		})
	}
}

func TestARestartedServerKeepsItsAddressAndItsWorker(t *testing.T) {
	o := Options{Listen: "127.0.0.1:0", DataDir: t.TempDir(), Credentials: []nats.Option{nats.Token("secret")}}
	s := start(t, o)
	s.stopBackground()
	s.background.Wait()
	if err := s.restart(); err != nil {
		t.Fatal(err)
	}
	connect(t, s, s.ClientOptions()...)
	if _, err := nats.Connect(s.URL(), nats.Timeout(time.Minute)); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("a stranger got %v", err)
	}
}

func TestTheStreamsFollowJetStreamToAnotherAccount(t *testing.T) {
	folder := t.TempDir()
	const roles = "accounts {NAME: {jetstream: enabled, users: [{user: a, password: b}]}, NODES: {}}"
	for i, file := range []string{"", strings.Replace(roles, "NAME", "A", 1), strings.Replace(roles, "NAME", "B", 1), ""} {
		s := start(t, Options{DataDir: folder, ConfigFile: configFile(t, file)})
		js, _ := jetstream.New(connect(t, s, s.ClientOptions()...), jetstream.WithDefaultTimeout(time.Minute))
		if _, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "s"}); err != nil {
			t.Fatal(err)
		}
		if ack, err := js.Publish(t.Context(), "s", nil); err != nil || ack.Sequence != uint64(i+1) {
			t.Errorf("start %d stored %+v (%v)", i+1, ack, err)
		}
		s.Stop()
	}
}
