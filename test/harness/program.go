package harness

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"testing"
)

// Program lets a program that is no test use the harness: it runs work as a
// test would be run, and says whether that passed. Calls may nest, and the
// outermost holds the builds. Only what this file defines of testing.TB may be used.
func Program(ctx context.Context, work func(testing.TB)) (passed bool) {
	t, done := &program{ctx: ctx}, make(chan struct{})
	go func() {
		defer close(done)
		defer t.cleanUp()
		if programs == "" {
			programs = t.TempDir()
		}
		work(t)
	}()
	<-done
	return !t.failed
}

type program struct {
	testing.TB
	ctx      context.Context
	cleanups []func()
	failed   bool
}

func (p *program) Helper()                  {}
func (p *program) Context() context.Context { return p.ctx }
func (p *program) Failed() bool             { return p.failed }
func (p *program) Cleanup(f func())         { p.cleanups = append(p.cleanups, f) }
func (p *program) Fatal(args ...any)        { p.Fatalf("%s", fmt.Sprint(args...)) }

func (p *program) Logf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func (p *program) Errorf(format string, args ...any) {
	p.failed = true
	p.Logf(format, args...)
}

func (p *program) Fatalf(format string, args ...any) {
	p.Errorf(format, args...)
	runtime.Goexit()
}

// Skipf fails, because a program has no way to say that it left something out.
func (p *program) Skipf(format string, args ...any) { p.Fatalf(format, args...) }

func (p *program) TempDir() string {
	dir, err := os.MkdirTemp("", "novasched-harness-")
	if err != nil {
		p.Fatal(err)
	}
	p.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// cleanUp defers, so that the last runs first and one that fails stops no other.
func (p *program) cleanUp() {
	for _, f := range p.cleanups {
		defer f()
	}
}

// Command is for a program that may take longer than Patience. It ends with the test.
func Command(t testing.TB, program string, args ...string) *exec.Cmd {
	return newCommand(t.Context(), program, args)
}

// PID is the id of the process as it was last started.
func (p *Process) PID() int { return p.command.Process.Pid }
