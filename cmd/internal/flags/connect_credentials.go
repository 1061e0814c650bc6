package flags

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
)

// secretOptions covers tokens and passwords. As in the nats CLI, a user without a password is a token.
func (f *Connection) secretOptions() ([]nats.Option, error) {
	token := f.token.value()
	user := f.user.value()
	password := f.password.value()
	switch {
	case user == "" && password != "":
		return nil, fmt.Errorf("%s needs --user", f.password.source())
	case user != "" && token != "":
		return nil, exclusive(f.user, f.token)
	case password != "":
		return []nats.Option{nats.UserInfo(user, password)}, nil
	case user+token != "":
		return []nats.Option{nats.Token(user + token)}, nil
	}
	return nil, nil
}

// keyOptions covers credentials files and NKeys. Both are read again at each reconnection.
func (f *Connection) keyOptions() ([]nats.Option, error) {
	switch creds, nkey := f.creds.value(), f.nkey.value(); {
	case creds != "" && nkey != "":
		return nil, exclusive(f.creds, f.nkey)
	case creds != "":
		content, err := f.creds.read()
		if err != nil {
			return nil, err
		}
		if !isCredentials(content) {
			return nil, fmt.Errorf("%s: %s must hold a user's JWT and NKey seed", f.creds.source(), creds)
		}
		return []nats.Option{nats.UserCredentials(creds)}, nil
	case nkey != "":
		if _, err := f.nkey.read(); err != nil {
			return nil, err
		}
		option, err := nats.NkeyOptionFromSeed(nkey)
		if err != nil {
			return nil, fmt.Errorf("%s: %s must hold a user's NKey seed, which begins with SU", f.nkey.source(), nkey)
		}
		return []nats.Option{option}, nil
	}
	return nil, nil
}

// isCredentials matters because nats.go sends the server all of any other file, as if it were a JWT.
func isCredentials(content []byte) bool {
	token, _ := nkeys.ParseDecoratedJWT(content)
	_, tokenErr := jwt.DecodeUserClaims(token)
	_, seedErr := nkeys.ParseDecoratedUserNKey(content)
	return tokenErr == nil && seedErr == nil
}

func (f *Connection) tlsOptions() ([]nats.Option, error) {
	for _, s := range []setting{f.ca, f.cert, f.key} {
		if _, err := s.read(); err != nil && s.value() != "" {
			return nil, err
		}
	}
	var options []nats.Option
	if first, err := strconv.ParseBool(cmp.Or(f.tlsFirst.value(), "false")); err != nil {
		return nil, fmt.Errorf("%s: must be true or false", f.tlsFirst.source())
	} else if first {
		options = append(options, nats.TLSHandshakeFirst())
	}
	if ca := f.ca.value(); ca != "" {
		options = append(options, nats.RootCAs(ca))
	}
	switch cert, key := f.cert.value(), f.key.value(); {
	case cert != "" && key != "":
		options = append(options, nats.ClientCert(cert, key))
	case cert != "" || key != "":
		return nil, errors.New("--tlscert and --tlskey must be given together")
	}
	for _, option := range options {
		if err := option(new(nats.Options)); err != nil {
			return nil, err
		}
	}
	return options, nil
}

func exclusive(a, b setting) error {
	return fmt.Errorf("%s and %s exclude each other", a.source(), b.source())
}

// read returns the file that the setting names.
func (s setting) read() ([]byte, error) {
	name := s.value()
	if _, err := nkeys.ParseDecoratedNKey([]byte(name)); err == nil || strings.Contains(name, "-----BEGIN") {
		return nil, fmt.Errorf("%s takes the name of a file, not its content", s.source())
	}
	content, err := os.ReadFile(name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.source(), err)
	}
	return content, nil
}
