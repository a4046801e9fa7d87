//go:build unix

package main

import (
	"os/exec"
	"syscall"
)

// startGroup starts cmd, and returns a function that kills it with all that it has started.
func startGroup(cmd *exec.Cmd) (kill func(), err error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }, cmd.Start() // It may have just ended.
}
