package worker_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/test/harness"
)

const diskBytes = 8 << 20

// fullDisk is a deployment whose disk a file of ballast has filled, and which has placed some instances.
type fullDisk struct {
	*deployment
	worker  *running
	ballast string
	placed  int
}

func fillDisk(t *testing.T) *fullDisk {
	t.Parallel()
	disk := t.TempDir()
	err := syscall.Mount("tmpfs", disk, "tmpfs", 0, fmt.Sprint("size=", diskBytes))
	harness.Need(t, err == nil, fmt.Sprint("the right to mount a small disk: ", err))
	t.Cleanup(func() { check(t, syscall.Unmount(disk, syscall.MNT_DETACH)) })
	d := &fullDisk{deployment: deployIn(t, filepath.Join(disk, "data"), ""), ballast: filepath.Join(disk, "ballast")}
	d.worker = d.start()
	d.addHost("a")
	d.grow(2 << 20)
	if err := os.WriteFile(d.ballast, make([]byte, diskBytes), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatal("the disk is not full:", err)
	}
	eventually(t, "the journal's last page is full too", func() bool {
		_, err := d.once.Schedule(t.Context(), request(fmt.Sprint("vm", d.placed)))
		if err == nil {
			d.placed++
		}
		return errors.Is(err, client.ErrUnavailable)
	})
	d.worker.waitReady(false)
	return d
}

// grow adds about that many bytes to the journal.
func (d *fullDisk) grow(bytes int) {
	d.t.Helper()
	const each = 64 << 10
	report := messages.NodeReport{Host: "padded", VCPUs: 1, MemoryMB: 1, Stats: map[string]string{"padding": strings.Repeat("x", each)}}
	for range bytes / each {
		check(d.t, d.patient.Report(d.t.Context(), report))
	}
}

// expectRecovery frees the whole disk, and expects that the journal can use it and has lost nothing.
func (d *fullDisk) expectRecovery() {
	d.t.Helper()
	check(d.t, os.Remove(d.ballast))
	d.worker.waitReady(true)
	d.grow(2 << 20)
	d.place(fmt.Sprint("vm", d.placed))
	d.expectClaims(d.placed + 1)

	check(d.t, d.worker.Stop())
	d.Stop()
	d.Resume()
	d.start()
	d.expectClaims(d.placed + 1)
	if d.worker.logged("diverged") {
		d.t.Error("a false alarm")
	}
}

func TestServiceResumesWhenAFullDiskHasRoom(t *testing.T) { fillDisk(t).expectRecovery() }

func TestServiceResumesWhenAFullDiskIsFreedInTwoSteps(t *testing.T) {
	d := fillDisk(t)
	ballast, err := os.Stat(d.ballast)
	check(t, errors.Join(err, os.Truncate(d.ballast, ballast.Size()-1200<<10)))
	d.worker.waitReady(true)
	d.expectRecovery()
}

func TestServiceResumesAfterARestartOnAFullDisk(t *testing.T) {
	d := fillDisk(t)
	check(t, d.worker.Stop())
	d.Stop()
	// Stopping may have freed a page or two.
	if err := os.WriteFile(d.ballast, make([]byte, diskBytes), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatal("the disk is not full:", err)
	}
	d.Resume()
	d.worker = d.launch(nil)
	eventually(t, "the worker has met the full disk", func() bool { return d.worker.logged("journal") || d.worker.logged("serving") })
	d.expectRecovery()
}
