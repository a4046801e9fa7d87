//go:build unix

package gocmd

import (
	"fmt"
	"os"
	"syscall"
)

// execProgram replaces this process with a program, which so inherits its files
// and signals and decides its exit status.
func execProgram(path string, args []string) error {
	return fmt.Errorf("starting %s: %w", path, syscall.Exec(path, append([]string{path}, args...), os.Environ()))
}
