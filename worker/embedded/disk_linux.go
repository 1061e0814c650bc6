package embedded

import (
	"path/filepath"
	"syscall"

	"github.com/nats-io/nats-server/v2/server"
)

// diskSize is the size of the file system that holds a folder, or that will once it is made.
func diskSize(folder string) int64 {
	var disk syscall.Statfs_t
	for syscall.Statfs(folder, &disk) != nil && folder != filepath.Dir(folder) {
		folder = filepath.Dir(folder)
	}
	if size := int64(disk.Blocks) * int64(disk.Bsize); size > 0 { //nolint:unconvert // Bsize has 32 bits on some platforms
		return size
	}
	return server.JetStreamMaxStoreDefault
}
