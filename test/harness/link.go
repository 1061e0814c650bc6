package harness

import (
	"net"
	"strings"
	"sync"
	"testing"
	"time"
)

// Link is a TCP proxy on loopback that stands for a stretch of network: it can
// be slow, and it can be cut. Any goroutine may cut and mend it.
type Link struct {
	// Address is the HOST:PORT to dial instead of the target.
	Address string

	delay time.Duration
	ended <-chan struct{}
	mu    sync.Mutex
	// whole is closed while bytes may pass.
	whole chan struct{}
}

// NewLink forwards to a HOST:PORT or nats:// URL until the test ends. Each byte takes delay, in either direction.
func NewLink(t testing.TB, target string, delay time.Duration) *Link {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ended := make(chan struct{})
	t.Cleanup(func() { close(ended); _ = listener.Close() })
	l := &Link{Address: listener.Addr().String(), delay: delay, ended: ended, whole: make(chan struct{})}
	l.Mend()
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go l.connect(near, strings.TrimPrefix(target, "nats://"))
		}
	}()
	return l
}

// URL is Address for a NATS client.
func (l *Link) URL() string { return "nats://" + l.Address }

// Cut stops all traffic and closes no connection, as a partition does. What was
// sent meanwhile arrives after Mend, as TCP would deliver it. New connections fail.
func (l *Link) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.isWhole() {
		l.whole = make(chan struct{})
	}
}

// Mend lets traffic pass again.
func (l *Link) Mend() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.isWhole() {
		close(l.whole)
	}
}

// isWhole needs the lock.
func (l *Link) isWhole() bool {
	select {
	case <-l.whole:
		return true
	default:
		return false
	}
}

// waitUntilWhole returns false once the test has ended.
func (l *Link) waitUntilWhole() bool {
	l.mu.Lock()
	whole := l.whole
	l.mu.Unlock()
	select {
	case <-whole:
		return true
	case <-l.ended:
		return false
	}
}

func (l *Link) connect(near net.Conn, target string) {
	l.mu.Lock()
	whole := l.isWhole()
	l.mu.Unlock()
	if whole {
		if far, err := net.Dial("tcp", target); err == nil {
			go l.carry(near, far)
			l.carry(far, near)
			return
		}
	}
	_ = near.Close()
}

// carry reads ahead of its writing, so that the delay does not limit the rate.
func (l *Link) carry(from, to net.Conn) {
	type chunk struct {
		bytes []byte
		due   time.Time
	}
	chunks := make(chan chunk, 1024)
	go func() {
		defer close(chunks)
		for buffer := make([]byte, 64<<10); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			chunks <- chunk{append([]byte(nil), buffer[:n]...), time.Now().Add(l.delay)}
		}
	}()
	for c := range chunks {
		time.Sleep(time.Until(c.due))
		if !l.waitUntilWhole() {
			_ = from.Close()
		} else if _, err := to.Write(c.bytes); err != nil {
			_ = from.Close()
		}
	}
	l.waitUntilWhole() // the other end learns of a close only once the link is whole
	_ = to.Close()
}
