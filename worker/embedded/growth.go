package embedded

import (
	"archive/tar"
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/novasched/novasched/worker/internal/options"
	"github.com/novasched/novasched/worker/internal/rollcall"
)

const (
	// originKey names, in a stream's metadata, the single server's stream that it was copied from, by its time of creation.
	originKey = "novasched_origin"
	// A call that meets an election is never answered. The last chunk is answered only once the server has read the whole stream.
	callPatience    = 2 * time.Second
	restorePatience = 2 * time.Minute
)

// storedStream is a stream in the single server's store.
type storedStream struct {
	folder string
	server.FileStreamInfo
}

func (s storedStream) origin() string { return s.Created.UTC().Format(time.RFC3339Nano) }

// bringStreams copies the single server's streams into the cluster, and returns nil once every copy of each is
// whole. It may be called again after any error, or a crash. The single server's store is only read.
func (s *Server) bringStreams(ctx context.Context, conn *nats.Conn, members []rollcall.Member) error {
	streams, err := readStreams(streamsIn(s.folder.singleStore()))
	if err != nil {
		return lasting{err}
	}
	if slices.ContainsFunc(members, func(m rollcall.Member) bool { return m.Phase == rollcall.Joined }) {
		// Workers may have written to the cluster's streams, so nothing there may be replaced.
		return s.checkBrought(ctx, conn, streams)
	}
	replicas := min(len(s.member.members), options.UsualReplicas)
	for _, stream := range streams {
		if _, sent := s.joining.sent[stream.Name]; sent {
			continue
		}
		s.log.Info("copying a stream into the cluster", "stream", stream.Name)
		last, err := stream.replace(ctx, conn, replicas)
		if err != nil {
			return fmt.Errorf("%s: %w", stream.Name, err)
		}
		s.joining.sent[stream.Name] = last
	}
	inCluster, err := listStreams(ctx, conn)
	if err != nil {
		return err
	}
	for name, last := range s.joining.sent {
		there := inCluster[name]
		if there == nil || there.State.LastSeq < last {
			delete(s.joining.sent, name)
			return fmt.Errorf("the cluster lost %s before it had spread it", name)
		}
		if holders(members, name, last) < replicas {
			return fmt.Errorf("the copies of %s are not all whole yet", name)
		}
	}
	s.log.Info("the cluster has this server's journal; the old store is no longer used, and may be deleted", "old_store", s.folder.singleStore())
	return nil
}

// checkBrought lets a member that still has its old store join a cluster in use, if the cluster grew from that store.
func (s *Server) checkBrought(ctx context.Context, conn *nats.Conn, streams []storedStream) error {
	inCluster, err := listStreams(ctx, conn)
	if err != nil {
		return err
	}
	for _, stream := range streams {
		if there := inCluster[stream.Name]; there == nil || there.Config.Metadata[originKey] != stream.origin() {
			return lasting{fmt.Errorf("the cluster is in use already, and did not grow from the journal in %s. To join with the cluster's data, "+
				"move that folder away. To keep this server's instead, start every other member with an empty --data, and remove %s",
				s.folder.singleStore(), filepath.Dir(s.folder.memberPath()))}
		}
	}
	return nil
}

func readStreams(folders []string) (streams []storedStream, err error) {
	for _, folder := range folders {
		stream := storedStream{folder: folder}
		meta, err := os.ReadFile(filepath.Join(folder, server.JetStreamMetaFile))
		if err != nil {
			return nil, err
		}
		if err := json.Unmarshal(meta, &stream.FileStreamInfo); err != nil {
			return nil, fmt.Errorf("the stream in %s is damaged or encrypted; restore a backup into a single server without encryption, and grow that", folder)
		}
		if at := slices.IndexFunc(streams, func(other storedStream) bool { return other.Name == stream.Name }); at >= 0 {
			return nil, fmt.Errorf("%s and %s hold streams of one name; move the one away that is not in use", streams[at].folder, folder)
		}
		streams = append(streams, stream)
	}
	return streams, nil
}

// listStreams fails while a stream has no leader to describe it, since the library would leave that one out.
func listStreams(ctx context.Context, conn *nats.Conn) (map[string]*server.StreamInfo, error) {
	var list server.JSApiStreamListResponse
	if err := call(ctx, conn, server.JSApiStreamList, nil, callPatience, &list); err != nil {
		return nil, err
	}
	if len(list.Missing) > 0 {
		return nil, fmt.Errorf("the stream %s has no leader yet", list.Missing[0])
	}
	streams := map[string]*server.StreamInfo{}
	for _, stream := range list.Streams {
		streams[stream.Config.Name] = stream
	}
	return streams, nil
}

// storedOn returns the last sequence of each stream that a server has on its own disk.
func storedOn(running *server.Server) map[string]uint64 {
	stored := map[string]uint64{}
	if info, err := running.Jsz(&server.JSzOptions{Accounts: true, Streams: true}); err == nil {
		for _, account := range info.AccountDetails {
			for _, stream := range account.Streams {
				stored[stream.Name] = stream.State.LastSeq
			}
		}
	}
	return stored
}

// holders counts the members that have a stream up to a sequence. The stream's leader
// cannot be asked: it calls a copy current until that has begun to fetch what it lacks.
func holders(members []rollcall.Member, stream string, last uint64) (count int) {
	for _, member := range members {
		if seq, has := member.Stored[stream]; has && seq >= last {
			count++
		}
	}
	return count
}

// replace sends the stream's files as a backup, and returns the sequence of its last message.
// It first deletes what an interrupted try has left, which may be a stream that looks sound and is empty.
func (s storedStream) replace(ctx context.Context, conn *nats.Conn, replicas int) (last uint64, err error) {
	err = call(ctx, conn, fmt.Sprintf(server.JSApiStreamDeleteT, s.Name), nil, callPatience, new(server.JSApiStreamDeleteResponse))
	if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return 0, err
	}
	request := server.JSApiStreamRestoreRequest{Config: s.StreamConfig}
	request.Config.Replicas = replicas
	request.Config.Metadata = map[string]string{}
	maps.Copy(request.Config.Metadata, s.Metadata)
	request.Config.Metadata[originKey] = s.origin()
	question, err := json.Marshal(request)
	if err != nil {
		return 0, err
	}
	var accepted server.JSApiStreamRestoreResponse
	if err := call(ctx, conn, fmt.Sprintf(server.JSApiStreamRestoreT, s.Name), question, 5*callPatience, &accepted); err != nil {
		return 0, err
	}
	chunks := chunkSender{ctx: ctx, conn: conn, subject: accepted.DeliverSubject}
	buffered := bufio.NewWriterSize(chunks, chunks.size())
	if err := s.archive(buffered); err != nil {
		return 0, err
	}
	if err := buffered.Flush(); err != nil {
		return 0, err
	}
	// An empty chunk ends the backup.
	var created server.JSApiStreamCreateResponse
	if err := call(ctx, conn, accepted.DeliverSubject, nil, restorePatience, &created); err != nil {
		return 0, err
	}
	if created.StreamInfo == nil {
		return 0, errors.New("JetStream did not say that it has the stream")
	}
	return created.State.LastSeq, nil
}

// archive writes the stream without its consumers, as the compressed tar file that NATS takes for a backup.
func (s storedStream) archive(out io.Writer) error {
	const messageFolder = "msgs"
	names := []string{server.JetStreamMetaFile, server.JetStreamMetaFileSum}
	blocks, err := os.ReadDir(filepath.Join(s.folder, messageFolder))
	if err != nil {
		return err
	}
	for _, block := range blocks {
		if block.Type().IsRegular() {
			names = append(names, path.Join(messageFolder, block.Name()))
		}
	}
	compressed := s2.NewWriter(out, s2.WriterConcurrency(1))
	archive := tar.NewWriter(compressed)
	for _, name := range names {
		// The server keeps each file to a few megabytes.
		content, err := os.ReadFile(filepath.Join(s.folder, name))
		if err != nil {
			return err
		}
		if err := archive.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o600, Size: int64(len(content))}); err != nil {
			return err
		}
		if _, err := archive.Write(content); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), compressed.Close())
}

// chunkSender sends what is written to it, and waits until the server has taken each chunk.
type chunkSender struct {
	ctx     context.Context
	conn    *nats.Conn
	subject string
}

func (c chunkSender) size() int { return int(min(256<<10, c.conn.MaxPayload()/2)) }

func (c chunkSender) Write(p []byte) (int, error) {
	for chunk := range slices.Chunk(p, c.size()) {
		if err := call(c.ctx, c.conn, c.subject, chunk, 5*callPatience, new(server.ApiResponse)); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

// call asks JetStream's API, and returns the error that the answer holds. An empty answer means yes.
func call(ctx context.Context, conn *nats.Conn, subject string, question []byte, patience time.Duration, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	msg, err := conn.RequestWithContext(ctx, subject, question)
	if err != nil {
		return fmt.Errorf("JetStream does not answer: %w", err)
	}
	if len(msg.Data) == 0 {
		return nil
	}
	var failure struct{ Error *jetstream.APIError }
	if err := json.Unmarshal(msg.Data, &failure); err != nil {
		return err
	}
	if failure.Error != nil {
		return failure.Error
	}
	return json.Unmarshal(msg.Data, answer)
}
