package target

import (
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/runtime/maptable"
)

// checkClosures is for a launch that falls back to calling the host's closures in place, while the kernel writes the
// copies that its clauses make. It fails if a closure may use the original of such a copy. cause is that of the fallback.
func (k *kernelRun) checkClosures(cause error) error {
	reach := &k.variables.reach
	defer reach.Reset()
	for cl := range k.implicit.HostOnly() {
		for offset := uintptr(0); offset < cl.Size && !cl.Layout.PointerFree(); offset += cl.Layout.Size {
			reach.Add(unsafe.Add(cl.Begin, offset), cl.Layout.Type, false, isHostMemory)
		}
	}
	for n := range k.construct.Len() {
		cl := k.construct.Clause(n)
		if cl.Type&maptable.Private != 0 {
			continue
		}
		shared := reach.MetUnknownClosure
		for part := range k.reachedParts(cl) {
			for _, o := range reach.Objects {
				shared = shared || o.Begin() < uintptr(part.Data)+part.Size && uintptr(part.Data) < o.End()
			}
		}
		if shared {
			return k.fail(cl, invalid("the kernel has a copy of this data, but calls a func that may use the host's (%v); remove the clause", cause))
		}
	}
	return nil
}
