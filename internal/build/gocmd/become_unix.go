//go:build unix

package gocmd

import (
	"fmt"
	"os"
	"syscall"
)

// become replaces this process with a program, which thus has its files, its signals
// and its exit status.
func become(path string, args []string) error {
	return fmt.Errorf("starting %s: %w", path, syscall.Exec(path, append([]string{path}, args...), os.Environ()))
}
