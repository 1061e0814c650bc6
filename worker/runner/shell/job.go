package shell

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/novasched/novasched/worker/runner"
)

// A job is a shell command that does not depend on the process that has started it. It has a session of its
// own, so Ctrl-C does not reach it, and its input and output are files, so no pipe breaks when that process dies.
//
// A small shell script, the warden, runs the command. It inherits a lock on the job's status file, and writes two lines
// there: its process id, and later the command's exit code. So any process can tell whether the job runs, and how it has ended.
// The command does not inherit the lock, since it may start a daemon that would hold it for ever.
const warden = `echo $$ >&3; trap : TERM; /bin/sh -c "$1" 3>&-; echo $? >&3`

const (
	jobPrefix = "job-"
	// killDelay is how long a job that is aborted has between SIGTERM and SIGKILL.
	killDelay = 10 * time.Second
	// outputChunk bounds the output that is read at once, and so the length of a line.
	outputChunk = 64 << 10
)

type job struct {
	// path is the name of its files, without their endings.
	path string
	// show gets each line of its output, of which shown bytes have been passed on.
	show     func(line string)
	shown    int64
	lastLine string
	// group is its process group, and abortedAt when that was told to end. Both are zero until then.
	group     int
	abortedAt time.Time
}

// newJob takes any text as the job's name, and keeps it out of the names of the files.
func newJob(folder, name string, show func(string)) *job {
	return &job{path: filepath.Join(folder, fmt.Sprintf("%s%.12x", jobPrefix, sha256.Sum256([]byte(name)))), show: show}
}

// start does nothing if the job is running already.
func (j *job) start(command string, variables []string, input []byte) error {
	status, err := os.OpenFile(j.path+".status", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = status.Close() }()
	err = syscall.Flock(int(status.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil
	}
	if err := errors.Join(err, status.Truncate(0), os.WriteFile(j.path+".input", input, 0o600)); err != nil {
		return err
	}
	stdin, err := os.Open(j.path + ".input")
	if err != nil {
		return err
	}
	defer func() { _ = stdin.Close() }()
	output, err := os.OpenFile(j.path+".output", os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = output.Close() }()

	process := exec.Command("/bin/sh", "-c", warden, "novasched", command)
	process.Env = append(os.Environ(), variables...)
	process.Stdin = stdin
	process.Stdout, process.Stderr = output, output
	process.ExtraFiles = []*os.File{status}
	process.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := process.Start(); err != nil {
		return err
	}
	*j = job{path: j.path, show: j.show}
	go func() { _ = process.Wait() }() // The status file has the outcome.
	return nil
}

// readStatus returns the numbers that the warden has written, and whether it still runs.
func (j *job) readStatus() (numbers []int, running bool, err error) {
	status, err := os.Open(j.path + ".status")
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false, nil
	} else if err != nil {
		return nil, false, err
	}
	defer func() { _ = status.Close() }()
	err = syscall.Flock(int(status.Fd()), syscall.LOCK_SH|syscall.LOCK_NB)
	running = errors.Is(err, syscall.EWOULDBLOCK)
	if err != nil && !running {
		return nil, false, err
	}
	content, err := io.ReadAll(status)
	for _, word := range strings.Fields(string(content)) {
		number, wordErr := strconv.Atoi(word)
		numbers = append(numbers, number)
		err = errors.Join(err, wordErr)
	}
	return numbers, running, err
}

// follow passes on the job's new output, and says how it stands.
func (j *job) follow() (runner.Progress, error) {
	numbers, running, err := j.readStatus()
	if err != nil {
		return runner.Progress{}, err
	}
	running = running || j.lingers()
	if !running && len(numbers) == 0 {
		return runner.Progress{Phase: runner.NotStarted}, nil
	}
	if err := j.passOutput(running); err != nil {
		return runner.Progress{}, err
	}
	switch {
	case running:
		return runner.Progress{Phase: runner.Running}, nil
	case len(numbers) == 1:
		return runner.Progress{Phase: runner.CutShort, Reason: "the command was killed"}, nil
	case numbers[1] == 0:
		return runner.Progress{Phase: runner.Succeeded}, nil
	}
	progress := runner.Progress{Phase: runner.Failed, Reason: fmt.Sprint("the command exited with ", numbers[1])}
	if j.lastLine != "" {
		progress.Reason += fmt.Sprintf(" (%.300s)", j.lastLine)
	}
	// A shell gives such a code for a signal, and ssh for a connection that broke.
	if numbers[1] > 128 {
		progress.Phase = runner.CutShort
	}
	return progress, nil
}

// lingers says whether a process that the aborted job has started is still winding up. After the delay it kills them.
func (j *job) lingers() bool {
	if j.group == 0 {
		return false
	}
	if time.Since(j.abortedAt) < killDelay && syscall.Kill(-j.group, 0) == nil {
		return true
	}
	_ = syscall.Kill(-j.group, syscall.SIGKILL) // They are usually gone.
	j.group = 0
	return false
}

// passOutput shows the lines that have been added. While the job runs, it leaves an unfinished one for later.
func (j *job) passOutput(running bool) error {
	output, err := os.Open(j.path + ".output")
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = output.Close() }()
	info, err := output.Stat()
	if err != nil {
		return err
	}
	for j.shown < info.Size() {
		chunk, err := io.ReadAll(io.NewSectionReader(output, j.shown, outputChunk))
		if err != nil {
			return err
		}
		text := string(chunk)
		if end := strings.LastIndexByte(text, '\n'); end >= 0 {
			text = text[:end+1]
		} else if text == "" || running && len(text) < outputChunk {
			return nil
		}
		j.shown += int64(len(text))
		j.showLines(text)
	}
	return nil
}

func (j *job) showLines(text string) {
	for line := range strings.Lines(text) {
		if line := strings.TrimRight(line, " \r\n"); line != "" {
			j.lastLine = line
			j.show(line)
		}
	}
}

// abort sends SIGTERM to the job and all that it has started. The calls of follow do the rest.
func (j *job) abort() error {
	// Only while the lock is held is the process id sure to be the warden's.
	numbers, running, err := j.readStatus()
	if err != nil || !running || len(numbers) == 0 || numbers[0] <= 1 || j.group != 0 {
		return err
	}
	j.group, j.abortedAt = numbers[0], time.Now()
	return syscall.Kill(-j.group, syscall.SIGTERM)
}

func (j *job) remove() error {
	return errors.Join(os.RemoveAll(j.path+".status"), os.RemoveAll(j.path+".input"), os.RemoveAll(j.path+".output"))
}
