package harness

import (
	"slices"
	"strings"
	"testing"
)

// Members is a cluster of `novasched serve --cluster` on loopback, of which no member need run yet.
type Members struct {
	// Names are the entries of --cluster.
	Names []string
	t     testing.TB
}

// NewMembers chooses the addresses of a cluster.
func NewMembers(t testing.TB, size int) *Members {
	t.Helper()
	m := &Members{t: t}
	for range size {
		m.Names = append(m.Names, FreeAddress(t))
	}
	return m
}

const clusterToken = "NOVASCHED_CLUSTER_TOKEN=the token of a test's cluster"

func (m *Members) flags(i int) []string {
	return []string{"--cluster", strings.Join(m.Names, ","), "--cluster-listen", m.Names[i]}
}

// Launch starts the member of that index with an empty data folder, and does not wait for it.
func (m *Members) Launch(i int, args ...string) *Process {
	m.t.Helper()
	address, http := FreeAddress(m.t), FreeAddress(m.t)
	p := &Process{URL: "nats://" + address, HTTP: "http://" + http, Data: m.t.TempDir(), program: Binary(m.t), readyPath: "/readyz"}
	p.Args = slices.Concat([]string{"serve", "--http", http, "--listen", address, "--data", p.Data}, m.flags(i), args)
	p.Env = []string{clusterToken}
	return p.launch(m.t)
}

// Adopt makes the next start of a single server that of the member of that index.
func (m *Members) Adopt(i int, single *Process) {
	single.Args = append(single.Args, m.flags(i)...)
	single.Env = append(single.Env, clusterToken)
}
