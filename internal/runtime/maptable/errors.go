package maptable

import (
	"errors"
	"fmt"

	"github.com/omptarget-go/omptarget/internal/runtime/layout"
	"github.com/omptarget-go/omptarget/internal/runtime/site"
	"github.com/omptarget-go/omptarget/mapping"
	"github.com/omptarget-go/omptarget/rtl"
)

// ErrInvalid is the cause that package target exports under that name.
var ErrInvalid = errors.New("invalid use")

var (
	errDeclaredLate  = fmt.Errorf("cannot be declared for the device: it is %w", rtl.ErrInUse)
	errPartlyPresent = fmt.Errorf("%w, so it %w", mapping.ErrOverlap, mapping.ErrNotPresent)
)

// overlapCause is the error for a clause of type t that does not fit into its entry.
func overlapCause(t Type) error {
	if t&Present != 0 {
		return errPartlyPresent
	}
	return mapping.ErrOverlap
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
func (c *Construct) Fail(cl *Clause, err error) *mapping.Error {
	if c.table == nil {
		return NewError(-1, c.site, cl, err)
	}
	return NewError(c.table.device, c.site, cl, err)
}

// NewError returns the Error for a failure at a site, about cl if that is not nil.
func NewError(device int, at site.Site, cl *Clause, err error) *mapping.Error {
	e := &mapping.Error{Device: device, Source: at.Source(), Err: err}
	if cl != nil {
		e.Name, e.Host, e.Size = describe(cl.Name, cl.Layout), cl.begin(), cl.Size
		if cl.Type&reached != 0 && cl.Name != "" {
			e.Name = "data that " + cl.Name + " refers to"
		}
	}
	return e
}

// FailAt is Fail for a clause cl that cannot use the entry which Begin has given to clause n.
// The error names that entry as the conflict.
func (c *Construct) FailAt(n int, cl *Clause, err error) error {
	id := c.items[n].claim
	if id == noClaim {
		return c.Fail(cl, err)
	}
	g := guard{table: c.table}
	defer g.unlock()
	g.lockPrimary(c.claims[id].entry)
	return c.conflict(cl, c.claims[id].entry, err)
}

// conflict is Fail for a clause that conflicts with the entry other, whose primary shard is locked.
func (c *Construct) conflict(cl *Clause, other *entry, err error) error {
	e := c.Fail(cl, err)
	e.Conflict = new(other.snapshot())
	return e
}

// failOn is Fail for a whole entry. The caller owns the entry, or has raised one of its counts.
func (c *Construct) failOn(e *entry, err error) error { return c.Fail(e.clause(), err) }

// firstOf returns the first error that is not nil. It is cmp.Or without the runtime call that
// compares interfaces.
func firstOf(a, b error) error {
	if a != nil {
		return a
	}
	return b
}
