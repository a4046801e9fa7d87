//go:build unix

package main

import (
	"os/exec"
	"syscall"
)

// startGroup starts cmd in a new process group, and returns a function that
// kills the group.
func startGroup(cmd *exec.Cmd) (kill func(), err error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }, cmd.Start() // Kill fails only if the group has just ended.
}
