//go:build !unix

package main

import "os/exec"

// startGroup starts cmd, and returns a function that kills it.
func startGroup(cmd *exec.Cmd) (kill func(), err error) {
	return func() { _ = cmd.Process.Kill() }, cmd.Start() // Kill fails only if the process has just ended.
}
