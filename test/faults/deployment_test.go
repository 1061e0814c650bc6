package faults

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	hosts        = 40
	slotsPerHost = 20
	stream       = "novasched-nova"
	diverged     = "the journal has diverged"
)

// deployment is NATS servers, workers, and a fleet of 800 slots of one vCPU.
type deployment struct {
	t                *testing.T
	servers, workers []*harness.Process
	settings         []string
	// client tries once, and patient until its context ends.
	client, patient *client.Client
	// These are the links of each server to its peers, and of each worker to the servers, if there are any.
	serverLinks, workerLinks [][]*harness.Link
	version                  *harness.Version
	js                       jetstream.JetStream
	ledger                   *ledger
	// doubtful holds the requests that were refused on a retry. An earlier attempt that
	// reaches a worker only after that is decided anew, and may be placed: a stray.
	doubtful sync.Map
	strays   int
}

// deploy keeps a replica on each server. Each setting is one for --set.
func deploy(t *testing.T, servers, workers int, settings ...string) *deployment {
	t.Parallel()
	d := &deployment{t: t, version: harness.Current}
	if servers == 1 {
		d.servers = append(d.servers, harness.NATS(t, ""))
	} else {
		d.servers = harness.Cluster(t, servers, "")
	}
	return d.start(workers, settings...)
}

// deployLinked is three servers and three workers whose connections can be cut.
func deployLinked(t *testing.T, settings ...string) *deployment {
	t.Parallel()
	d := &deployment{t: t, version: harness.Current}
	d.servers, d.serverLinks = harness.LinkedCluster(t, 3, 0)
	return d.start(3, settings...)
}

// start adds the workers and the fleet to the servers.
func (d *deployment) start(workers int, settings ...string) *deployment {
	d.ledger = newLedger()
	d.settings = append(settings, "novasched.claim_ttl=0", "DEFAULT.service_down_time=86400")
	d.growTo(workers)
	conn := d.connect(d.servers)
	d.client, d.patient = client.New(conn, client.WithAttempts(1)), patientClient(conn)
	var err error
	d.js, err = jetstream.New(conn)
	if err != nil {
		d.t.Fatal(err)
	}
	together(hosts, d.announce)
	return d
}

// connect takes the first server that answers, and leaves one that falls silent.
func (d *deployment) connect(servers []*harness.Process) *nats.Conn {
	return harness.Connect(d.t, harness.URLs(servers), nats.DontRandomize(), nats.PingInterval(time.Second), nats.MaxPingsOutstanding(3))
}

func patientClient(conn *nats.Conn) *client.Client {
	return client.New(conn, client.WithAttempts(math.MaxInt), client.WithTimeout(time.Second))
}

func (d *deployment) growTo(workers int) {
	var args []string
	for _, setting := range d.settings {
		args = append(args, "--set", setting)
	}
	for len(d.workers) < workers {
		d.workers = append(d.workers, d.version.Join(d.t, d.urlsForWorker(), args...))
	}
}

func (d *deployment) urlsForWorker() string {
	if d.serverLinks == nil {
		return harness.URLs(d.servers)
	}
	var links []*harness.Link
	var urls []string
	for _, server := range d.servers {
		link := harness.NewLink(d.t, server.URL, 0)
		links, urls = append(links, link), append(urls, link.URL())
	}
	d.workerLinks = append(d.workerLinks, links)
	return strings.Join(urls, ",")
}

// report lists no instance, so every claim stays pending.
func (d *deployment) report(i int) (host string) {
	report := messages.NodeReport{
		Host: hostName(i), VCPUs: slotsPerHost, CPUAllocationRatio: 1, MemoryMB: 1 << 20, LocalGB: 1000,
	}
	d.must(func(ctx context.Context) error { return d.client.Report(ctx, report) })
	return report.Host
}

func hostName(i int) string { return fmt.Sprintf("rack%d.host%d", i%4, i) }

// announce sends a node's report and heartbeat.
func (d *deployment) announce(i int) {
	host := d.report(i)
	d.must(func(ctx context.Context) error { return d.client.Heartbeat(ctx, host) })
}

// insist repeats a call until it has a final answer. Unlike the client's own
// retries it does not back off, which would be counted as the deployment's delay.
func (d *deployment) insist(call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(d.t.Context(), harness.Patience)
	defer cancel()
	for ; ; time.Sleep(20 * time.Millisecond) {
		if err := call(ctx); !errors.Is(err, client.ErrUnavailable) || ctx.Err() != nil {
			return err
		}
	}
}

func (d *deployment) must(call func(context.Context) error) {
	if err := d.insist(call); err != nil && d.t.Context().Err() == nil {
		d.t.Error(err)
	}
}

func (d *deployment) journal() *jetstream.StreamInfo {
	var info *jetstream.StreamInfo
	harness.Eventually(d.t, "the journal has a leader", func() bool {
		ctx, cancel := context.WithTimeout(d.t.Context(), time.Second)
		defer cancel()
		s, err := d.js.Stream(ctx, stream)
		if err == nil {
			info = s.CachedInfo()
		}
		return err == nil && (len(d.servers) == 1 || info.Cluster.Leader != "")
	})
	return info
}

func (d *deployment) waitForLog(p *harness.Process, text string) {
	harness.Eventually(d.t, fmt.Sprintf("%s logs %q", p, text), func() bool { return strings.Contains(p.Log(), text) })
}

func waitReady(processes ...*harness.Process) {
	for _, p := range processes {
		p.WaitReady()
	}
}

func collect[Row any](d *deployment, list func(context.Context, messages.Query) iter.Seq2[Row, error]) (rows []Row) {
	d.must(func(ctx context.Context) error {
		rows = nil
		for row, err := range list(ctx, messages.Query{}) {
			if err != nil {
				return err
			}
			rows = append(rows, row)
		}
		return nil
	})
	return rows
}

// audit holds the state against the ledger, while no call is in flight. It asks
// often, since the queue group chooses the worker that answers.
func (d *deployment) audit() {
	d.t.Helper()
	waitReady(d.workers...)
	for agreed := 0; agreed < 4*len(d.workers) && !d.t.Failed(); {
		nodes := slices.DeleteFunc(collect(d, d.client.Hosts), func(row messages.HostRow) bool { return watched(row.Host) })
		claims := slices.DeleteFunc(collect(d, d.client.Claims), func(row messages.ClaimRow) bool { return watched(row.Host) })
		if !d.releaseStrays(claims) {
			if err := d.ledger.compare(claims, nodes); err != nil {
				d.t.Error(err)
			}
			agreed++
		}
	}
	if d.t.Failed() {
		d.t.FailNow()
	}
}

// watched says whether a host belongs to a history or to the probes, and so not to the ledger.
func watched(host string) bool { return strings.HasPrefix(host, watchedPrefix) }

func (d *deployment) releaseStrays(claims []messages.ClaimRow) (found bool) {
	for _, row := range claims {
		if _, doubtful := d.doubtful.Load(row.RequestID); doubtful {
			found = true
			d.strays++
			d.sendRelease(row.RequestID, row.InstanceUUID)
		}
	}
	return found
}

func (d *deployment) sendRelease(request string, instances ...string) {
	d.must(func(ctx context.Context) error {
		_, err := d.client.Release(ctx, messages.Release{InstanceUUIDs: instances, RequestID: request})
		return err
	})
}
