//go:build unix

package faults

import (
	"errors"
	"os"
	"syscall"
	"testing"

	"github.com/novasched/novasched/test/harness"
)

func TestAWorkerPausedUntilTheJournalIsPurgedPastItRebuilds(t *testing.T) {
	l := &load{deployment: deploy(t, 1, 2, "novasched.snapshot_records=100", "novasched.replay_window=0")}
	paused := l.workers[0]
	l.during(func() {
		paused.Signal(syscall.SIGSTOP)
		// Otherwise the server would keep the whole tail for it, and it would miss nothing.
		l.servers[0].Restart()
		known := l.journal().State.LastSeq
		harness.Eventually(t, "the journal is purged", func() bool { return l.journal().State.FirstSeq > known+1 })
		paused.Signal(syscall.SIGCONT)
		l.waitForLog(paused, "rebuilding from a snapshot")
	})
	l.workers[1].Kill()
	l.workers = l.workers[:1]
	l.during(func() {})
}

func TestADeletedStreamIsALoudErrorAndAFreshStart(t *testing.T) {
	l := &load{deployment: deploy(t, 3, 3, "novasched.snapshot_records=100")}
	l.during(func() {})
	// This worker sees no deletion: only another stream, longer than the one it knew.
	paused, known := l.workers[0], l.journal().State.LastSeq
	paused.Signal(syscall.SIGSTOP)
	if err := l.js.DeleteStream(t.Context(), stream); err != nil {
		t.Fatal(err)
	}
	for _, w := range l.workers[1:] {
		l.waitForLog(w, diverged)
	}
	for l.journal().State.LastSeq <= known {
		together(hosts, func(i int) { l.report(i) })
	}
	paused.Signal(syscall.SIGCONT)
	l.waitForLog(paused, diverged)

	together(hosts, l.announce)
	l.ledger, l.held = newLedger(), [callers][]*placement{}
	l.audit()
	l.during(func() {})
}

func TestAnOlderStoreIsALoudErrorAndThenTheOnlyTruth(t *testing.T) {
	l := &load{deployment: deploy(t, 1, 2, "novasched.snapshot_records=100")}
	l.during(func() {})
	server, backup := l.servers[0], t.TempDir()
	server.Kill()
	copyFolder(t, backup, server.Data)
	server.Restart()
	backedUp, held := l.ledger.clone(), l.held
	l.during(func() {})

	server.Kill()
	copyFolder(t, server.Data, backup)
	server.Restart()
	for _, w := range l.workers {
		l.waitForLog(w, diverged)
	}
	l.ledger, l.held = backedUp, held
	l.audit()
	l.during(func() {})
}

func copyFolder(t *testing.T, to, from string) {
	if err := errors.Join(os.RemoveAll(to), os.CopyFS(to, os.DirFS(from))); err != nil {
		t.Fatal(err)
	}
}
