package mapping

import (
	"errors"
	"fmt"
	"strings"
)

// These are the causes of an [Error] that callers can tell apart with [errors.Is]. Each message
// follows the name of the data concerned.
var (
	ErrOverlap       = errors.New("overlaps a mapping without fitting into it")
	ErrNotPresent    = errors.New("is not mapped, and the present modifier requires that")
	ErrNotAssociated = errors.New("is not the start of an association")
)

// An Error is the failure of a construct or of a device routine.
type Error struct {
	Device int    // the device's number, or -1 for the host
	Source Source // the position of the construct or call

	// These describe the data concerned, if any, as in [Entry]. If the clause did not name the
	// data, Name is the name of the data's type.
	Name string
	Host uintptr
	Size uintptr

	// Conflict is the existing entry that the data conflicts with, or nil.
	Conflict *Entry

	Err error // the cause
}

func (e *Error) Unwrap() error { return e.Err }

func (e *Error) Error() string {
	var b strings.Builder
	fmt.Fprintf(&b, "omptarget: %v: ", e.Source)
	if e.Device != -1 {
		fmt.Fprintf(&b, "device %d: ", e.Device)
	}
	if e.Name != "" && e.Host == 0 {
		fmt.Fprintf(&b, "%s (%d bytes): ", e.Name, e.Size)
	} else if e.Name != "" {
		fmt.Fprintf(&b, "%s (%d bytes at %#x): ", e.Name, e.Size, e.Host)
	}
	fmt.Fprint(&b, e.Err)
	if c := e.Conflict; c != nil {
		fmt.Fprintf(&b, "; %s (%d bytes at %#x) was mapped at %v", c.Name, c.Size, c.Host, c.Source)
		if errors.Is(e.Err, ErrOverlap) {
			b.WriteString("; map the enclosing slice first, so that both fit into it")
		}
	}
	return b.String()
}
