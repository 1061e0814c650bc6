package embedded

import (
	"errors"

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
func admitWorker(o *server.Options) ([]workerKey, error) {
	if !hasCredentials(o) || trustsOperator(o) {
		return nil, nil
	}
	var keys []workerKey
	for _, account := range append([]*server.Account{nil}, o.Accounts...) {
		key := workerKey{account: server.DEFAULT_GLOBAL_ACCOUNT}
		if account != nil {
			key.account = account.Name
		}
		var err error
		if key.pair, err = nkeys.CreateUser(); err != nil {
			return nil, err
		}
		if key.public, err = key.pair.PublicKey(); err != nil {
			return nil, err
		}
		keys = append(keys, key)
		o.Nkeys = append(o.Nkeys, &server.NkeyUser{Nkey: key.public, Account: account})
	}
	return keys, nil
}

func (s *Server) clientOptions(o *server.Options) (options []nats.Option, err error) {
	var fitting []workerKey
	for _, key := range s.keys {
		if account, err := s.nats.LookupAccount(key.account); err == nil && account.JetStreamEnabled() {
			fitting = append(fitting, key)
		}
	}
	if len(fitting) == 0 && len(s.keys) > 0 {
		return nil, errors.New("no account has JetStream: add 'jetstream: enabled' to the scheduler's")
	}
	if len(fitting) == 1 {
		options = append(options, fitting[0].identify)
	}
	if o.TLSConfig != nil {
		options = append(options, s.inProcess)
	}
	return options, nil
}

func (k workerKey) identify(client *nats.Options) error {
	client.Nkey, client.SignatureCB, client.UserJWT = k.public, k.pair.Sign, nil
	return nil
}

// inProcess connects through a pipe, so that the worker needs no certificate and
// no trusted name. Otherwise it uses TCP, whose buffers let both ends run at once.
func (s *Server) inProcess(client *nats.Options) error {
	client.InProcessServer, client.TLSHandshakeFirst = s.nats, false
	client.Secure, client.TLSConfig, client.TLSCertCB, client.RootCAsCB = false, nil, nil, nil
	return nil
}
