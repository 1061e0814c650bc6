package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

const (
	// ReleaseCommit is the latest release, which wrote format 2. Its stores and callers must keep working.
	ReleaseCommit = "3793834"
	// FirstReleaseCommit is the release that wrote format 1. Its stores must still open.
	FirstReleaseCommit = "449ea34"
)

func releasedVersion(name, commit string) *Version {
	return newVersion(name, func(t testing.TB) string { return unpack(t, commit) })
}

// unpack puts a commit's source under .cache, where its compilation stays cached between runs.
func unpack(t testing.TB, commit string) string {
	t.Helper()
	repository := root(t)
	folder := filepath.Join(repository, ".cache", "release-"+commit)
	if _, err := os.Stat(folder); err == nil {
		return folder
	}
	archive := filepath.Join(t.TempDir(), "release.tar")
	err := exec.Command("git", "-C", repository, "archive", "--output", archive, commit).Run()
	Need(t, err == nil, "git, and a clone whose history has the commit "+commit)

	// Several test packages may get here at once. Each unpacks its own copy, and the first rename wins.
	if err := os.MkdirAll(filepath.Dir(folder), 0o750); err != nil {
		t.Fatal(err)
	}
	unpacked, err := os.MkdirTemp(filepath.Dir(folder), "unpacking-")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(unpacked) }()
	if output, err := exec.Command("tar", "-x", "-f", archive, "-C", unpacked).CombinedOutput(); err != nil {
		t.Fatalf("unpacking the release: %v\n%s", err, output)
	}
	if err := os.Rename(unpacked, folder); err != nil && !os.IsExist(err) {
		t.Fatal(err)
	}
	return folder
}
