package embedded

import (
	"cmp"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// The defaults, where neither Options nor the configuration file says otherwise.
const (
	defaultHost    = "127.0.0.1"
	defaultDataDir = "novasched-data"
	// A frozen worker gets its share of the requests until it has missed two pings. nats-server's own interval is two minutes.
	defaultPingInterval = 5 * time.Second
)

// Options configure a server.
type Options struct {
	// Listen is HOST:PORT; port 0 picks a free one. The default is ConfigFile's, else 127.0.0.1:4222.
	Listen string
	// DataDir holds the journal and the snapshots, for one process at a time.
	// The default is ConfigFile's store_dir, else ./novasched-data.
	DataDir string
	// ConfigFile names a nats-server configuration file. Whatever it says,
	// JetStream is on and syncs every write.
	ConfigFile string
	// Credentials are those of the worker in this process. Unless ConfigFile has
	// credentials, the server requires their token, or their user and password, of every client.
	Credentials []nats.Option
	// AllowUnauthenticated lets everybody in if no credentials are required. Otherwise the
	// server then listens only on loopback, and admits only this process's user and root.
	AllowUnauthenticated bool
	Cluster              Cluster
	// Logger is slog.Default() when nil.
	Logger *slog.Logger
}

// merge lays the options over the configuration file.
func (o Options) merge() (*server.Options, error) {
	opts := new(server.Options)
	var err error
	if o.ConfigFile != "" {
		opts, err = server.ProcessConfigFile(o.ConfigFile)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", o.ConfigFile, err)
		}
	}
	opts.Host = cmp.Or(opts.Host, defaultHost)
	// The monitoring port has no authentication, so it does not follow the clients' port onto a network.
	opts.HTTPHost = cmp.Or(opts.HTTPHost, defaultHost)
	opts.PingInterval = cmp.Or(opts.PingInterval, defaultPingInterval)
	if o.Listen != "" {
		opts.Host, opts.Port, err = splitAddress(o.Listen)
		if err != nil {
			return nil, err
		}
	}
	opts.StoreDir, err = filepath.Abs(cmp.Or(o.DataDir, opts.StoreDir, defaultDataDir))
	if err != nil {
		return nil, err
	}
	if !hasCredentials(opts) {
		var client nats.Options
		for _, option := range o.Credentials {
			if err := option(&client); err != nil {
				return nil, err
			}
		}
		opts.Authorization = client.Token
		opts.Username, opts.Password = client.User, client.Password
	}
	// By default JetStream syncs every two minutes, and a power cut would lose acknowledged claims.
	opts.JetStream, opts.SyncAlways = true, true
	// Without NoLog, a reload could replace our logger with the server's own.
	opts.NoSigs = true
	opts.NoLog = true
	opts.DisableJetStreamBanner = true
	// JetStream's own limit is a share of the space that is free at its start, and
	// would outlast a disk that was full just then.
	if opts.JetStreamMaxStore <= 0 {
		opts.JetStreamMaxStore = diskSize(opts.StoreDir) / 4 * 3
	}
	return opts, nil
}

func splitAddress(address string) (string, int, error) {
	host, digits, err := net.SplitHostPort(address)
	port, portErr := strconv.ParseUint(digits, 10, 16)
	if err != nil || portErr != nil {
		return "", 0, fmt.Errorf("the address to listen on must be HOST:PORT, with a port from 0 to 65535, not %q", address)
	}
	return cmp.Or(host, "0.0.0.0"), cmp.Or(int(port), server.RANDOM_PORT), nil
}
