package embedded

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

func rewrite(t *testing.T, file, config string) {
	t.Helper()
	if err := os.WriteFile(file, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestAReloadChangesTheUsersAndKeepsTheWorker(t *testing.T) {
	for name, config := range map[string]string{
		"users":    "authorization {users: [{user: NAME, password: secret}]}",
		"accounts": "accounts {A: {jetstream: enabled, users: [{user: NAME, password: secret}]}}",
	} {
		t.Run(name, func(t *testing.T) {
			file := configFile(t, strings.Replace(config, "NAME", "old", 1))
			s := start(t, Options{ConfigFile: file})
			js, _ := jetstream.New(connect(t, s, s.ClientOptions()...), jetstream.WithDefaultTimeout(time.Minute))
			if _, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "s"}); err != nil {
				t.Fatal(err)
			}
			rewrite(t, file, strings.Replace(config, "NAME", "new", 1))
			if err := s.Reload(); err != nil {
				t.Fatal(err)
			}
			connect(t, s, nats.UserInfo("new", "secret"))
			if _, err := nats.Connect(s.URL(), nats.UserInfo("old", "secret"), nats.Timeout(time.Minute)); !errors.Is(err, nats.ErrAuthorization) {
				t.Errorf("the user that was removed got %v", err)
			}
			if _, err := js.Publish(t.Context(), "s", nil); err != nil {
				t.Errorf("the worker's connection, which never reconnects: %v", err)
			}
		})
	}
}

func TestAReloadThatIsRefusedChangesNothingAndTellsNoSecret(t *testing.T) {
	const users = "authorization {users: [{user: a, password: secret}]}\n"
	file := configFile(t, users)
	s := start(t, Options{ConfigFile: file})
	for config, want := range map[string]string{
		"authorization {users: [}": "",
		"":                         "takes a restart",
		users + "prot: 1":          "unknown field",
		users + `websocket {listen: "127.0.0.1:-1", no_tls: true, authorization {token: secret}}`: "",
	} {
		rewrite(t, file, config)
		if err := s.Reload(); err == nil || !strings.Contains(strings.ToLower(err.Error()), strings.ToLower(want)) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v, want %q", config, err, want)
		}
		connect(t, s, nats.UserInfo("a", "secret"))
		if _, err := nats.Connect(s.URL(), nats.Timeout(time.Minute)); !errors.Is(err, nats.ErrAuthorization) {
			t.Errorf("after %q a stranger got %v", config, err)
		}
	}
}

func TestOneReloadStartsTheImportsOfANewAccount(t *testing.T) {
	const accounts = `accounts {
		A: {jetstream: enabled, exports: [{service: ping}], users: [{user: a, password: secret}, IN_A]}
		OTHER
	}`
	const user = "{user: node, password: secret}"
	const ownAccount = "B: {imports: [{service: {account: A, subject: ping}}], users: [" + user + "]}"
	config := func(inA, other string) string {
		return strings.NewReplacer("IN_A", inA, "OTHER", other).Replace(accounts)
	}
	for name, before := range map[string]string{"a new user": config("", ""), "a user who changes accounts": config(user, "")} {
		t.Run(name, func(t *testing.T) {
			file := configFile(t, before)
			s := start(t, Options{ConfigFile: file})
			worker := connect(t, s, s.ClientOptions()...)
			_, err := worker.Subscribe("ping", func(msg *nats.Msg) { _ = msg.Respond(nil) }) // the request would time out
			if err := errors.Join(err, worker.FlushTimeout(time.Minute)); err != nil {
				t.Fatal(err)
			}
			rewrite(t, file, config("", ownAccount))
			if err := s.Reload(); err != nil {
				t.Fatal(err)
			}
			if _, err := connect(t, s, nats.UserInfo("node", "secret")).Request("ping", nil, time.Minute); err != nil {
				t.Error(err)
			}
		})
	}
}
