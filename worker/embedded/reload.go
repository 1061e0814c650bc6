package embedded

import (
	"errors"
	"slices"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
)

// HasFile says whether the server has a configuration file, which Reload needs.
func (s *Server) HasFile() bool { return s.options.ConfigFile != "" }

// Reload applies the configuration file as it is now. The server drops the clients that
// may no longer connect, and keeps all others. After an error it goes on as it was.
func (s *Server) Reload() error {
	s.changing.Lock()
	defer s.changing.Unlock()
	if !s.hasJoined() {
		// A reload would open the gate.
		return errors.New("it has not joined its cluster yet")
	}
	// The file must pass every check of a start, which takes a server that is then thrown away.
	_, checked, err := s.build()
	if err != nil {
		return err
	}
	if accessOf(checked) != s.access {
		// The worker in this process chose its way in at the start.
		return errors.New("turning authentication on or off takes a restart")
	}
	running := s.nats.Load()
	addsAccount := slices.ContainsFunc(checked.Accounts, func(account *server.Account) bool {
		_, err := running.LookupAccount(account.Name)
		return err != nil
	})
	if err := s.applyFile(running); err != nil || !addsAccount {
		return err
	}
	// A reload starts the service imports only of the accounts that the server had before it.
	return s.applyFile(running)
}

// applyFile reads the options anew each time, because a server keeps and changes those that it is given.
func (s *Server) applyFile(running *server.Server) error {
	opts, err := s.readOptions()
	if err != nil {
		return err
	}
	if config := running.JetStreamConfig(); config != nil {
		opts.JetStreamMaxStore = max(opts.JetStreamMaxStore, config.MaxStore) // the server cannot lower it while it runs
	}
	if err := running.ReloadOptions(opts); err != nil {
		// The server goes on to quote both values, which may hold passwords.
		cause, _, _ := strings.Cut(err.Error(), ": old=")
		return errors.New(cause)
	}
	return nil
}
