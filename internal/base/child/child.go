// Package child keeps the programs that ompgo runs from outliving it.
package child

import (
	"os/exec"
	"runtime"
)

// Tie makes the system kill cmd if this process dies, for whatever reason. cmd must not have
// started yet. The same goroutine must start it, wait for it, and then call release.
//
// Only Linux supports this. Elsewhere the command ends early only if the terminal interrupts it
// too.
func Tie(cmd *exec.Cmd) (release func()) {
	// Linux sends the signal when the thread that started the command ends, so keep that thread.
	runtime.LockOSThread()
	cmd.SysProcAttr = diesWithParent()
	return runtime.UnlockOSThread
}
