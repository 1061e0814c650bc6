package novaconf

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/novasched/novasched/worker/config"
)

// Options gives the value of an option of one section, or "" if it is not set.
type Options func(name string) string

// Section returns the options of a section.
func Section(conf config.Nova, section string) Options {
	return func(name string) string {
		value, _ := conf.Get(section, name)
		return value
	}
}

// Bool reads a switch that is off by default.
func (o Options) Bool(name string) bool {
	return slices.Contains([]string{"true", "1", "yes", "on"}, strings.ToLower(o(name)))
}

// Seconds reads a duration. It gives the default unless the option is a number above zero.
func (o Options) Seconds(name string, otherwise time.Duration) time.Duration {
	if seconds, err := strconv.ParseFloat(o(name), 64); err == nil && seconds > 0 && seconds < 1e9 {
		return time.Duration(seconds * float64(time.Second))
	}
	return otherwise
}

// TLS reads the options of these names: a file of authorities, which replaces the
// system's, and a client's certificate and key. Each may be unset.
func (o Options) TLS(ca, cert, key string) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if o(ca) != "" {
		pem, err := os.ReadFile(o(ca))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", ca, err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s: %s holds no certificate", ca, o(ca))
		}
	}
	if o(cert) != "" {
		pair, err := tls.LoadX509KeyPair(o(cert), cmp.Or(o(key), o(cert)))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", cert, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
