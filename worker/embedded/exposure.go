package embedded

import (
	"cmp"
	"crypto/tls"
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

func isLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(strings.Trim(host, "[]")).IsLoopback()
}

// checkExposure refuses a listener that strangers could use. It needs the options as
// server.NewServer left them: that fills in hosts, and may add a user for strangers.
func checkExposure(o *server.Options) error {
	clients := hasCredentials(o) && o.NoAuthUser == ""
	for _, l := range []struct {
		peers, host string
		port        int // 0: no listener
		guarded     bool
	}{
		{"clients", o.Host, cmp.Or(o.Port, server.RANDOM_PORT), clients || verifiesPeers(o.TLSConfig) && !o.AllowNonTLS},
		{"WebSocket clients", o.Websocket.Host, o.Websocket.Port, o.Websocket.NoAuthUser == "" &&
			(clients || o.Websocket.Username+o.Websocket.Token != "" || verifiesPeers(o.Websocket.TLSConfig))},
		{"MQTT clients", o.MQTT.Host, o.MQTT.Port, o.MQTT.NoAuthUser == "" &&
			(clients || o.MQTT.Username+o.MQTT.Token != "" || verifiesPeers(o.MQTT.TLSConfig))},
		{"leaf nodes", o.LeafNode.Host, o.LeafNode.Port,
			clients || o.LeafNode.Username+o.LeafNode.Nkey != "" || len(o.LeafNode.Users) > 0 || verifiesPeers(o.LeafNode.TLSConfig)},
		{"routes", o.Cluster.Host, o.Cluster.Port, o.Cluster.Username != "" || verifiesPeers(o.Cluster.TLSConfig)},
		{"gateways", o.Gateway.Host, o.Gateway.Port, o.Gateway.Username != "" || verifiesPeers(o.Gateway.TLSConfig)},
	} {
		if l.port != 0 && !l.guarded && !isLoopback(l.host) {
			return fmt.Errorf("refusing to accept %s on %s without authentication, as it is no loopback address: "+
				"use --token, --user and --password, or --nats-config; or else say --allow-unauthenticated",
				l.peers, net.JoinHostPort(l.host, strconv.Itoa(max(l.port, 0))))
		}
	}
	return nil
}
