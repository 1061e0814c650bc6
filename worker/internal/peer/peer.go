// Package peer admits a TCP connection by the user who holds its other end, as
// PostgreSQL's peer authentication does. The operating system names that user, so
// a client needs no secret and no set-up.
package peer

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
)

// errNotHeld means that no process of this machine has the other end open.
var errNotHeld = errors.New("no process of this machine holds the other end of the connection")

// Check returns nil if the other end of a connection belongs to this process's
// user or to root. Otherwise its error says who it is, or why that is not known.
// local and remote are the connection's addresses as this process sees them.
func Check(local, remote net.Addr) error {
	ours, ourErr := netip.ParseAddrPort(local.String())
	theirs, theirErr := netip.ParseAddrPort(remote.String())
	if err := errors.Join(ourErr, theirErr); err != nil {
		return err
	}
	uid, err := owner(plain(theirs), plain(ours))
	if err != nil {
		return fmt.Errorf("the client's user is not known: %w", err)
	}
	if uid != 0 && uid != os.Geteuid() {
		return fmt.Errorf("the client's user has the id %d, and is neither root nor the server's own, %d", uid, os.Geteuid())
	}
	return nil
}

// plain writes an IPv4 address as such, even if an IPv6 socket has it.
func plain(address netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(address.Addr().Unmap().WithZone(""), address.Port())
}
