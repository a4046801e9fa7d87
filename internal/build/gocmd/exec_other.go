//go:build !unix

package gocmd

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
)

// execProgram imitates exec on systems that lack it. It runs a program with the
// standard files of this process, and exits with its status.
func execProgram(path string, args []string) error {
	// The console interrupts the program too, and this process must outlive it.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	cmd := exec.Command(path, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	err := cmd.Run()
	if cmd.ProcessState != nil {
		os.Exit(cmd.ProcessState.ExitCode())
	}
	return fmt.Errorf("starting %s: %w", path, err)
}
