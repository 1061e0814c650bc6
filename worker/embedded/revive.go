package embedded

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// revive restarts the server after a write has failed, once the disk takes writes
// again. Left alone, JetStream would refuse them until the process is restarted.
// Restarting JetStream alone would race with the calls of connected clients.
func (s *Server) revive(ctx context.Context, folder string, log *slog.Logger) {
	if first := s.nats.Load(); first.JetStreamConfig() == nil || first.JetStreamIsClustered() {
		return
	}
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		now := s.nats.Load()
		broken := !now.Running() || !now.JetStreamEnabled() || strings.Contains(now.Healthz(nil).Error, "write error")
		if !broken || !hasRoom(folder) {
			continue
		}
		log.Warn("the data folder takes writes again: restarting the embedded server", "data", folder)
		if err := s.restart(log); err != nil {
			log.Error("the embedded server cannot start again", "cause", err)
			s.shutDown() // so that the next round tries again
		}
	}
}

func (s *Server) restart(log *slog.Logger) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	s.shutDown()
	opts, err := s.prepare()
	if err != nil {
		return err
	}
	return s.run(opts, log)
}

// hasRoom writes as much as the largest message.
func hasRoom(folder string) bool {
	probe := filepath.Join(folder, "probe")
	return errors.Join(os.WriteFile(probe, make([]byte, 1<<20), 0o600), os.Remove(probe)) == nil
}
