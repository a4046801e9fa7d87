package target

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"slices"
	"sort"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/compiled"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
	"github.com/omptarget-go/omptarget/internal/runtime/maptable"
	"github.com/omptarget-go/omptarget/internal/runtime/pluginlayer"
	"github.com/omptarget-go/omptarget/rtl"
)

// This file gives a directive's kernel the package variables that it uses by name.
//
// A GPU gets a copy of each. On the CPU the kernel uses the host's variable, which costs nothing.
// That would be wrong if some of the variable's memory also had a copy that the kernel uses, as
// after w := weights. So a launch looks for such copies. If one matters, the launch maps the
// variable too, or fails if its Go code could not find the result.

// Locate returns the address at which a directive's kernel finds the package variable v. That is v
// itself, unless the launch has mapped the variable. It is for generated code.
func Locate[T any](t *Thread, v *T) *T {
	for _, l := range t.checked().run.variables.located {
		if l.host == unsafe.Pointer(v) {
			return (*T)(l.device)
		}
	}
	return v
}

// variableRun is the part of a launch on the CPU that deals with package variables.
type variableRun struct {
	located []locatedVariable // the variables that the launch maps
	// watched is the memory that the kernel uses in place although it has a copy. The two must
	// agree before and after the kernel.
	watched []variableObject

	objects []variableObject // the memory of the variables that are being checked, by address
	reach   layout.Reach
	walker  layout.Walker
	work    []layout.Part
	visited map[layout.Object]bool
}

type locatedVariable struct {
	host, device unsafe.Pointer
	size         uintptr
	name         string
}

// A variableObject is a piece of the memory of a package variable.
type variableObject struct {
	layout.Object
	variable *compiled.VariableUse
	maxEnd   uintptr // the highest end of this object and those before it
}

func (r *variableRun) reset() {
	clear(r.watched)
	clear(r.objects)
	r.located, r.watched, r.objects = r.located[:0], r.watched[:0], r.objects[:0]
}

// addVariablesOnGPU adds a root for each package variable that the GPU form needs.
func (k *kernelRun) addVariablesOnGPU() {
	for i := range k.gpu.Variables {
		v := &k.gpu.Variables[i]
		if v.Kind == abi.Provided && v.Pointer.Type().Elem().Size() != 0 {
			k.implicit.AddVariable(k.variableSource(v, k.directive.MayWrite(v)), v.Pointer.UnsafePointer())
		}
	}
}

// placeVariablesOnCPU makes sure that the memory of each aliased package variable has one location
// in the launch. The launch's other data must have been planned.
func (k *kernelRun) placeVariablesOnCPU() error {
	k.inPlace = true
	if k.device.runtime.unified.Load() {
		return nil
	}
	if k.findConflict(true) != nil {
		// The variables may be aliases of each other, so all of them move.
		k.variables.watched = k.variables.watched[:0]
		for i := range k.directive.Variables {
			use := &k.directive.Variables[i]
			if v, ok := k.directive.Resolve(use); ok && k.canMap(use) {
				data, size, _ := hostMemory(&v)
				k.implicit.AddVariable(k.variableSource(&v, use.Written), data)
				k.variables.located = append(k.variables.located, locatedVariable{host: data, size: size, name: v.Name})
			}
		}
		if err := k.implicit.Plan(); err != nil {
			return err
		}
	}
	watched := len(k.variables.watched)
	o := k.findConflict(false)
	if o != nil && !k.implicit.Communicates { // A callee uses the host's memory, so all should.
		k.implicit.Communicates = true
		k.variables.watched = k.variables.watched[:watched]
		if err := k.implicit.Plan(); err != nil {
			return err
		}
		o = k.findConflict(false)
	}
	if o != nil {
		return k.failForCopy(o)
	}
	return nil
}

// variablesHaveCopies reports whether any memory of the aliased variables is present on d. If none
// is, a launch whose own data is all present can use the variables in place without more checks.
func (k *kernelRun) variablesHaveCopies(d *Device) (found bool) {
	reach := &k.variables.reach
	for i := range k.directive.Variables {
		k.reachVariable(&k.directive.Variables[i])
	}
	for _, o := range reach.Objects {
		d.table.Overlapping(o.Begin(), o.End(), func(_, _ uintptr, _ rtl.Ptr) { found = true })
	}
	reach.Reset()
	return found
}

// reachVariable adds the memory of a variable to k.variables.reach, if the variable is aliased.
func (k *kernelRun) reachVariable(use *compiled.VariableUse) {
	if v, ok := k.directive.Resolve(use); ok {
		k.variables.reach.Add(v.Pointer.UnsafePointer(), v.Pointer.Type().Elem(), !use.Locked, isHostMemory)
	}
}

// canMap reports whether the launch's form of the kernel can use a device's copy of a variable.
// Replaces says that the kernel needs a part of it which a copy would lack.
func (k *kernelRun) canMap(use *compiled.VariableUse) bool {
	return (k.native != nil || !use.Unlocated) && use.Access&compiled.Replaces == 0
}

// findConflict looks at the aliased variables that the launch can map, or at those that it cannot.
// It returns a piece of their memory that the kernel cannot use in place, or nil.
func (k *kernelRun) findConflict(mappable bool) *variableObject {
	r := &k.variables
	if k.construct.Len() == 0 && !k.implicit.HasMoved() && k.device.table.IsEmpty() {
		return nil
	}
	k.listObjects(mappable)
	for i := range r.objects {
		o := &r.objects[i]
		present := uintptr(0)
		k.device.table.Overlapping(o.Begin(), o.End(), func(begin, end uintptr, _ rtl.Ptr) { present += end - begin })
		switch {
		case present == 0:
		case mappable && (present == o.Size || o.variable.Written), k.differsFromCopy(o):
			return o
		default:
			r.watched = append(r.watched, *o)
		}
	}
	for n := 0; n < k.construct.Len() && len(r.objects) > 0; n++ {
		if o := k.conflictWith(k.construct.Clause(n), mappable); o != nil {
			return o
		}
	}
	for moved := range k.implicit.Moved() {
		for o := range r.overlapping(moved.Begin, moved.End) {
			if moved.Matters || o.variable.Written || o.variable.Access&compiled.Compares != 0 {
				return o
			}
		}
	}
	return nil
}

// overlapping yields the objects that overlap [begin, end).
func (r *variableRun) overlapping(begin, end uintptr) iter.Seq[*variableObject] {
	return func(yield func(*variableObject) bool) {
		first := sort.Search(len(r.objects), func(i int) bool { return r.objects[i].maxEnd > begin })
		for i := first; i < len(r.objects) && r.objects[i].Begin() < end; i++ {
			if o := &r.objects[i]; o.End() > begin && !yield(o) {
				return
			}
		}
	}
}

// listObjects fills in k.variables.objects.
func (k *kernelRun) listObjects(mappable bool) {
	r := &k.variables
	clear(r.objects)
	r.objects = r.objects[:0]
	for i := range k.directive.Variables {
		use := &k.directive.Variables[i]
		if k.canMap(use) != mappable {
			continue
		}
		k.reachVariable(use)
		for _, o := range r.reach.Objects {
			r.objects = append(r.objects, variableObject{Object: o, variable: use})
		}
		r.reach.Reset()
	}
	slices.SortFunc(r.objects, func(a, b variableObject) int { return cmp.Compare(a.Begin(), b.Begin()) })
	end := uintptr(0)
	for i := range r.objects {
		end = max(end, r.objects[i].End())
		r.objects[i].maxEnd = end
	}
}

func isHostMemory(o layout.Object) bool { return pluginlayer.CheckHost(o.Begin(), o.Size) == nil }

// conflictWith is findConflict for the copies that one clause is about to make.
func (k *kernelRun) conflictWith(cl *maptable.Clause, mappable bool) *variableObject {
	if cl.Type&maptable.Private != 0 {
		return nil
	}
	r := &k.variables
	for part := range k.reachedParts(cl) {
		for o := range r.overlapping(uintptr(part.Data), uintptr(part.Data)+part.Size) {
			switch {
			case cl.Type&maptable.Implicit != 0:
				if o.variable.Written || cl.Type&maptable.From != 0 && part.Moves&layout.Out != 0 {
					return o
				}
			case mappable: // A clause that the user wrote does not say what the kernel writes.
				return o
			case o.variable.Access&compiled.Compares != 0 && k.directive.Dynamic != nil && k.directive.Dynamic.Compares:
				return o
			default:
				r.watched = append(r.watched, *o)
			}
		}
	}
	return nil
}

// reachedParts yields the data of a clause, and then all that a deep copy would reach from it, but
// for strings. Like a deep copy it does not look into data that is present. The first part has the
// kind layout.Plain.
func (k *kernelRun) reachedParts(cl *maptable.Clause) iter.Seq[layout.Part] {
	return func(yield func(layout.Part) bool) {
		r := &k.variables
		defer func() {
			clear(r.work)
			clear(r.visited)
		}()
		r.work = append(r.work[:0], layout.Part{Data: cl.Begin, Size: cl.Size, Layout: cl.Layout, Moves: layout.In | layout.Out})
		for i := 0; i < len(r.work); i++ {
			part := r.work[i]
			if part.Size != 0 && !yield(part) {
				return
			}
			o := layout.Object{Data: part.Data, Size: part.Size, Layout: part.Layout}
			if !o.Layout.HasRefs() || r.visited[o] || !isHostMemory(o) || k.isPresent(o) {
				continue
			} else if r.visited == nil {
				r.visited = map[layout.Object]bool{}
			}
			r.visited[o] = true
			k.addReferences(part)
		}
	}
}

// addReferences adds what a part refers to to the work of reachedParts.
func (k *kernelRun) addReferences(part layout.Part) {
	r := &k.variables
	// A mapper's error is left to the construct, which meets it again.
	_ = r.walker.Refs(part.Layout, part.Data, part.Size, func(p *layout.Part) {
		if p.Kind != layout.String {
			r.work = append(r.work, layout.Part{Data: p.Data, Size: p.Size, Layout: p.Layout, Moves: p.Moves & part.Moves, Kind: p.Kind})
		}
	})
}

func (k *kernelRun) isPresent(o layout.Object) (present bool) {
	k.device.table.Overlapping(o.Begin(), o.End(), func(begin, end uintptr, _ rtl.Ptr) { present = end-begin == o.Size })
	return present
}

// differsFromCopy reports whether the CPU device has a copy of any plain bytes of o that differs from the host's.
func (k *kernelRun) differsFromCopy(o *variableObject) (differs bool) {
	// A mapper's error leaves some bytes unchecked, but then those cannot be mapped either.
	_ = k.variables.walker.Runs(o.Layout, o.Data, o.Size, layout.In, func(p unsafe.Pointer, size uintptr) {
		k.device.table.Overlapping(uintptr(p), uintptr(p)+size, func(begin, end uintptr, device rtl.Ptr) {
			host := raw.View(unsafe.Add(p, begin-uintptr(p)), end-begin)
			differs = differs || !bytes.Equal(host, raw.View(raw.Pointer(device), end-begin))
		})
	})
	return differs
}

// checkWatchedVariables returns an error if the kernel has changed a watched variable or its copy.
func (k *kernelRun) checkWatchedVariables() error {
	for i := range k.variables.watched {
		if o := &k.variables.watched[i]; k.differsFromCopy(o) {
			return k.failForCopy(o)
		}
	}
	return nil
}

func (k *kernelRun) failForCopy(o *variableObject) error {
	return k.fail(&maptable.Clause{Begin: o.Data, Size: o.Size, Layout: o.Layout, Name: o.variable.Name},
		invalid("a callee uses this package variable on the host, but its memory also has a copy on the device, and the kernel could tell the two apart; "+
			"pass it to the callee as an argument"))
}

// locateVariables finds the device's copies of the variables that the launch has mapped.
func (k *kernelRun) locateVariables() error {
	for i := range k.variables.located {
		l := &k.variables.located[i]
		l.device = raw.Pointer(k.locate(l.host, l.size))
		if l.device == nil {
			return k.fail(&maptable.Clause{Begin: l.host, Size: l.size, Name: l.name}, fmt.Errorf("%w, and the kernel needs all of it", ErrPartlyMapped))
		}
	}
	return nil
}

// isLocated reports whether the launch maps the package variable at host.
func (r *variableRun) isLocated(host unsafe.Pointer) bool {
	return slices.ContainsFunc(r.located, func(l locatedVariable) bool { return l.host == host })
}
