package harness

import "syscall"

// endWithParent covers a test that times out or panics, which runs no clean-up.
func endWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
