package peer

import (
	"errors"
	"net"
	"testing"
)

// connect returns both ends of a connection to a listener of the test's own.
func connect(t *testing.T, host string) (served, dialled net.Conn) {
	t.Helper()
	listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		t.Skipf("this machine has no address %s: %v", host, err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	dialled, err = net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = dialled.Close() })
	served, err = listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = served.Close() })
	return served, dialled
}

// test/e2e connects as another user.
func TestOurOwnUserIsAdmittedForAsLongAsItHoldsTheConnection(t *testing.T) {
	for _, host := range []string{"127.0.0.1", "127.8.0.1", "::1"} {
		t.Run(host, func(t *testing.T) {
			served, dialled := connect(t, host)
			if err := Check(served.LocalAddr(), served.RemoteAddr()); err != nil {
				t.Error(err)
			}
			if err := dialled.Close(); err != nil {
				t.Fatal(err)
			}
			if err := Check(served.LocalAddr(), served.RemoteAddr()); !errors.Is(err, errNotHeld) {
				t.Errorf("a closed socket, which Linux gives to root, got %v", err)
			}
		})
	}
}

func TestOnlyTheVeryConnectionVouchesForAClient(t *testing.T) {
	served, _ := connect(t, "127.0.0.1")
	other, _ := connect(t, "127.0.0.1")
	afar := &net.TCPAddr{IP: net.ParseIP("203.0.113.9"), Port: served.RemoteAddr().(*net.TCPAddr).Port}
	for name, remote := range map[string]net.Addr{
		"a socket that leads elsewhere":    other.RemoteAddr(),
		"a listener on the client's port":  other.LocalAddr(),
		"the same port on another machine": afar,
	} {
		if err := Check(served.LocalAddr(), remote); !errors.Is(err, errNotHeld) {
			t.Errorf("%s got %v", name, err)
		}
	}
}
