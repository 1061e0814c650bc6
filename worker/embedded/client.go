package embedded

import (
	"errors"
	"net"
	"slices"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
)

// workerKey is a user of an account whose seed never leaves this process.
type workerKey struct {
	account, public string
	pair            nkeys.KeyPair
}

// admitWorker adds a user to every account, because only a started server
// tells which has JetStream. Under an operator, users must be signed by others.
// A revived server gets the same users.
func (s *Server) admitWorker(o *server.Options) error {
	if !hasCredentials(o) || trustsOperator(o) {
		return nil
	}
	for _, account := range append([]*server.Account{nil}, o.Accounts...) {
		name := server.DEFAULT_GLOBAL_ACCOUNT
		if account != nil {
			name = account.Name
		}
		key, err := s.keyOf(name)
		if err != nil {
			return err
		}
		o.Nkeys = append(o.Nkeys, &server.NkeyUser{Nkey: key.public, Account: account})
	}
	return nil
}

func (s *Server) keyOf(account string) (key workerKey, err error) {
	if at := slices.IndexFunc(s.keys, func(k workerKey) bool { return k.account == account }); at >= 0 {
		return s.keys[at], nil
	}
	key.account = account
	key.pair, err = nkeys.CreateUser()
	if err != nil {
		return key, err
	}
	key.public, err = key.pair.PublicKey()
	s.keys = append(s.keys, key)
	return key, err
}

func (s *Server) clientOptions() (options []nats.Option, err error) {
	var fitting []workerKey
	for _, key := range s.keys {
		if account, err := s.nats.Load().LookupAccount(key.account); err == nil && account.JetStreamEnabled() {
			fitting = append(fitting, key)
		}
	}
	if len(fitting) == 0 && len(s.keys) > 0 {
		return nil, errors.New("no account has JetStream: add 'jetstream: enabled' to the scheduler's")
	}
	if len(fitting) > 1 && s.member != nil {
		return nil, errors.New("--cluster needs the scheduler's account to be the only one with JetStream: run NATS servers of your own, and join them with --nats")
	}
	if s.member != nil {
		// The worker's key is good on this server alone.
		options = append(options, nats.IgnoreDiscoveredServers())
	}
	if len(fitting) == 1 {
		options = append(options, fitting[0].identify)
	}
	return append(options, s.inProcess), nil
}

func (k workerKey) identify(client *nats.Options) error {
	client.Nkey = k.public
	client.SignatureCB = k.pair.Sign
	client.UserJWT = nil
	return nil
}

// inProcess connects through a pipe. That spares the system calls of TCP, and the worker needs no certificate and no trusted name.
func (s *Server) inProcess(client *nats.Options) error {
	client.InProcessServer, client.TLSHandshakeFirst = pipes{s}, false
	client.Secure = false
	client.TLSConfig = nil
	client.TLSCertCB = nil
	client.RootCAsCB = nil
	return nil
}

// pipes connects to whichever server runs now.
type pipes struct{ *Server }

func (p pipes) InProcessConn() (net.Conn, error) { return p.nats.Load().InProcessConn() }
