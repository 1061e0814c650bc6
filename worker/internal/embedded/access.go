package embedded

import (
	"crypto/tls"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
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
		port        int
		guarded     bool
	}{
		{"clients", o.Host, o.Port, clients || verifiesPeers(o.TLSConfig) && !o.AllowNonTLS},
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

// admitWorker adds a user whose key lives only in this process, and returns the
// option to connect as it. It returns nil where none is needed, and where only
// the operator can say which account is the worker's.
func admitWorker(o *server.Options) (nats.Option, error) {
	account, known := soleAccount(o)
	if !hasCredentials(o) || trustsOperator(o) || !known {
		return nil, nil
	}
	pair, err := nkeys.CreateUser()
	if err != nil {
		return nil, err
	}
	public, err := pair.PublicKey()
	if err != nil {
		return nil, err
	}
	o.Nkeys = append(o.Nkeys, &server.NkeyUser{Nkey: public, Account: account})
	return func(client *nats.Options) error {
		client.Nkey, client.SignatureCB, client.UserJWT = public, pair.Sign, nil
		return nil
	}, nil
}

// soleAccount returns the one account beside the system's; nil stands for the global one.
func soleAccount(o *server.Options) (account *server.Account, ok bool) {
	for _, a := range o.Accounts {
		if a.Name == o.SystemAccount || a.Name == server.DEFAULT_SYSTEM_ACCOUNT {
			continue
		}
		if account != nil {
			return nil, false
		}
		account = a
	}
	return account, true
}
