package embedded

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

// revive restarts the server after a write has failed, once the disk takes writes
// again. Left alone, JetStream would refuse them until the process is restarted.
// Restarting JetStream alone would race with the calls of connected clients.
func (s *Server) revive(ctx context.Context) {
	for sleep(ctx, time.Second); ctx.Err() == nil; sleep(ctx, time.Second) {
		if !s.isBroken() || !s.folder.hasRoom() {
			continue
		}
		s.log.Warn("the data folder takes writes again: restarting the embedded server", "data", string(s.folder))
		if err := s.restart(); err != nil {
			s.log.Error("the embedded server cannot start again", "cause", err)
			s.shutDown() // so that the next round tries again
		}
	}
}

// isBroken does not go by health alone, since a member of a cluster is also unhealthy while it waits for the others.
func (s *Server) isBroken() bool {
	s.changing.Lock()
	defer s.changing.Unlock()
	now := s.nats.Load()
	return !now.Running() || !now.JetStreamEnabled() || s.lines.diskFailed.Load() && now.Healthz(nil).StatusCode != http.StatusOK
}

func (s *Server) restart() error {
	s.changing.Lock()
	defer s.changing.Unlock()
	s.shutDown()
	opts, err := s.prepare()
	if err != nil {
		return err
	}
	return s.run(opts)
}

// hasRoom writes as much as the largest message.
func (f dataFolder) hasRoom() bool {
	probe := filepath.Join(string(f), "probe")
	return errors.Join(os.WriteFile(probe, make([]byte, 1<<20), 0o600), os.Remove(probe)) == nil
}
