package flags

import (
	"errors"
	"net/url"
	"slices"
	"strings"
)

// Servers is URL without user names, passwords and tokens.
func (f *Connection) Servers() string {
	public, err := publicURLs(f.URL())
	if err != nil {
		return "an invalid URL"
	}
	return strings.Join(public, ",")
}

// errURL quotes nothing: where a URL is malformed, any part of it may be a secret.
var errURL = errors.New("must be like nats://host:4222 or tls://user:password@host:4222, " +
	"with any of , / ? # % in a password percent-encoded")

// publicURLs returns the scheme, host and port of each URL in a list.
func publicURLs(list string) ([]string, error) {
	var public []string
	for entry := range strings.SplitSeq(list, ",") {
		entry = strings.TrimSpace(entry)
		if entry == "" {
			continue
		}
		if !strings.Contains(entry, "://") {
			if len(public) > 0 && strings.Contains(entry, "@") {
				return nil, errURL // a comma has cut a secret in two
			}
			entry = "nats://" + entry
		}
		u, err := url.Parse(entry)
		if err != nil || u.Hostname() == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
			return nil, errURL
		}
		if !slices.Contains([]string{"nats", "tls", "ws", "wss"}, u.Scheme) {
			return nil, errors.New("must begin with nats://, tls://, ws:// or wss://")
		}
		public = append(public, u.Scheme+"://"+u.Host)
	}
	if len(public) == 0 {
		return nil, errURL
	}
	return public, nil
}
