package embedded

import (
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/novasched/novasched/worker/internal/peer"
)

// peerGuard stands in for credentials: it admits the connections of this process's user and of root.
type peerGuard struct {
	running *atomic.Pointer[server.Server]
	log     *slog.Logger
	// quietUntil keeps a client that reconnects from filling the log.
	quietUntil atomic.Int64
}

// install guards the ports for clients and for routes, unless they have credentials.
// checkExposure refuses every other port that has none.
func (g *peerGuard) install(o *server.Options) {
	if !hasCredentials(o) && !verifiesClients(o) {
		o.CustomClientAuthentication = g
	}
	if o.Cluster.Port != 0 && o.Cluster.Username == "" && !verifiesPeers(o.Cluster.TLSConfig) {
		o.CustomRouterAuthentication = g
		// Without a user's name, the server would let a route skip authentication.
		o.Cluster.Username = "peer"
	}
}

// Check implements server.Authentication.
func (g *peerGuard) Check(c server.ClientAuthentication) bool {
	var local net.Addr
	switch c.Kind() {
	case server.CLIENT:
		local = g.running.Load().Addr()
	case server.ROUTER:
		if address := g.running.Load().ClusterAddr(); address != nil {
			local = address
		}
	case server.LEAF:
		// A leaf node gets here only if its certificate was verified, or if this server dialled it.
		return true
	}
	remote := c.RemoteAddress()
	if local == nil || remote == nil {
		return false // the server or the connection is closing
	}
	if remote.Network() == "pipe" {
		return true // it is in this process
	}
	err := peer.Check(local, remote)
	if now := time.Now(); err != nil && now.UnixNano() > g.quietUntil.Load() {
		g.quietUntil.Store(now.Add(10 * time.Second).UnixNano())
		g.log.Warn("refused a client: run it as root or as the server's user, give both a NATS_TOKEN, or serve with --allow-unauthenticated",
			"client", remote.String(), "cause", err)
	}
	return err == nil
}
