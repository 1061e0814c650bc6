package journal

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/natstest"
)

// slowLink receives 10 Mbit/s, and counts the bytes.
type slowLink struct {
	net.Conn
	received atomic.Int64
}

func (l *slowLink) Dial(network, address string) (_ net.Conn, err error) {
	l.Conn, err = net.Dial(network, address)
	return l, err
}

func (l *slowLink) Read(p []byte) (int, error) {
	n, err := l.Conn.Read(p)
	l.received.Add(int64(n))
	time.Sleep(time.Duration(n) * 800 * time.Nanosecond)
	return n, err
}

func (f *fixture) overSlowLink() (*Journal, *slowLink) {
	link := new(slowLink)
	conn, err := nats.Connect(f.URL, nats.SetCustomDialer(link), nats.Timeout(natstest.Patience))
	check(f.t, err)
	f.t.Cleanup(conn.Close)
	j, err := Open(conn, messages.DefaultPrefix, Options{})
	check(f.t, err)
	return j, link
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.Read(data)
	return data
}

func TestASlowLinkCarriesASnapshotOnce(t *testing.T) {
	f := newFixture(t, "")
	content := noise(6 * snapshotChunk)
	bucket, err := f.JS.ObjectStore(t.Context(), f.name)
	check(t, err)
	object, err := bucket.Put(t.Context(), jetstream.ObjectMeta{Name: "1", Opts: &jetstream.ObjectMetaOptions{ChunkSize: snapshotChunk}}, bytes.NewReader(content))
	check(t, err)
	j, link := f.overSlowLink()
	got, err := io.ReadAll(&chunkReader{ctx: t.Context(), journal: j, object: object})
	if received := link.received.Load(); err != nil || !bytes.Equal(got, content) || received > int64(len(content))*3/2 {
		t.Errorf("%d of %d bytes came, and took %d on the link: %v", len(got), len(content), received, err)
	}
}

func TestASlowLinkCarriesTheLargestEntries(t *testing.T) {
	f := newFixture(t, "")
	payload := noise(900 << 10)
	_, err := f.JS.Publish(t.Context(), f.prefix.Report("a"), payload)
	check(t, err)
	j, _ := f.overSlowLink()
	if entries := j.readDirect(t.Context(), 1); len(entries) != 1 || !bytes.Equal(entries[0].Payload, payload) {
		t.Errorf("got %d entries", len(entries))
	}
}

func TestASnapshotThatCannotBeFetchedIsNotCalledDamaged(t *testing.T) {
	f := newFixture(t, "")
	f.snapshotAt(3)
	all, err := f.Snapshots(t.Context())
	check(t, err)
	f.Stop()
	if _, err := f.Load(t.Context(), all[0]); !errors.Is(err, errNoAnswer) || errors.Is(err, state.ErrDamaged) {
		t.Error(err)
	}
}

// interruptedLink does something just before it first asks the leader for an entry.
type interruptedLink struct {
	net.Conn
	interrupt func()
}

func (l *interruptedLink) Dial(network, address string) (_ net.Conn, err error) {
	l.Conn, err = net.Dial(network, address)
	return l, err
}

func (l *interruptedLink) Write(p []byte) (int, error) {
	if bytes.Contains(p, []byte("STREAM.MSG.GET")) {
		l.interrupt()
	}
	return l.Conn.Write(p)
}

func TestAReaderOutlastsAPurgeOfTheSnapshotThatItIsChecking(t *testing.T) {
	f := newFixture(t, "")
	f.snapshotAt(3, 6)
	var purgeErr error
	purge := sync.OnceFunc(func() { purgeErr = f.purge(t.Context(), f.name, jetstream.WithPurgeSequence(6)) })
	all, err := f.Snapshots(t.Context())
	check(t, err)
	conn, err := nats.Connect(f.URL, nats.SetCustomDialer(&interruptedLink{interrupt: purge}), nats.Timeout(natstest.Patience))
	check(t, err)
	defer conn.Close()
	j, err := Open(conn, messages.DefaultPrefix, Options{})
	check(t, err)
	feed, err := j.RestoreBefore(t.Context(), all[1].Time(), func(SnapshotInfo, error) {})
	purge() // it has run, and this orders the reading of its error after it
	check(t, errors.Join(err, purgeErr))
	if feed.Mark.Seq != 6 {
		t.Errorf("it begins at %d", feed.Mark.Seq)
	}
}
