package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

// Serve starts `novasched serve` with its embedded server, and waits until it is ready.
func Serve(t testing.TB, args ...string) *Process {
	t.Helper()
	return Current.Serve(t, args...)
}

// Serve is the function Serve for this version.
func (v *Version) Serve(t testing.TB, args ...string) *Process {
	t.Helper()
	address, data := FreeAddress(t), t.TempDir()
	p := v.launchWorker(t, "nats://"+address, append([]string{"--listen", address, "--data", data}, args...))
	p.Data = data
	p.WaitReady()
	return p
}

// Join starts `novasched serve --nats url`, and waits until it is ready.
func Join(t testing.TB, url string, args ...string) *Process {
	t.Helper()
	return Current.Join(t, url, args...)
}

// Join is the function Join for this version.
func (v *Version) Join(t testing.TB, url string, args ...string) *Process {
	t.Helper()
	p := v.launchWorker(t, url, append([]string{"--nats", url}, args...))
	p.WaitReady()
	return p
}

func (v *Version) launchWorker(t testing.TB, url string, args []string) *Process {
	t.Helper()
	http := FreeAddress(t)
	p := &Process{URL: url, HTTP: "http://" + http, program: v.Binary(t), readyPath: "/readyz"}
	p.Args = append([]string{"serve", "--http", http}, args...)
	return p.launch(t)
}

// NATS starts a nats-server of the version in go.mod, and waits until it is
// ready. JetStream is on and syncs every write. config is added to the server's file.
func NATS(t testing.TB, config string) *Process {
	t.Helper()
	p := launchNATS(t, config)
	p.WaitReady()
	return p
}

// Cluster is NATS for a cluster. The servers are named n0, n1 and so on, by their index.
func Cluster(t testing.TB, size int, config string) []*Process {
	t.Helper()
	routes := make([]string, size)
	for i := range routes {
		routes[i] = FreeAddress(t)
	}
	servers := make([]*Process, size)
	for i := range servers {
		servers[i] = launchNATS(t, fmt.Sprintf("server_name: n%d\ncluster {name: test, listen: %q, routes: [\"nats://%s\"]}\n%s",
			i, routes[i], strings.Join(routes, `", "nats://`), config))
	}
	for _, server := range servers {
		server.WaitReady()
	}
	return servers
}

// LinkedCluster is Cluster with a Link of this delay on each route. links[i]
// holds those that join server i to the others, so cutting them isolates it.
// Clients are told of no other server than the ones that they dial.
func LinkedCluster(t testing.TB, size int, delay time.Duration) (servers []*Process, links [][]*Link) {
	t.Helper()
	routes := make([]string, size)
	for i := range routes {
		routes[i] = FreeAddress(t)
	}
	links = make([][]*Link, size)
	for i := range routes {
		var peers []string
		for j := range routes {
			if j != i {
				link := NewLink(t, routes[j], delay)
				peers = append(peers, strconv.Quote(link.URL()))
				links[i] = append(links[i], link)
				links[j] = append(links[j], link)
			}
		}
		// Servers dial the address that a peer advertises, which must not be a way around the links.
		deadEnd := NewLink(t, routes[i], 0)
		deadEnd.Cut()
		servers = append(servers, launchNATS(t, fmt.Sprintf(
			"server_name: n%d\nping_interval: 5s\ncluster {name: test, listen: %q, advertise: %q, no_advertise: true, routes: [%s]}",
			i, routes[i], deadEnd.Address, strings.Join(peers, ", "))))
	}
	for _, server := range servers {
		server.WaitReady()
	}
	return servers, links
}

// Launch starts any program that serves, and does not wait for it.
func Launch(t testing.TB, program string, args ...string) *Process {
	t.Helper()
	return (&Process{program: program, Args: args}).launch(t)
}

// Route starts `novasched route --nats url`, and waits until it is ready.
func Route(t testing.TB, url string, args ...string) *Process {
	t.Helper()
	http := FreeAddress(t)
	p := &Process{URL: url, HTTP: "http://" + http, program: Binary(t), readyPath: "/readyz"}
	p.Args = append([]string{"route", "--http", http, "--nats", url}, args...)
	p.launch(t).WaitReady()
	return p
}

// URLs lists the servers for --nats or Connect.
func URLs(servers []*Process) string {
	urls := make([]string, len(servers))
	for i, server := range servers {
		urls[i] = server.URL
	}
	return strings.Join(urls, ",")
}

func launchNATS(t testing.TB, config string) *Process {
	t.Helper()
	address, http := FreeAddress(t), FreeAddress(t)
	p := &Process{URL: "nats://" + address, HTTP: "http://" + http, Data: t.TempDir(), program: natsServer(t), readyPath: "/healthz"}
	config = fmt.Sprintf("listen: %q\nhttp: %q\njetstream {store_dir: %q, sync_interval: always}\n%s\n", address, http, p.Data, config)
	p.Args = []string{"--config", WriteFile(t, "nats.conf", config)}
	return p.launch(t)
}

// WriteFile writes a file in a new temporary folder, and returns its path.
func WriteFile(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
