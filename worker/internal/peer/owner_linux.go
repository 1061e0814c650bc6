package peer

import (
	"encoding/binary"
	"fmt"
	"math"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"
)

// socketID is the kernel's inet_diag_sockid; see sock_diag(7). Ports and addresses are in network order.
type socketID struct {
	FromPort, ToPort [2]byte
	From, To         [16]byte
	Interface        uint32
	Cookie           [2]uint32
}

// question is a netlink message with an inet_diag_req_v2.
type question struct {
	Header           unix.NlMsghdr
	Family, Protocol uint8
	_                [2]uint8
	States           uint32
	ID               socketID
}

// answer is the kernel's inet_diag_msg.
type answer struct {
	_          [4]uint8
	ID         socketID
	_          [3]uint32
	UID, Inode uint32
}

// owner returns the user of the socket that is connected from one address to another.
func owner(from, to netip.AddrPort) (uid int, err error) {
	q := question{Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP, States: math.MaxUint32}
	if from.Addr().Is4() {
		q.Family = unix.AF_INET
	}
	q.Header = unix.NlMsghdr{Len: uint32(binary.Size(q)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	q.ID.Cookie = [2]uint32{math.MaxUint32, math.MaxUint32} // any socket will do
	binary.BigEndian.PutUint16(q.ID.FromPort[:], from.Port())
	binary.BigEndian.PutUint16(q.ID.ToPort[:], to.Port())
	copy(q.ID.From[:], from.Addr().AsSlice())
	copy(q.ID.To[:], to.Addr().AsSlice())

	reply, err := askKernel(q)
	if err != nil {
		return 0, fmt.Errorf("asking the kernel with sock_diag: %w", err)
	}
	if reply.Header.Type != unix.SOCK_DIAG_BY_FAMILY {
		return 0, errNotHeld
	}
	var a answer
	if _, err := binary.Decode(reply.Data, binary.NativeEndian, &a); err != nil {
		return 0, err
	}
	// A socket that its process has closed has no inode, and the kernel then gives root as its
	// owner. If there is no such connection at all, the kernel describes a listener on that port.
	if a.Inode == 0 || a.ID.ToPort != q.ID.ToPort {
		return 0, errNotHeld
	}
	return int(a.UID), nil
}

func askKernel(q question) (reply syscall.NetlinkMessage, err error) {
	request, err := binary.Append(nil, binary.NativeEndian, q)
	if err != nil {
		return reply, err
	}
	socket, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return reply, err
	}
	defer unix.Close(socket) //nolint:errcheck // nothing is left to send
	if err := unix.Sendto(socket, request, 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return reply, err
	}
	// The kernel has answered by the time that Sendto returns.
	buffer := make([]byte, 4096)
	n, _, err := unix.Recvfrom(socket, buffer, unix.MSG_DONTWAIT)
	if err != nil {
		return reply, err
	}
	replies, err := syscall.ParseNetlinkMessage(buffer[:n])
	if err != nil {
		return reply, err
	}
	if len(replies) == 0 {
		return reply, unix.EBADMSG
	}
	return replies[0], nil
}
