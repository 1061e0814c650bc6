//go:build !linux

package peer

import (
	"net/netip"
	"os"

	"github.com/shirou/gopsutil/v4/net"
	"github.com/shirou/gopsutil/v4/process"
)

// owner returns the user of the process whose socket is connected from one address to another.
// The system may hide other users' sockets, root's among them, and those are then not found.
func owner(from, to netip.AddrPort) (uid int, err error) {
	connections, err := net.Connections("tcp")
	if err != nil {
		return 0, err
	}
	for _, c := range connections {
		if c.Pid > 0 && is(c.Laddr, from) && is(c.Raddr, to) {
			return userOf(c.Pid)
		}
	}
	return 0, errNotHeld
}

func is(listed net.Addr, address netip.AddrPort) bool {
	ip, err := netip.ParseAddr(listed.IP)
	return err == nil && plain(netip.AddrPortFrom(ip, uint16(listed.Port))) == address
}

// userOf compares names first, because Windows has no user ids.
func userOf(pid int32) (uid int, err error) {
	theirs, ours := process.Process{Pid: pid}, process.Process{Pid: int32(os.Getpid())}
	theirName, theirErr := theirs.Username()
	ourName, ourErr := ours.Username()
	if theirErr == nil && ourErr == nil && theirName == ourName {
		return os.Geteuid(), nil
	}
	ids, err := theirs.Uids()
	if err != nil {
		return 0, err
	}
	if len(ids) == 0 {
		return 0, errNotHeld
	}
	return int(ids[0]), nil
}
