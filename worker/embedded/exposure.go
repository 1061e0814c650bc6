package embedded

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
)

func hasCredentials(o *server.Options) bool {
	return o.Authorization != "" || o.Username != "" || len(o.Users)+len(o.Nkeys) > 0 || trustsOperator(o)
}

func trustsOperator(o *server.Options) bool { return len(o.TrustedOperators)+len(o.TrustedKeys) > 0 }

func verifiesPeers(config *tls.Config) bool {
	return config != nil && config.ClientAuth == tls.RequireAndVerifyClientCert
}

func verifiesClients(o *server.Options) bool { return verifiesPeers(o.TLSConfig) && !o.AllowNonTLS }

func isLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(strings.Trim(host, "[]")).IsLoopback()
}

// listener is one of the server's ports.
type listener struct {
	// peers says who connects there. port is 0 if the server does not listen for them.
	peers, host string
	port        int
	// guarded says that they need credentials or a certificate.
	guarded bool
	// safeOnLoopback says that the peerGuard checks them, or that the file names a user for those who have no credentials.
	safeOnLoopback bool
}

func listenersOf(o *server.Options) []listener {
	clients := hasCredentials(o) && o.NoAuthUser == ""
	guest := o.NoAuthUser != ""
	// The peerGuard takes the place of the WebSocket and MQTT ports' own credentials, and refuses everybody there.
	// It must not admit them by their user, since any page in that user's browser can open a WebSocket.
	byPeer := o.CustomClientAuthentication != nil
	web, mqtt := &o.Websocket, &o.MQTT
	leaf := &o.LeafNode
	return []listener{
		{
			peers: "clients", host: o.Host, port: cmp.Or(o.Port, server.RANDOM_PORT),
			guarded: clients || verifiesClients(o), safeOnLoopback: true,
		}, {
			peers: "WebSocket clients", host: web.Host, port: web.Port, safeOnLoopback: guest || web.NoAuthUser != "",
			guarded: !byPeer && web.NoAuthUser == "" && (clients || web.Username+web.Token != "" || verifiesPeers(web.TLSConfig)),
		}, {
			peers: "MQTT clients", host: mqtt.Host, port: mqtt.Port, safeOnLoopback: guest || mqtt.NoAuthUser != "",
			guarded: !byPeer && mqtt.NoAuthUser == "" && (clients || mqtt.Username+mqtt.Token != "" || verifiesPeers(mqtt.TLSConfig)),
		}, {
			peers: "leaf nodes", host: leaf.Host, port: leaf.Port, safeOnLoopback: guest,
			guarded: clients || leaf.Username+leaf.Nkey != "" || len(leaf.Users) > 0 || verifiesPeers(leaf.TLSConfig),
		}, {
			peers: "routes", host: o.Cluster.Host, port: o.Cluster.Port,
			guarded: o.CustomRouterAuthentication == nil, safeOnLoopback: true,
		}, {
			peers: "gateways", host: o.Gateway.Host, port: o.Gateway.Port,
			guarded: o.Gateway.Username != "" || verifiesPeers(o.Gateway.TLSConfig),
		},
	}
}

// checkExposure refuses a listener that strangers could use. It needs the options as server.NewServer
// left them: that fills in hosts, and may add a user for strangers. guest is the one that the file names, if any.
func checkExposure(o *server.Options, guest string) error {
	const mend = "use --token, --user and --password, or users in --nats-config; or else say --allow-unauthenticated"
	for _, l := range listenersOf(o) {
		address := net.JoinHostPort(l.host, strconv.Itoa(max(l.port, 0)))
		switch {
		case l.port == 0 || l.guarded:
		case !isLoopback(l.host):
			return fmt.Errorf("refusing to accept %s on %s without authentication, as it is no loopback address: %s", l.peers, address, mend)
		case !l.safeOnLoopback:
			return fmt.Errorf("refusing to accept %s on %s without authentication, as every user of this machine could connect: %s", l.peers, address, mend)
		}
	}
	if o.NoAuthUser != guest && !verifiesClients(o) {
		return errors.New("refusing to accept clients without authentication, as NATS would with users in the system account alone: " +
			"add an authorization block with users to --nats-config; or else say --allow-unauthenticated")
	}
	return nil
}
