// Package child keeps the programs that ompgo runs from outliving it.
package child

import (
	"os/exec"
	"runtime"
)

// Tie has the system kill a command, which has not started yet, if this process dies in whatever
// way. The same goroutine must start the command, wait for it, and then call release.
//
// Only Linux can do that. Elsewhere a command ends early if the terminal interrupts it too.
func Tie(cmd *exec.Cmd) (release func()) {
	// The signal comes when the thread ends that has started the command.
	runtime.LockOSThread()
	cmd.SysProcAttr = diesWithParent()
	return runtime.UnlockOSThread
}
