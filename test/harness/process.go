package harness

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Process is a program that serves until it is ended, and can then be started
// again with the same arguments. Only the test's own goroutine may drive it.
type Process struct {
	// URL is where NATS clients connect.
	URL string
	// HTTP is the base URL of the program's monitoring endpoints.
	HTTP string
	// Data is the JetStream store's folder. A worker on another's server has none.
	Data string
	// Args may be changed between starts.
	Args []string
	// Env holds further variables, each as NAME=value.
	Env []string

	t                  testing.TB
	program, readyPath string
	logFile            string
	command            *exec.Cmd
	exited             chan struct{}
}

// launch starts the process for the first time, and ends it with the test.
func (p *Process) launch(t testing.TB) *Process {
	t.Helper()
	p.t, p.logFile = t, filepath.Join(t.TempDir(), "log")
	p.Start()
	t.Cleanup(func() {
		p.Kill()
		log := p.Log()
		if strings.Contains(log, "WARNING: DATA RACE") || strings.Contains(log, "\ngoroutine ") {
			t.Errorf("%s raced or panicked", p)
		}
		if t.Failed() {
			t.Logf("the log of %s ends:\n%s", p, log[max(0, len(log)-8<<10):])
		}
	})
	return p
}

func (p *Process) String() string { return filepath.Base(p.program) + " " + strings.Join(p.Args, " ") }

// Start runs a process that has ended again. It does not wait for it to be ready.
func (p *Process) Start() {
	p.t.Helper()
	log, err := os.OpenFile(p.logFile, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		p.t.Fatal(err)
	}
	defer func() { _ = log.Close() }()
	command, exited := newCommand(context.Background(), p.program, p.Args), make(chan struct{})
	command.Env = append(command.Env, p.Env...)
	command.Stdout, command.Stderr = log, log
	if err := command.Start(); err != nil {
		p.t.Fatal(err)
	}
	go func() {
		_ = command.Wait() // Wait reads the exit code from ProcessState
		close(exited)
	}()
	p.command, p.exited = command, exited
}

// Use makes the next start run another version, as an upgrade does.
func (p *Process) Use(v *Version) { p.program = v.Binary(p.t) }

// WaitReady waits until the process serves, and fails the test if it ends first.
func (p *Process) WaitReady() {
	p.t.Helper()
	Eventually(p.t, p.String()+" is ready", func() bool {
		if !p.Running() {
			p.t.Fatalf("%s ended: %s", p, p.command.ProcessState)
		}
		status, _ := p.Get(p.readyPath)
		return status == http.StatusOK
	})
}

// Restart kills the process if it runs, starts it, and waits until it is ready.
func (p *Process) Restart() {
	p.t.Helper()
	p.Kill()
	p.Start()
	p.WaitReady()
}

// Running says whether the process has yet to end.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Signal sends a signal, such as SIGSTOP or SIGCONT, unless the process has ended.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	if err := p.command.Process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		p.t.Fatal(err)
	}
}

// Wait returns the exit code, which is -1 after a signal.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.t.Fatalf("%s does not end", p)
	}
	return p.command.ProcessState.ExitCode()
}

// Kill is kill -9. It returns once the process is gone.
func (p *Process) Kill() {
	p.t.Helper()
	p.Signal(os.Kill)
	p.Wait()
}

// Stop sends SIGTERM, and returns the exit code.
func (p *Process) Stop() int {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	return p.Wait()
}

// Log returns all that the process has printed, over all its starts.
func (p *Process) Log() string {
	log, _ := os.ReadFile(p.logFile)
	return string(log)
}

// Result is what a command left.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Run runs novasched to its end. As in a shell, leading NAME=value arguments are environment variables.
func Run(t testing.TB, args ...string) Result {
	t.Helper()
	return Current.Run(t, args...)
}

// Run is the function Run for this version.
func (v *Version) Run(t testing.TB, args ...string) Result {
	t.Helper()
	program := v.Binary(t)
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	variables := 0
	for variables < len(args) && strings.Contains(args[variables], "=") && !strings.HasPrefix(args[variables], "-") {
		variables++
	}
	var stdout, stderr bytes.Buffer
	command := newCommand(ctx, program, args[variables:])
	command.Env = append(command.Env, args[:variables]...)
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); command.ProcessState == nil || ctx.Err() != nil {
		t.Fatalf("novasched %q: %v\n%s", args, err, &stderr)
	}
	return Result{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

// newCommand hides the developer's own NATS and novasched settings from the program.
func newCommand(ctx context.Context, program string, args []string) *exec.Cmd {
	command := exec.CommandContext(ctx, program, args...)
	command.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "NATS_") || strings.HasPrefix(variable, "NOVASCHED_")
	})
	command.Env = append(command.Env, "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	command.SysProcAttr = endWithParent()
	return command
}

// Await runs novasched until its result is as wanted. It is for commands that wait
// only a moment for servers or workers to answer, and so miss some on a busy machine.
func Await(t testing.TB, wanted func(Result) bool, args ...string) {
	t.Helper()
	var got Result
	defer func() {
		if t.Failed() {
			t.Logf("novasched %q last gave %+v", args, got)
		}
	}()
	Eventually(t, "the command gives what is wanted", func() bool {
		got = Run(t, args...)
		return wanted(got)
	})
}
