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

// revive reopens the store after a write has failed, once the disk takes writes
// again. Left alone, JetStream would refuse them until the process is restarted.
func (s *Server) revive(ctx context.Context, folder string, log *slog.Logger) {
	config := s.nats.JetStreamConfig()
	if config == nil || s.nats.JetStreamIsClustered() {
		return
	}
	config.StoreDir = folder
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		broken := !s.nats.JetStreamEnabled() || strings.Contains(s.nats.Healthz(nil).Error, "write error")
		if !broken || !hasRoom(folder) {
			continue
		}
		log.Warn("the data folder takes writes again: reopening the store", "data", folder)
		if err := errors.Join(s.nats.ShutdownJetStream(), s.nats.EnableJetStream(new(*config))); err != nil {
			log.Error("the store cannot be reopened", "cause", err)
			_ = s.nats.ShutdownJetStream() // so that the next round tries again
		}
	}
}

// hasRoom writes as much as the largest message.
func hasRoom(folder string) bool {
	probe := filepath.Join(folder, "probe")
	return errors.Join(os.WriteFile(probe, make([]byte, 1<<20), 0o600), os.Remove(probe)) == nil
}
