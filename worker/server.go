package worker

import (
	"log/slog"
	"slices"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/worker/internal/embedded"
)

// ErrServerOptions is wrapped by StartServer's errors about its options or the
// configuration file. Nothing has listened by then.
var ErrServerOptions = embedded.ErrOptions

// ServerOptions configures an embedded NATS server.
type ServerOptions struct {
	// Listen is HOST:PORT; port 0 picks a free one. The default is ConfigFile's, else 127.0.0.1:4222.
	Listen string
	// DataDir holds the journal and the snapshots, for one process at a time.
	// The default is ConfigFile's store_dir, else ./novasched-data.
	DataDir string
	// ConfigFile names a nats-server configuration file. Whatever it says,
	// JetStream is on and syncs every write.
	ConfigFile string
	// Token, or User and Password, are required of clients, unless ConfigFile has credentials.
	Token, User, Password string
	// AllowUnauthenticated permits an address other than loopback without authentication.
	AllowUnauthenticated bool
	// Logger is slog.Default() when nil.
	Logger *slog.Logger
}

// Server is a NATS server with JetStream, in this process.
type Server struct{ embedded *embedded.Server }

// StartServer returns once the server accepts clients.
func StartServer(o ServerOptions) (*Server, error) {
	s, err := embedded.Start(embedded.Options(o))
	if err != nil {
		return nil, err
	}
	return &Server{s}, nil
}

// URL reaches the server from this machine. It holds no secret.
func (s *Server) URL() string { return s.embedded.URL }

// ClientOptions lets a worker or client in this process connect to URL, with
// every permission. If ConfigFile gives JetStream to several accounts, or trusts
// an operator, the client needs credentials of its own as well.
func (s *Server) ClientOptions() []nats.Option { return slices.Clone(s.embedded.Client) }

// Reload reads ConfigFile again and applies its users, permissions and
// certificates. After an error the server goes on as it was.
func (s *Server) Reload() error { return s.embedded.Reload() }

// Stop ends the server and frees its data folder. Stop its workers first.
func (s *Server) Stop() { s.embedded.Stop() }
