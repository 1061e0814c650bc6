package libvirt

import (
	"context"
	"errors"
	"net/url"

	virt "github.com/digitalocean/go-libvirt"
)

// ParseURI reads a libvirt URI. Its error quotes nothing, since a URI may hold a password.
func ParseURI(text string) (*url.URL, error) {
	uri, err := url.Parse(text)
	if err != nil || uri.Scheme == "" || uri.Opaque != "" {
		return nil, errors.New("must be a URI such as qemu:///system")
	}
	return uri, nil
}

// Dial connects to libvirtd, and gives up when ctx ends. The caller must disconnect.
// Calls on the connection cannot be cancelled, and a call about a domain waits for as long as that domain hangs.
func Dial(ctx context.Context, uri *url.URL) (*virt.Libvirt, error) {
	type result struct {
		conn *virt.Libvirt
		err  error
	}
	results := make(chan result)
	go func() {
		conn, err := virt.ConnectToURI(uri)
		select {
		case results <- result{conn, err}:
		case <-ctx.Done():
			if err == nil {
				_ = conn.Disconnect()
			}
		}
	}()
	select {
	case r := <-results:
		return r.conn, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// isRefusal tells an error that libvirtd gave as its answer from a lost connection.
func isRefusal(err error) bool { return errors.As(err, new(virt.Error)) }
