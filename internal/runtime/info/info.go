// Package info prints the lines that LIBOMPTARGET_INFO asks for.
package info

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/runtime/site"
)

// A Log is one runtime's output. It is safe for concurrent use.
type Log struct {
	flags atomic.Uint32
	mu    sync.Mutex // guards out
	out   io.Writer
}

// New returns a Log that writes the chosen kinds of line to out.
func New(out io.Writer, flags envcfg.InfoFlags) *Log {
	l := &Log{out: out}
	l.SetFlags(flags)
	return l
}

// SetFlags chooses the kinds of line.
func (l *Log) SetFlags(flags envcfg.InfoFlags) { l.flags.Store(uint32(flags)) }

// On reports whether any of the given kinds of line is wanted.
func (l *Log) On(flags envcfg.InfoFlags) bool { return l.flags.Load()&uint32(flags) != 0 }

// Printf writes one line about a device, if its kind is wanted.
func (l *Log) Printf(kind envcfg.InfoFlags, device int, format string, args ...any) {
	if l.On(kind) {
		l.Write(Line(kind, device, format, args...))
	}
}

// Copy writes the line for a copy between the addresses host and there, if such lines are wanted.
func (l *Log) Copy(device int, toDevice bool, host, there, size uintptr, name string) {
	format, from, to := "Copying data from host to device, HstPtr=%s, TgtPtr=%s, Size=%d, Name=%s", host, there
	if !toDevice {
		format, from, to = "Copying data from device to host, TgtPtr=%s, HstPtr=%s, Size=%d, Name=%s", to, from
	}
	l.Printf(envcfg.InfoTransfers, device, format, Address(from), Address(to), size, Name(name))
}

// Write writes whole lines in one piece. A log that cannot be written to is no
// reason to fail a construct, so errors are dropped.
func (l *Log) Write(lines string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, _ = io.WriteString(l.out, lines)
}

// Line formats one line with LLVM's prefix for its kind.
func Line(kind envcfg.InfoFlags, device int, format string, args ...any) string {
	layer := "omptarget"
	if kind == envcfg.InfoKernel {
		layer = `"PluginInterface"`
	}
	return fmt.Sprintf("%s device %d info: %s\n", layer, device, fmt.Sprintf(format, args...))
}

// Address formats an address as LLVM does.
func Address[A ~uintptr](a A) string { return fmt.Sprintf("0x%016x", uintptr(a)) }

// Name formats a variable's name as LLVM does.
func Name(name string) string { return cmp.Or(name, "unknown") }

// Position formats a position as LLVM does.
func Position(s site.Source) string {
	return fmt.Sprintf("%s:%d:%d", filepath.Base(Name(s.File)), s.Line, s.Column)
}
