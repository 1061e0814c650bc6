package embedded

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/nats-io/nats-server/v2/server"
)

// followAccount moves the journal along when the configuration file has given JetStream to
// another account, as taking up the shipped roles does. JetStream stores streams by account, so
// the worker would otherwise find no journal, and start an empty one. The server must be running.
func (s *Server) followAccount(o *server.Options) error {
	store := filepath.Join(o.StoreDir, server.JetStreamStoreDir)
	var enabled []string
	for _, account := range accountsOf(s.nats.Load(), o) {
		if account.JetStreamEnabled() && !slices.Contains(enabled, account.Name) {
			enabled = append(enabled, account.Name)
		}
	}
	var stored []string
	for _, stream := range streamsIn(store) {
		stored = append(stored, filepath.Base(filepath.Dir(filepath.Dir(stream))))
	}
	stored = slices.Compact(stored)
	if trustsOperator(o) || len(enabled) != 1 || len(stored) == 0 || slices.Contains(stored, enabled[0]) {
		return nil
	}
	from, to := stored[0], enabled[0]
	if len(stored) > 1 || o.Cluster.Port != 0 {
		return fmt.Errorf("%s holds the streams of the account %s, but only %s has JetStream now; "+
			"go back to the old accounts, or restore a backup into an empty data folder", store, from, to)
	}
	s.shutDown()
	// The server has made an empty folder for the account, which is in the way.
	streams := filepath.Join(store, to, streamsFolder)
	if err := os.RemoveAll(streams); err != nil {
		return err
	}
	if err := os.Rename(filepath.Join(store, from, streamsFolder), streams); err != nil {
		return err
	}
	s.log.Info("moved the streams to the account that has JetStream now", "from", from, "to", to)
	return s.restart()
}
