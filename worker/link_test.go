package worker_test

import (
	"bytes"
	"net"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"
)

// link is a worker's network, which a test can hold up.
type link struct {
	dials atomic.Int64
	// deaf sends the questions for the journal's head astray.
	deaf atomic.Bool
	// Once armed, from the first write that holds this text, all writes wait for open.
	holdAt  []byte
	armed   atomic.Bool
	reached atomic.Bool
	opened  chan struct{}
	open    func()
	// While a test holds held, what the server has sent waits in the socket.
	held sync.RWMutex
}

func newLink(holdAt string) *link {
	l := &link{holdAt: []byte(holdAt), opened: make(chan struct{})}
	l.open = sync.OnceFunc(func() { close(l.opened) })
	return l
}

func (l *link) options() []nats.Option { return []nats.Option{nats.SetCustomDialer(l)} }

func (l *link) Dial(network, address string) (net.Conn, error) {
	l.dials.Add(1)
	conn, err := net.Dial(network, address)
	return linkConn{conn, l}, err
}

type linkConn struct {
	net.Conn
	*link
}

func (c linkConn) Write(p []byte) (int, error) {
	if bytes.Contains(p, c.holdAt) && c.armed.CompareAndSwap(true, false) {
		c.reached.Store(true)
		<-c.opened
	}
	if c.deaf.Load() {
		p = bytes.ReplaceAll(p, []byte("$JS.API.STREAM.INFO."), []byte("$XX.API.STREAM.INFO."))
	}
	return c.Conn.Write(p)
}

func (c linkConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.held.RLock()
	defer c.held.RUnlock()
	return n, err
}
