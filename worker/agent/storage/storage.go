// Package storage names the storage that hosts share, so that every host which uses it reports the same storage_pool.
package storage

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/shirou/gopsutil/v4/disk"

	"github.com/novasched/novasched/messages"
)

// Name names what some servers export, such as nfs://files/vms. The order of the
// servers, their letter case and their ports make no difference, nor do spare slashes.
func Name(protocol string, servers []string, export string) string {
	var hosts []string
	for _, server := range servers {
		if host, _, err := net.SplitHostPort(server); err == nil {
			server = host
		}
		hosts = append(hosts, strings.ToLower(strings.Trim(server, "[]")))
	}
	slices.Sort(hosts)
	name := protocol + "://" + strings.Join(slices.Compact(hosts), ",") + path.Clean("/"+export)
	if len(name) > messages.MaxNameBytes {
		return fmt.Sprintf("%s:%x", protocol, sha256.Sum256([]byte(name)))
	}
	return name
}

// protocols has Linux's types of file system that come from a server.
var protocols = map[string]string{
	"nfs":            "nfs",
	"nfs4":           "nfs",
	"cifs":           "cifs",
	"smb3":           "cifs",
	"ceph":           "cephfs",
	"fuse.glusterfs": "glusterfs",
	"lustre":         "lustre",
}

// FileSystem is the one that holds a folder of this machine.
type FileSystem struct {
	// SharedAs is its Name, or empty if it is the machine's own.
	SharedAs string
	// The sizes are in bytes. Free leaves out what only root may fill.
	Total, Used, Free int64
}

// Inspect finds the file system that holds a folder. It honours HOST_PROC, and hangs if the file system's server does.
func Inspect(ctx context.Context, folder string) (FileSystem, error) {
	space, err := disk.UsageWithContext(ctx, folder)
	if err != nil {
		return FileSystem{}, err
	}
	folder, err = filepath.Abs(folder)
	if err != nil {
		return FileSystem{}, err
	}
	folder, err = filepath.EvalSymlinks(folder)
	if err != nil {
		return FileSystem{}, err
	}
	mounts, _ := disk.PartitionsWithContext(ctx, true) // a system without a table of mounts has only its own disks
	return FileSystem{
		SharedAs: nameOfMount(mountOf(folder, mounts)),
		Total:    int64(space.Total),
		Used:     int64(space.Used),
		Free:     int64(space.Free),
	}, nil
}

// mountOf returns the deepest mount above a folder. Of two at one place, the later hides the earlier.
func mountOf(folder string, mounts []disk.PartitionStat) disk.PartitionStat {
	var found disk.PartitionStat
	for _, mount := range mounts {
		isAbove := strings.HasPrefix(folder+"/", strings.TrimSuffix(mount.Mountpoint, "/")+"/")
		if isAbove && len(mount.Mountpoint) >= len(found.Mountpoint) {
			found = mount
		}
	}
	return found
}

// nameOfMount reads a source such as files:/vms, mon1:6789,mon2:6789:/vms, files:volume or //files/vms.
func nameOfMount(mount disk.PartitionStat) string {
	protocol := protocols[mount.Fstype]
	if protocol == "" {
		return ""
	}
	if share, found := strings.CutPrefix(mount.Device, "//"); found {
		server, export, _ := strings.Cut(share, "/")
		return Name(protocol, []string{server}, export)
	}
	servers, export, found := strings.Cut(mount.Device, ":/")
	if !found {
		servers, export, _ = strings.Cut(mount.Device, ":")
	}
	return Name(protocol, strings.Split(servers, ","), export)
}
