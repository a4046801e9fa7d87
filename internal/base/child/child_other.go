//go:build !linux

package child

import "syscall"

// diesWithParent returns nil, because this package can tie a child to its parent only on Linux.
func diesWithParent() *syscall.SysProcAttr { return nil }
