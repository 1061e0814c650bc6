package worker_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/novasched/novasched/messages/client"
)

func TestServiceResumesWhenAFullDiskHasRoom(t *testing.T) {
	t.Parallel()
	const size = 4 << 20
	disk := t.TempDir()
	if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, fmt.Sprint("size=", size)); err != nil {
		t.Skip("a small disk cannot be mounted:", err)
	}
	t.Cleanup(func() { check(t, syscall.Unmount(disk, syscall.MNT_DETACH)) })
	d := deployIn(t, filepath.Join(disk, "data"), "")
	w := d.start()
	d.addHost("a")
	ballast := filepath.Join(disk, "ballast")
	if err := os.WriteFile(ballast, make([]byte, size), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatal("the disk is not full:", err)
	}
	placed := 0
	eventually(t, "the journal's last page is full too", func() bool {
		_, err := d.once.Schedule(t.Context(), request(fmt.Sprint("vm", placed)))
		if err == nil {
			placed++
		}
		return errors.Is(err, client.ErrUnavailable)
	})
	w.waitReady(false)
	check(t, os.Remove(ballast))
	w.waitReady(true)
	d.place(fmt.Sprint("vm", placed))
	d.expectClaims(placed + 1)

	check(t, w.Stop())
	d.Stop()
	d.Resume()
	d.start()
	d.expectClaims(placed + 1)
	if w.logged("diverged") {
		t.Error("a false alarm")
	}
}
