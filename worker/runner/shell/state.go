// Package shell is the part of a run that lives on the operator's machine: its state file, and the operator's commands.
package shell

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/novasched/novasched/worker/runner"
)

// stateVersion is the version of the state file's format.
const stateVersion = 1

// State is a run's state file. Beside it, in a folder whose name ends in ".d", are the files of the run's commands.
// Only one process can have it open.
type State struct {
	Path string
	// Record is what the file held when it was opened, or else that of a new run.
	Record runner.Record

	task string
	// chosen says that the operator has named the file.
	chosen bool
	// unfinished is what the file now says.
	unfinished, inUse bool
	// folder holds the lock.
	folder *os.File
}

type stateFile struct {
	Version int    `json:"novasched_state"`
	Task    string `json:"task"`
	runner.Record
}

// OpenState opens the state of a task, which is a text that is the same whenever the same command is given.
// With an empty path, the file is one of the task's own in the user's folder for state.
func OpenState(path, task string) (*State, error) {
	s := &State{Path: path, task: task, chosen: path != ""}
	if !s.chosen {
		folder, err := defaultFolder()
		if err != nil {
			return nil, fmt.Errorf("found no place for the run's state, so give --state: %w", err)
		}
		s.Path = filepath.Join(folder, fmt.Sprintf("apply-%.8x.json", sha256.Sum256([]byte(task))))
	}
	// A mistyped path must not begin a new run beside the one that was meant.
	if _, err := os.Stat(filepath.Dir(s.Path)); s.chosen && err != nil {
		return nil, fmt.Errorf("cannot keep the run's state in %s: %w", s.Path, err)
	}
	if err := s.lock(); err != nil {
		return nil, err
	}
	if err := s.read(); err != nil {
		_ = os.Remove(s.Folder()) // This succeeds only if it is empty.
		_ = s.folder.Close()
		return nil, err
	}
	return s, nil
}

func defaultFolder() (string, error) {
	if base := os.Getenv("XDG_STATE_HOME"); base != "" {
		return filepath.Join(base, "novasched"), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local/state/novasched"), err
}

// Folder is where the run's commands keep their files.
func (s *State) Folder() string { return s.Path + ".d" }

func (s *State) lock() (err error) {
	if err := os.MkdirAll(s.Folder(), 0o700); err != nil {
		return fmt.Errorf("cannot keep the run's state in %s: %w", s.Path, err)
	}
	s.folder, err = os.Open(s.Folder())
	if err != nil {
		return err
	}
	err = syscall.Flock(int(s.folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if err == nil {
		return nil
	}
	_ = s.folder.Close()
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return fmt.Errorf("the same command is running already: another process has %s open", s.Path)
	}
	return fmt.Errorf("cannot lock %s: %w", s.Folder(), err)
}

func (s *State) read() error {
	s.Record = runner.Record{ID: strings.ToLower(rand.Text()[:8])}
	content, err := os.ReadFile(s.Path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(bytes.TrimSpace(content)) == 0 {
		return nil
	} else if err != nil {
		return err
	}
	var file stateFile
	err = json.Unmarshal(content, &file)
	switch {
	case err != nil || file.Version == 0 || file.ID == "":
		return fmt.Errorf("%s is not the state of a run, or it is damaged; give --state another file", s.Path)
	case file.Version > stateVersion:
		return fmt.Errorf("%s was written by a later release of novasched", s.Path)
	case file.Task == s.task:
		s.Record = file.Record
		s.note(file.Record)
	case file.Unfinished:
		return fmt.Errorf("%s holds an unfinished run of another command (%s); finish that, or give --state another file", s.Path, file.Task)
	}
	return nil
}

func (s *State) note(record runner.Record) {
	s.unfinished = record.Unfinished
	s.inUse = record.Unfinished && (len(record.Moves) > 0 || len(record.Wave) > 0)
}

// Save replaces the file in one step, and returns once that is on the disk.
func (s *State) Save(record runner.Record) error {
	content, err := json.Marshal(stateFile{Version: stateVersion, Task: s.task, Record: record})
	if err != nil {
		return err
	}
	draft, err := os.OpenFile(filepath.Join(s.Folder(), "draft"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = draft.Write(append(content, '\n'))
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), s.Path); err != nil {
		return err
	}
	s.note(record)
	parent, err := os.Open(filepath.Dir(s.Path))
	if err != nil {
		return err
	}
	return errors.Join(parent.Sync(), parent.Close())
}

// Close removes what no later run needs. A file that the operator has named always stays.
func (s *State) Close() error {
	var errs []error
	if !s.unfinished && !s.chosen {
		errs = append(errs, os.RemoveAll(s.Path))
	}
	if !s.inUse {
		errs = append(errs, s.removeFolder())
	}
	return errors.Join(append(errs, s.folder.Close())...)
}

// removeFolder removes only the files that a run makes, since the operator may have had a folder of that name already.
func (s *State) removeFolder() error {
	entries, err := os.ReadDir(s.Folder())
	for _, entry := range entries {
		if entry.Name() == "draft" || strings.HasPrefix(entry.Name(), jobPrefix) {
			err = errors.Join(err, os.Remove(filepath.Join(s.Folder(), entry.Name())))
		}
	}
	_ = os.Remove(s.Folder()) // This succeeds only if it is empty.
	return err
}
