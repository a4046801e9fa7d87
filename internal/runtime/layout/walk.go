package layout

import (
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/raw"
)

// Moves is a set of directions in which data is copied.
type Moves uint8

const (
	In  Moves = 1 << iota // to the device
	Out                   // back to the host
)

// A Part is memory that an element contains or refers to.
type Part struct {
	Data   unsafe.Pointer
	Size   uintptr
	Layout *Layout
	Moves  Moves // the directions that mappers allow

	// The rest is set only for memory that the element refers to.
	Kind Kind           // of the reference
	Slot unsafe.Pointer // where the reference lies; nil for contained memory
	Cut  bool           // the part is a section that does not start where the reference points
	Len  int            // of the slice or string
	// Dynamic is the dynamic type of an interface. Its Data may be nil.
	Dynamic *Dynamic
}

// A Mapper appends the parts of the element at elem that are to be mapped.
type Mapper func(elem unsafe.Pointer, parts []Part) ([]Part, error)

// A Walker visits the plain bytes and the references of values, guided by their layouts. The zero
// Walker is ready for use, and reusing one saves allocations. The pointers given to it must be to
// whole elements of the given layout, which makes its pointer arithmetic safe.
type Walker struct {
	parts []Part // a stack of the lists of the mappers being applied
	found Part   // the part that is being yielded
}

// Runs calls yield for each run of plain bytes that is copied in direction dir.
func (w *Walker) Runs(l *Layout, p unsafe.Pointer, size uintptr, dir Moves, yield func(unsafe.Pointer, uintptr)) error {
	if l.IsPlain() {
		yield(p, size)
		return nil
	}
	for offset := uintptr(0); offset < size && l.hasPlain; offset += l.Size {
		elem := unsafe.Add(p, offset)
		for i := range l.fields {
			switch f := &l.fields[i]; {
			case f.skip&dir != 0:
			case f.kind == Plain:
				yield(unsafe.Add(elem, f.offset), f.size)
			case f.kind == Aggregate && f.elem.hasPlain:
				if err := w.Runs(f.elem, unsafe.Add(elem, f.offset), f.size, dir, yield); err != nil {
					return err
				}
			}
		}
		if l.mapper == nil {
			continue
		}
		err := w.eachPart(l, elem, func(part Part, _ []Part) error {
			if part.Slot != nil || part.Moves&dir == 0 {
				return nil
			}
			return w.Runs(part.Layout, part.Data, part.Size, dir, yield)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// CopyRuns copies the runs that Runs would yield from the size bytes at src to the same offsets at
// dst. l must have no mapper. It copies one field of many elements at a time, so that a small field
// costs no function call.
func (l *Layout) CopyRuns(dst, src unsafe.Pointer, size uintptr, dir Moves) {
	if l.IsPlain() {
		copy(raw.View(dst, size), raw.View(src, size))
		return
	}
	const batch = 64 // elements, which stay in the cache from one field to the next
	for first := uintptr(0); first < size && l.hasPlain; first += batch * l.Size {
		end := min(first+batch*l.Size, size)
		for i := range l.fields {
			f := &l.fields[i]
			if f.skip&dir != 0 || f.kind != Plain && (f.kind != Aggregate || !f.elem.hasPlain) {
				continue
			}
			for at := first + f.offset; at < end; at += l.Size {
				switch to, from := unsafe.Add(dst, at), unsafe.Add(src, at); {
				case f.kind == Aggregate:
					f.elem.CopyRuns(to, from, f.size, dir)
				case f.size == 8:
					*(*[8]byte)(to) = *(*[8]byte)(from)
				case f.size == 4:
					*(*[4]byte)(to) = *(*[4]byte)(from)
				default:
					copy(raw.View(to, f.size), raw.View(from, f.size))
				}
			}
		}
	}
}

// Refs calls yield for each reference that is not nil. The part is valid only in that call.
func (w *Walker) Refs(l *Layout, p unsafe.Pointer, size uintptr, yield func(*Part)) error {
	err := w.refs(l, p, size, In|Out, nil, yield)
	w.found = Part{} // The Walker must not keep the program's memory alive.
	return err
}

// refs implements Refs. It skips the references that the enclosing mapper attaches explicitly,
// which are in named.
func (w *Walker) refs(l *Layout, p unsafe.Pointer, size uintptr, moves Moves, named []Part, yield func(*Part)) error {
	for offset := uintptr(0); offset < size && l.HasRefs(); offset += l.Size {
		elem := unsafe.Add(p, offset)
		for i := range l.fields {
			f := &l.fields[i]
			at := unsafe.Add(elem, f.offset)
			if f.kind == Aggregate && f.skip == 0 && f.size == f.elem.Size && len(f.elem.fields) == 1 {
				// A struct's reference is an aggregate of one field. This saves a call for it.
				f = &f.elem.fields[0]
				at = unsafe.Add(at, f.offset)
			}
			switch {
			case f.kind == Plain || f.kind == HostOnly:
			case f.kind == Aggregate:
				if err := w.refs(f.elem, at, f.size, moves&^f.skip, named, yield); err != nil {
					return err
				}
			case f.face != nil:
				if d, data := f.face.Load(at); d != nil {
					w.found = Part{Data: data, Layout: d.Elem, Moves: moves, Kind: f.kind, Slot: at, Dynamic: d}
					if data != nil {
						w.found.Size = d.Elem.Size
					}
					yield(&w.found)
					w.found.Dynamic = nil
				}
			case *(*unsafe.Pointer)(at) != nil && !attaches(named, at):
				yield(w.follow(f, at, moves))
			}
		}
		if l.mapper == nil {
			continue
		}
		err := w.eachPart(l, elem, func(part Part, list []Part) error {
			part.Moves &= moves
			if part.Slot == nil {
				return w.refs(part.Layout, part.Data, part.Size, part.Moves, list, yield)
			}
			if start := *(*unsafe.Pointer)(part.Slot); start != nil {
				part.Cut = start != part.Data
				w.found = part
				yield(&w.found)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// attaches reports whether some part in list is for the reference at slot.
func attaches(list []Part, slot unsafe.Pointer) bool {
	for i := range list {
		if list[i].Slot == slot {
			return true
		}
	}
	return false
}

// follow describes what the reference at slot refers to.
func (w *Walker) follow(f *field, slot unsafe.Pointer, moves Moves) *Part {
	p := &w.found
	// As separate statements, these would exceed the inliner's budget.
	p.Data, p.Layout, p.Moves, p.Kind, p.Slot, p.Cut = *(*unsafe.Pointer)(slot), f.elem, moves, f.kind, slot, false
	switch f.kind {
	case Pointer:
		p.Len, p.Size = 0, f.elem.Size
	case String:
		p.Len = len(*(*string)(slot))
		p.Size = uintptr(p.Len)
	case Slice:
		p.Len = (*raw.Header)(slot).Len
		p.Size = uintptr(p.Len) * f.elem.Size
	}
	return p
}

// eachPart calls l's mapper for one element, and then f for each resulting part. list is all those
// parts.
func (w *Walker) eachPart(l *Layout, elem unsafe.Pointer, f func(part Part, list []Part) error) error {
	start := len(w.parts)
	parts, err := l.mapper(elem, w.parts)
	w.parts = parts
	list := parts[start:]
	for i := 0; i < len(list) && err == nil; i++ {
		part := list[i]
		if part.Slot == nil && part.Layout != nil && part.Layout.Type == l.Type {
			part.Layout = l.withoutMapper // The part is the element itself, and its mapper must not apply again.
		}
		err = f(part, list)
	}
	clear(w.parts[start:])
	w.parts = w.parts[:start]
	return err
}
