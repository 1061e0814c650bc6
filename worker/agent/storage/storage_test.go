package storage

import (
	"strings"
	"testing"

	"github.com/shirou/gopsutil/v4/disk"

	"github.com/novasched/novasched/messages"
)

func TestAFolderHasTheNameOfItsMount(t *testing.T) {
	mounts := []disk.PartitionStat{
		{Mountpoint: "/", Fstype: "ext4", Device: "/dev/sda1"},
		{Mountpoint: "/nfs", Fstype: "autofs", Device: "systemd-1"},
		{Mountpoint: "/nfs", Fstype: "nfs4", Device: "Files:/vms/"},
		{Mountpoint: "/nfs/scratch", Fstype: "xfs", Device: "/dev/sdb"},
		{Mountpoint: "/six", Fstype: "nfs", Device: "[2001:db8::1]:/vms"},
		{Mountpoint: "/ceph", Fstype: "ceph", Device: "m2:6789,m1:6789:/"},
		{Mountpoint: "/gluster", Fstype: "fuse.glusterfs", Device: "g1:vms"},
		{Mountpoint: "/smb", Fstype: "cifs", Device: "//files/vms"},
	}
	for folder, want := range map[string]string{
		"/var/lib":       "",
		"/nfs":           "nfs://files/vms",
		"/nfs/host1":     "nfs://files/vms",
		"/nfs-old":       "",
		"/nfs/scratch/x": "",
		"/six":           "nfs://2001:db8::1/vms",
		"/ceph":          "cephfs://m1,m2/",
		"/gluster":       "glusterfs://g1/vms",
		"/smb":           "cifs://files/vms",
	} {
		if got := nameOfMount(mountOf(folder, mounts)); got != want {
			t.Errorf("%s: got %q, want %q", folder, got, want)
		}
	}
}

func TestLongNamesFitAReportAndStayApart(t *testing.T) {
	servers := []string{strings.Repeat("m", 300)}
	first, second := Name("rbd", servers, "a"), Name("rbd", servers, "b")
	if first == second || len(first) > messages.MaxNameBytes {
		t.Errorf("got %q and %q", first, second)
	}
}
