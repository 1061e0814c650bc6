package embedded

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"

	"github.com/novasched/novasched/worker/internal/rollcall"
)

// A data folder holds:
//
//	lock                 which keeps a second process out
//	jetstream/           the store of a single server
//	cluster/jetstream/   the store of a member of a cluster
//	cluster/member       the member's name, once it has joined
//
// The two stores are apart because a clustered NATS server deletes the streams that it had when it was alone.
const (
	clusterFolder = "cluster"
	memberFile    = "member"
	// streamsFolder is where JetStream keeps the streams within an account's folder.
	streamsFolder = "streams"
)

// dataFolder is the absolute path of a data folder.
type dataFolder string

// lock keeps a second server out of the store, which JetStream does not.
// The lock ends with the process, however that ends.
func (f dataFolder) lock() (*flock.Flock, error) {
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return nil, fmt.Errorf("the data folder %s is unusable: %w", f, err)
	}
	lock := flock.New(filepath.Join(string(f), "lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("the data folder %s is unusable: %w", f, err)
	}
	if !locked {
		return nil, fmt.Errorf("the data folder %s is in use by another process: join that one with --nats, or choose another --data", f)
	}
	return lock, nil
}

func (f dataFolder) singleStore() string { return filepath.Join(string(f), server.JetStreamStoreDir) }

func (f dataFolder) memberPath() string { return filepath.Join(string(f), clusterFolder, memberFile) }

// pathsIn lists, sorted, the paths in a folder that match a pattern.
func pathsIn(folder, pattern string) []string {
	found, _ := fs.Glob(os.DirFS(folder), pattern) // it fails only on a bad pattern
	for i := range found {
		found[i] = filepath.Join(folder, found[i])
	}
	return found
}

// streamsIn lists the folders of a store's streams, account by account.
func streamsIn(store string) []string { return pathsIn(store, "*/"+streamsFolder+"/[^.]*") }

// memberName is "" unless the folder is that of a member which has joined its cluster.
func (f dataFolder) memberName() (string, error) {
	name, err := os.ReadFile(f.memberPath())
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSpace(string(name)), err
}

// checkAlone refuses to serve alone from a member's folder. That would be a second scheduler for the same hosts.
func (f dataFolder) checkAlone() error {
	name, err := f.memberName()
	if name != "" {
		return fmt.Errorf("the data folder %s is that of %s in a cluster: start it with --cluster as before, or choose another --data", f, name)
	}
	return err
}

// phaseOf says how far the member of that name has got, according to the folder.
func (f dataFolder) phaseOf(member string) (rollcall.Phase, error) {
	switch name, err := f.memberName(); {
	case err != nil:
		return "", err
	case name == member:
		return rollcall.Joined, nil
	case name != "":
		return "", fmt.Errorf("the data folder %s is that of the member %s, and this one is %s: a member keeps its entry of --cluster", f, name, member)
	case len(pathsIn(f.singleStore(), "*/_js_/_meta_")) > 0:
		return "", fmt.Errorf("the data folder %s is that of a cluster which --nats-config describes: go on without --cluster, "+
			"or restore a backup into a single server and grow that, as operations.md describes", f)
	case len(streamsIn(f.singleStore())) > 0:
		return rollcall.Bringing, nil
	}
	return rollcall.New, nil
}

// noteJoined writes the member's name through to the disk. A file that a crash has left empty counts as none.
func (f dataFolder) noteJoined(member string) error {
	file, err := os.OpenFile(f.memberPath(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_SYNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(member + "\n")
	return errors.Join(err, file.Close())
}
