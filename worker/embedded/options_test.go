package embedded

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
)

func configFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "nats.conf")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// These tests only prepare servers, so nothing listens, whatever the guard does.
func TestStrangersAreKeptOut(t *testing.T) {
	const everywhere, users = "0.0.0.0:4222", "authorization {users: [{user: a, password: b}]}\n"
	for name, c := range map[string]struct {
		options Options
		config  string
		refused string
	}{
		"the default is loopback":                           {},
		"any loopback address is fine":                      {options: Options{Listen: "127.8.0.1:0"}},
		"IPv6 loopback is fine":                             {options: Options{Listen: "[::1]:0"}},
		"localhost is fine":                                 {options: Options{Listen: "localhost:0"}},
		"a file with only a port is fine":                   {config: "port: 4300"},
		"every address is refused":                          {options: Options{Listen: everywhere}, refused: "clients on 0.0.0.0:4222"},
		"an empty host is every address":                    {options: Options{Listen: ":4222"}, refused: "clients on 0.0.0.0:4222"},
		"every IPv6 address is refused":                     {options: Options{Listen: "[::]:0"}, refused: "clients on [::]:0"},
		"one outer address is refused":                      {options: Options{Listen: "192.0.2.1:4222"}, refused: "clients on 192.0.2.1"},
		"a name is refused":                                 {options: Options{Listen: "localhost.example:1"}, refused: "clients on localhost.example"},
		"the file's address is judged":                      {config: `listen: "0.0.0.0:4300"`, refused: "clients on 0.0.0.0:4300"},
		"the option outweighs the file":                     {options: Options{Listen: "127.0.0.1:0"}, config: `listen: "0.0.0.0:4300"`},
		"it can be allowed":                                 {options: Options{Listen: everywhere, AllowUnauthenticated: true}},
		"a token is enough":                                 {options: Options{Listen: everywhere, Credentials: []nats.Option{nats.Token("t")}}},
		"a password is enough":                              {options: Options{Listen: everywhere, Credentials: []nats.Option{nats.UserInfo("a", "b")}}},
		"the file's users are enough":                       {options: Options{Listen: everywhere}, config: users},
		"a user for strangers is not":                       {options: Options{Listen: everywhere}, config: users + "no_auth_user: a", refused: "clients"},
		"a system account's user is not":                    {options: Options{Listen: everywhere}, config: `accounts {"$SYS": {users: [{user: a, password: b}]}}`, refused: "clients"},
		"an open WebSocket port is refused":                 {config: "websocket {port: 4301, no_tls: true}", refused: "WebSocket clients on 0.0.0.0:4301"},
		"users guard the WebSocket port":                    {config: users + "websocket {port: 4301, no_tls: true}"},
		"an open MQTT port is refused":                      {config: "mqtt {port: 4301}", refused: "MQTT clients"},
		"an open leaf node port is refused":                 {config: "leafnodes {port: 4301}", refused: "leaf nodes"},
		"a system account's user is not enough on loopback": {config: `accounts {"$SYS": {users: [{user: a, password: b}]}}`, refused: "clients without"},
		"a named user for strangers is fine on loopback":    {config: users + "no_auth_user: a"},
		"an open WebSocket port on loopback is refused":     {config: `websocket {listen: "127.0.0.1:4301", no_tls: true}`, refused: "WebSocket clients on 127.0.0.1"},
		"an open leaf node port on loopback is refused":     {config: `leafnodes {listen: "127.0.0.1:4301"}`, refused: "leaf nodes on 127.0.0.1"},
		"routes on loopback are checked by their user":      {config: "server_name: a\ncluster {name: c, listen: \"127.0.0.1:4301\"}"},
		"users do not guard the routes port":                {config: users + "server_name: a\ncluster {name: c, port: 4301}", refused: "routes"},
	} {
		t.Run(name, func(t *testing.T) {
			c.options.ConfigFile, c.options.DataDir = configFile(t, c.config), t.TempDir()
			s, _, err := newServer(c.options)
			if err == nil {
				s.nats.Load().Shutdown()
			}
			if c.refused == "" && err != nil || c.refused != "" && (err == nil || !strings.Contains(err.Error(), "refusing to accept "+c.refused)) {
				t.Errorf("got %v, want a refusal of %q", err, c.refused)
			}
		})
	}
}

func TestOptionsOutweighTheFileAndTheFileTheDefaults(t *testing.T) {
	file := configFile(t, "listen: \"127.0.0.2:4300\"\nping_interval: 60s\njetstream {store_dir: /from/file, sync_interval: 2m}")
	here, _ := filepath.Abs("novasched-data")
	for _, c := range []struct {
		options    Options
		host, data string
		ping       time.Duration
	}{
		{Options{}, "127.0.0.1", here, 5 * time.Second},
		{Options{ConfigFile: file}, "127.0.0.2", "/from/file", time.Minute},
		{Options{ConfigFile: file, Listen: "127.0.0.3:1", DataDir: "/given"}, "127.0.0.3", "/given", time.Minute},
	} {
		got, err := c.options.merge()
		if err != nil {
			t.Fatal(err)
		}
		if got.Host != c.host || got.StoreDir != c.data || got.PingInterval != c.ping {
			t.Errorf("%+v: got %s, %s and %v", c, got.Host, got.StoreDir, got.PingInterval)
		}
	}
}
