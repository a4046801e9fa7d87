package implicit

import (
	"bytes"
	"reflect"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/runtime/compiled"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
)

// A kernel may overwrite a reference or a host-only value in a copy, and that store cannot go back.
// This file finds the launches in which it would have had an effect.

// keepCopiesOutOfHost copies each root in which the kernel might store a reference to another copy.
// In the host's memory, such a reference would dangle after the launch.
func (s *Set) keepCopiesOutOfHost() {
	for moved := true; moved; {
		copied := s.reserved.kinds
		for i := range s.roots {
			if r := &s.roots[i]; r.place != onHost && !r.has(compiled.Reduced) {
				copied |= r.shape.kinds | r.referable()
			}
		}
		moved = false
		for i := range s.roots {
			if r := &s.roots[i]; r.has(compiled.Replaces) && r.place != inTable && !r.copiesWrite && r.referable().MayOverlap(copied) {
				r.place, r.copiesWrite, moved = relocated, true, true
			}
		}
		if moved {
			s.settle(0)
		}
	}
}

// holdsHostValue reports whether a writable object of root i has a host-only value that is not nil.
// The value is nil in the copy, so a store of nil would go unnoticed there. For a package variable,
// Replaces means that the kernel compares such a value with nil, so all its objects count.
func (s *Set) holdsHostValue(i int) (found bool) {
	all := s.roots[i].Param == NoParam
	for j := 0; j < len(s.objects) && !found; j++ {
		o := &s.objects[j]
		if int(o.root) != i || o.isPresent || !all && !o.isWritable || o.shape.isPlain {
			continue
		}
		o.shape.each(0, o.size, !all, func(p *part, offset, _ uintptr, writable bool) {
			if p.kind == layout.HostOnly && (all || writable) && isNilable(o.shape.layout.Type, offset%o.shape.size) {
				found = found || loadReference(unsafe.Add(o.data, offset), layout.Pointer).Data != nil
			}
		})
	}
	return found
}

// isNilable reports whether the host-only value at an offset in a t is a map, channel, func,
// interface or pointer, and not a lock or a field that the user has excluded.
func isNilable(t reflect.Type, offset uintptr) bool {
	switch {
	case layout.KindOf(t) == layout.HostOnly:
		return t.Kind() != reflect.Struct
	case t.Kind() == reflect.Array:
		return isNilable(t.Elem(), offset%t.Elem().Size())
	case t.Kind() == reflect.Struct:
		for f := range t.Fields() {
			if offset-f.Offset < f.Type.Size() {
				return !layout.Excluded(f) && isNilable(f.Type, offset-f.Offset)
			}
		}
	}
	return false
}

// mayBeReplaced reports whether the kernel may have changed a reference in o.
func (s *Set) mayBeReplaced(o *object) bool {
	return o.isWritable && !o.shape.isPlain && s.roots[o.root].has(compiled.Replaces)
}

// checkReferences returns an error if the kernel has changed a reference or a host-only value in
// the copy of a block. sent and result are the copy before and after the kernel.
func (s *Set) checkReferences(b *block, sent, result []byte) (err error) {
	s.eachPiece(b, func(o *object, from uintptr) {
		if !s.mayBeReplaced(o) {
			return
		}
		o.shape.each(o.begin()-s.spanOf(b).begin+from, o.size-from, true, func(p *part, offset, size uintptr, _ bool) {
			if p.kind != layout.Plain && err == nil && !bytes.Equal(sent[offset:][:size], result[offset:][:size]) {
				err = s.refuse(&s.roots[o.root], s.roots[o.root].Cause, "it has changed a reference in the device's copy, which cannot be copied back")
			}
		})
	})
	return err
}
