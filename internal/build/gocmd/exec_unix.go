//go:build unix

package gocmd

import (
	"fmt"
	"os"
	"syscall"
)

// execProgram replaces this process with a program. The program inherits the open files, receives
// the signals, and decides the exit status. execProgram returns only on failure.
func execProgram(path string, args []string) error {
	return fmt.Errorf("starting %s: %w", path, syscall.Exec(path, append([]string{path}, args...), os.Environ()))
}
