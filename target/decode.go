package target

import (
	"context"
	"errors"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/maptable"
	"github.com/omptarget-go/omptarget/internal/runtime/site"
	"github.com/omptarget-go/omptarget/mapping"
)

// decode validates the clauses of a construct and stores them in o. It does not use the device,
// which may not be open yet.
func (o *op) decode(clauses []Clause) error {
	for i := range clauses {
		cl := &clauses[i]
		if t := MapType(cl.head.typ); cl.head.kind == mapClause && t&DeviceAddr == 0 && o.kind.allows(t) {
			o.construct.AddRange(cl.ptr, cl.size(), cl.base(), cl.label.Layout, cl.label.Name, maptable.Type(t))
		} else if err := o.decodeOption(cl); err != nil {
			// The error must name the construct's position even if the At clause comes later.
			for _, later := range clauses[i:] {
				if e, ok := errors.AsType[*Error](err); ok && later.head.kind == atClause {
					e.Source = *(*Source)(later.ptr)
				}
			}
			return err
		}
	}
	if !o.usedExtras {
		return nil
	}
	for i := range o.members {
		o.construct.Add(&o.members[i])
	}
	if len(o.depends) != 0 && o.group == nil {
		return o.fail(nil, invalid("a dependence needs NoWait; to wait here, give it to Group.Wait first"))
	}
	if o.errorTo != nil && o.group == nil {
		return o.fail(nil, invalid("StoreError needs NoWait; without it, the call returns the failure"))
	}
	return nil
}

// misplaced returns the error for a clause that this kind of construct does not accept.
func (o *op) misplaced(kind clauseKind) error {
	return o.fail(nil, invalid("%v cannot stand in %v", kind, o.kind))
}

// decodeOption decodes any clause other than a simple, valid map clause.
func (o *op) decodeOption(cl *Clause) error {
	switch kind := cl.head.kind; kind {
	case emptyClause:
	case atClause:
		o.site = site.At((*Source)(cl.ptr))
	case hostClause:
		if o.kind == routine {
			return o.misplaced(kind)
		}
		o.onHost = true
	case loopClause, teamsClause, threadsClause, limitClause:
		if o.kind != launch {
			return o.misplaced(kind)
		}
		o.kernel.size.set(kind, cl.n)
	case noWaitClause:
		if o.kind == beginRegion || o.group != nil {
			return o.misplaced(kind)
		}
		o.usedExtras = true
		o.group = (*Group)(cl.ptr)
	case errorClause:
		o.usedExtras = true
		o.errorTo = (*error)(cl.ptr)
	case dependClause:
		o.usedExtras = true
		o.depends = append(o.depends, dependenceOf(cl))
	case rawClause:
		if o.kind == routine {
			return o.misplaced(kind)
		}
		return o.decodeRaw(cl.args())
	default:
		return o.decodeWide(cl.wide())
	}
	return nil
}

// decodeWide decodes a clause that has data or an error.
func (o *op) decodeWide(cl wideClause) error {
	uses := cl.kind == useSlice || cl.kind == usePointer || cl.kind == useView
	switch {
	case cl.kind == badClause && cl.data.Name != "":
		return o.fail(&cl.data, cl.extra.(error))
	case cl.kind == badClause:
		return o.fail(nil, cl.extra.(error))
	case o.kind == routine,
		cl.kind == contextClause && (o.kind == exitData || o.ctx != nil),
		cl.kind == narrowClause && o.kind != launch,
		cl.kind == stridedClause && o.kind != update,
		uses && o.kind != beginRegion && o.kind != endRegion:
		return o.misplaced(cl.kind)
	case cl.kind == contextClause:
		if o.kind != endRegion { // A region that has begun must end.
			o.usedExtras = true
			o.ctx = cl.extra.(context.Context)
		}
		return nil
	case uses:
		// A zero-length clause finds the mapping without making one.
		lookup := cl.data
		lookup.Size = 0
		if n := o.construct.Add(&lookup); o.kind == beginRegion {
			o.usedExtras = true
			o.results = append(o.results, result{clause: n, use: new(cl)})
		}
		return nil
	}
	return o.decodeData(&cl)
}

// decodeData decodes a map clause that is more than a plain range: a string, a member of a struct,
// an attachment, strided data, or data that is on the device already.
func (o *op) decodeData(cl *wideClause) error {
	data := cl.data
	t := MapType(data.Type)
	// A string is copied in whenever it is newly mapped, whatever its map type, and at no other
	// time.
	if cl.kind == stringClause {
		switch o.kind {
		case update:
			t |= To
		// Text lets the copy lie outside the table, where only a kernel can find it again.
		case launch:
			data.Type |= maptable.To | maptable.Text
			t |= To
		case enterData, beginRegion:
			data.Type |= maptable.To
		}
	}
	isRange := cl.kind == mapClause || cl.kind == stringClause || cl.kind == narrowClause
	if !o.kind.allows(t) || !isRange && t&(Private|DeviceAddr) != 0 {
		return o.fail(&data, invalid("the map type %q cannot stand in %v", t, o.kind))
	}
	switch {
	case t == DeviceAddr:
		o.kernel.onDevice = append(o.kernel.onDevice, data)
		return nil
	case cl.kind == stridedClause:
		o.usedExtras = true
		o.strided = append(o.strided, stridedData{data, cl.extra.([]mapping.Dimension)})
		return nil
	case cl.kind == memberClause && o.kind != update:
		o.span(cl.extra.(*maptable.Clause), &data)
	case (cl.kind == attachSlice || cl.kind == attachPointer) && (o.kind == enterData || o.kind == beginRegion || o.kind == launch):
		o.construct.Attach(maptable.Attachment{Pointer: cl.extra.(unsafe.Pointer), Size: raw.Word, Pointee: data.Begin,
			Slice: cl.kind == attachSlice, Len: cl.n, Always: t&Always != 0, NilIfAbsent: data.Begin == nil})
	}
	o.construct.Add(&data)
	return nil
}

// span records a member of the struct whole. All members of one struct share one entry, whose range
// in o.members is widened to include this member.
func (o *op) span(whole, member *maptable.Clause) {
	for i := range o.members {
		if s := &o.members[i]; s.Base == whole.Base && s.Layout == whole.Layout {
			end := max(uintptr(s.Begin)+s.Size, uintptr(member.Begin)+member.Size)
			if uintptr(member.Begin) < uintptr(s.Begin) {
				s.Begin = member.Begin
			}
			s.Size = end - uintptr(s.Begin)
			s.Type |= member.Type & maptable.Close
			return
		}
	}
	o.usedExtras = true
	o.members = append(o.members, maptable.Clause{Begin: member.Begin, Size: member.Size, Base: whole.Base,
		Layout: whole.Layout, Name: member.Name, Type: maptable.Members | member.Type&(maptable.Hold|maptable.Close)})
}
