package journal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/novasched/novasched/worker/internal/options"
)

// Copies says where one stream is stored.
type Copies struct {
	Stream string `json:"stream"`
	// Wanted is the number of copies that the stream is set to have.
	Wanted int `json:"replicas"`
	// Clustered is false on a server that is alone.
	Clustered bool `json:"clustered"`
	// Leader is "" while the stream has none. Copies is then empty, since only a leader knows how they stand.
	Leader string `json:"leader"`
	Copies []Copy `json:"copies"`
}

// Copy is a stream on one server, as the stream's leader sees it.
type Copy struct {
	Server string `json:"server"`
	// Current says that the server answers, and has all that the leader has acknowledged.
	Current bool `json:"current"`
	Offline bool `json:"offline"`
	// Lag counts the entries that it lacks, and Silence is the time since the leader last heard of it.
	Lag     uint64        `json:"lag"`
	Silence time.Duration `json:"-"`
}

// Current counts the copies that are current.
func (c Copies) Current() (count int) {
	for _, stored := range c.Copies {
		if stored.Current {
			count++
		}
	}
	return count
}

// Streams names the journal's stream, and then that of the snapshots.
func (j *Journal) Streams() []string { return []string{j.name, j.bucketStream()} }

// Copies asks where one of the Streams is stored.
func (j *Journal) Copies(ctx context.Context, stream string) (Copies, error) {
	var info jetstream.StreamInfo
	err := j.permitted(ctx, "operator or worker", func(ctx context.Context) (err error) {
		info, err = j.streamInfo(ctx, stream)
		return err
	})
	c := Copies{Stream: stream, Wanted: info.Config.Replicas, Clustered: isClustered(info), Copies: []Copy{}}
	switch {
	case err != nil:
		return c, err
	case !c.Clustered:
		c.Leader = j.nc.ConnectedServerName()
		if c.Leader == j.nc.ConnectedServerId() {
			c.Leader = j.nc.ConnectedAddr() // a server without a name goes by a random id, which tells nobody anything
		}
		c.Copies = []Copy{{Server: c.Leader, Current: true}}
	case info.Cluster.Leader != "":
		c.Leader = info.Cluster.Leader
		c.Copies = []Copy{{Server: c.Leader, Current: true}}
		for _, peer := range info.Cluster.Replicas {
			c.Copies = append(c.Copies, Copy{Server: peer.Name, Current: peer.Current && !peer.Offline, Offline: peer.Offline, Lag: peer.Lag, Silence: peer.Active})
		}
	}
	slices.SortFunc(c.Copies, func(a, b Copy) int { return strings.Compare(a.Server, b.Server) })
	return c, nil
}

func isClustered(info jetstream.StreamInfo) bool {
	return info.Cluster != nil && info.Cluster.Name != ""
}

// Spread raises the copies of the journal and of the snapshots to options.UsualReplicas, or to as many as the
// servers that run now allow. It returns an error only if a limit of the account or a lack of room stands in the
// way. A cluster that is too small, or that does not answer, may be otherwise at the next call.
func (j *Journal) Spread(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*CallTimeout)
	defer cancel()
	for _, name := range j.Streams() {
		info, err := j.streamInfo(ctx, name)
		if err != nil || !isClustered(info) || info.Config.Replicas >= options.UsualReplicas {
			continue
		}
		config := info.Config
		err = withMostCopies(config.Replicas+1, func(copies int) error {
			config.Replicas = copies
			_, err := j.js.UpdateStream(ctx, config)
			return err
		})
		if refusesCopies(err) && !hasCode(err, codeNoPeers) && !hasCode(err, codeReplicasNoCluster) {
			return fmt.Errorf("stream %s: %w", name, err)
		}
	}
	return nil
}

// withMostCopies tries options.UsualReplicas, and then fewer for as long as JetStream refuses that many. Trying
// is the only way to learn a cluster's size without the system account. It returns the last try's error.
func withMostCopies(least int, try func(copies int) error) (err error) {
	for copies := options.UsualReplicas; copies >= least; copies-- {
		err = try(copies)
		if !refusesCopies(err) {
			break
		}
	}
	return err
}

func refusesCopies(err error) bool {
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains([]jetstream.ErrorCode{codeReplicasNoCluster, codeNoPeers, codeNoTier, codeAccountFull, codeStorageFull}, api.ErrorCode)
}
