package mapping

import (
	"errors"
	"fmt"
	"strings"

	"github.com/omptarget-go/omptarget/internal/layout"
	"github.com/omptarget-go/omptarget/internal/site"
	"github.com/omptarget-go/omptarget/rtl"
)

// The causes that callers can tell apart with [errors.Is].
var (
	ErrOverlap       = errors.New("overlaps a mapping without fitting into it")
	ErrNotPresent    = errors.New("is not mapped, and the present modifier requires that")
	ErrNotAssociated = errors.New("is not the start of an association")
)

var (
	errDeclaredLate  = fmt.Errorf("cannot be declared for the device: it is %w", rtl.ErrInUse)
	errPartlyPresent = fmt.Errorf("%w, so it %w", ErrOverlap, ErrNotPresent)
)

// overlapCause is the error for a clause of type t that does not fit into its entry.
func overlapCause(t Type) error {
	if t&Present != 0 {
		return errPartlyPresent
	}
	return ErrOverlap
}

// An Error is the failure of a construct or of a device routine.
type Error struct {
	Device int         // -1 is the host
	Source site.Source // of the construct or call

	// The data concerned, if any. Name is its type if the clause gave no name.
	Name string
	Host uintptr
	Size uintptr

	// Conflict is the earlier mapping that is in the way, or nil.
	Conflict *Entry

	Err error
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
	b.WriteString(e.Err.Error())
	if c := e.Conflict; c != nil {
		fmt.Fprintf(&b, "; %s (%d bytes at %#x) was mapped at %v", c.Name, c.Size, c.Host, c.Source)
		if errors.Is(e.Err, ErrOverlap) {
			b.WriteString("; map the enclosing slice first, so that both fit into it")
		}
	}
	return b.String()
}

// describe names data for an error message.
func describe(name string, l *layout.Layout) string {
	switch {
	case name != "":
		return name
	case l != nil:
		return l.Type.String() + " data"
	}
	return "untyped data"
}

// Fail returns the Error for a failure of clause cl, which may be nil.
func (c *Construct) Fail(cl *Clause, err error) *Error {
	if c.table == nil {
		return NewError(-1, c.site, cl, err)
	}
	return NewError(c.table.device, c.site, cl, err)
}

// NewError returns the Error for a failure at a site, about cl if that is not nil.
func NewError(device int, at site.Site, cl *Clause, err error) *Error {
	e := &Error{Device: device, Source: at.Source(), Err: err}
	if cl != nil {
		e.Name, e.Host, e.Size = describe(cl.Name, cl.Layout), cl.begin(), cl.Size
		if cl.Type&reached != 0 && cl.Name != "" {
			e.Name = "data that " + cl.Name + " refers to"
		}
	}
	return e
}

// FailAt is Fail for a clause that the entry of clause n, which Begin has placed,
// does not suit.
func (c *Construct) FailAt(n int, cl *Clause, err error) error {
	id := c.items[n].claim
	if id == noClaim {
		return c.Fail(cl, err)
	}
	g := guard{table: c.table}
	defer g.release()
	g.holdHome(c.claims[id].entry)
	return c.conflict(cl, c.claims[id].entry, err)
}

// conflict is Fail for a clause that other is in the way of. Its home is locked.
func (c *Construct) conflict(cl *Clause, other *entry, err error) error {
	e := c.Fail(cl, err)
	e.Conflict = new(other.snapshot())
	return e
}

// failOn is Fail for an entry that cannot go away.
func (c *Construct) failOn(e *entry, err error) error { return c.Fail(e.clause(), err) }
