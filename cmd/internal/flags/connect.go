// Package flags holds the groups of flags that several commands share.
package flags

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
)

// setting is a flag that falls back to an environment variable. The variable
// is not the flag's default, because help prints defaults.
type setting struct{ flag, variable, given string }

func (s *setting) bind(command *cobra.Command, flag, variable, help string) {
	s.flag, s.variable = flag, variable
	command.Flags().StringVar(&s.given, flag, "", help+" [$"+variable+"]")
}

func (s setting) value() string { return cmp.Or(s.given, os.Getenv(s.variable)) }

// source names where the value came from.
func (s setting) source() string {
	if s.given != "" {
		return "--" + s.flag
	}
	return s.variable
}

// Connection says where NATS is, and who we are to it.
type Connection struct {
	command                            *cobra.Command
	url, prefix, domain, inbox         setting
	creds, nkey, token, user, password setting
	ca, cert, key, tlsFirst            setting
}

// Bind adds the flags to a command.
func (f *Connection) Bind(command *cobra.Command) {
	f.command = command
	f.url.bind(command, "nats", "NATS_URL", "NATS server `URL`s, separated by commas (default "+nats.DefaultURL+")")
	f.prefix.bind(command, "subject-prefix", "NOVASCHED_SUBJECT_PREFIX",
		"the deployment's subject `prefix` (default "+string(messages.DefaultPrefix)+")")
	f.domain.bind(command, "js-domain", "NOVASCHED_JETSTREAM_DOMAIN", "the JetStream `domain` that holds the journal (default: the server's own)")
	f.inbox.bind(command, "inbox-prefix", "NATS_INBOX_PREFIX", "subject `prefix` on which replies arrive (default _INBOX)")
	f.creds.bind(command, "creds", "NATS_CREDS", "NATS credentials `file`")
	f.nkey.bind(command, "nkey", "NATS_NKEY", "`file` that holds an NKey seed")
	f.token.bind(command, "token", "NATS_TOKEN", "NATS `token`")
	f.user.bind(command, "user", "NATS_USER", "NATS user `name`")
	f.password.bind(command, "password", "NATS_PASSWORD", "the NATS user's `password`")
	f.ca.bind(command, "tlsca", "NATS_CA", "`file` of certificate authorities to trust")
	f.cert.bind(command, "tlscert", "NATS_CERT", "client certificate `file`")
	f.key.bind(command, "tlskey", "NATS_KEY", "the client certificate's key `file`")
	f.tlsFirst.bind(command, "tlsfirst", "NATS_TLSFIRST", "begin TLS before the server's greeting, if `true`")
	command.Flag("tlsfirst").NoOptDefVal = "true"
}

// UnsetConnectionVariables takes the variables that stand in for a Connection's flags out of the process's environment.
func UnsetConnectionVariables() error {
	var f Connection
	f.Bind(new(cobra.Command))
	for _, s := range []setting{f.url, f.prefix, f.domain, f.inbox, f.creds, f.nkey, f.token, f.user, f.password, f.ca, f.cert, f.key, f.tlsFirst} {
		if err := os.Unsetenv(s.variable); err != nil {
			return err
		}
	}
	return nil
}

// Given says whether --nats or NATS_URL names a server.
func (f *Connection) Given() bool { return f.url.value() != "" }

// URL lists the servers for nats.Connect. It may hold secrets: print Servers instead.
func (f *Connection) URL() string { return cmp.Or(f.url.value(), nats.DefaultURL) }

// Prefix is the subject prefix. Options and Connect check it.
func (f *Connection) Prefix() messages.Prefix {
	return cmp.Or(messages.Prefix(f.prefix.value()), messages.DefaultPrefix)
}

// Domain is the JetStream domain of the journal, or "" for the server's own.
func (f *Connection) Domain() string { return f.domain.value() }

// Options checks the flags and the files that they name, and returns what
// nats.Connect needs beside URL. Any error is one of usage.
func (f *Connection) Options() ([]nats.Option, error) {
	if _, err := publicURLs(f.URL()); err != nil {
		return nil, terminal.Usagef("%s: %w", f.url.source(), err)
	}
	for _, s := range []setting{f.prefix, f.domain, f.inbox} {
		if err := messages.CheckHost(s.value()); err != nil && s.value() != "" {
			return nil, terminal.Usagef("%s: %w", s.source(), err)
		}
	}
	options := []nats.Option{nats.Name(f.command.CommandPath()), nats.MaxReconnects(-1), nats.PingInterval(5 * time.Second)}
	if inbox := f.inbox.value(); inbox != "" {
		options = append(options, nats.CustomInboxPrefix(inbox))
	}
	for _, part := range []func() ([]nats.Option, error){f.secretOptions, f.keyOptions, f.tlsOptions} {
		more, err := part()
		if err != nil {
			return nil, terminal.Usagef("%w", err)
		}
		options = append(options, more...)
	}
	return options, nil
}

// Connect returns a connection that, once made, reconnects for ever. The extra
// options override those of the flags.
func (f *Connection) Connect(extra ...nats.Option) (*nats.Conn, error) {
	options, err := f.Options()
	if err != nil {
		return nil, err
	}
	conn, err := nats.Connect(f.URL(), append(options, extra...)...)
	if err != nil {
		return nil, fmt.Errorf("cannot connect to NATS at %s: %w", f.Servers(), Advise(err))
	}
	return conn, nil
}

// Advise adds what to try to the error of a failed connection. It leaves other errors, and nil, alone.
func Advise(err error) error {
	switch {
	case errors.Is(err, nats.ErrNoServers):
		return fmt.Errorf("%w; start one with 'novasched serve', or name yours with --nats", err)
	case errors.Is(err, nats.ErrAuthorization):
		return fmt.Errorf("%w; check --creds, --nkey, --token, or --user and --password. A 'novasched serve' that has no credentials "+
			"admits only its own user and root: use sudo, give both sides the same NATS_TOKEN, or serve with --allow-unauthenticated", err)
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return fmt.Errorf("%w; name the authority with --tlsca", err)
	}
	return err
}
