package target

import (
	"context"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/runtime/compiled"
	"github.com/omptarget-go/omptarget/internal/runtime/implicit"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
	"github.com/omptarget-go/omptarget/internal/runtime/maptable"
	"github.com/omptarget-go/omptarget/internal/runtime/observe"
)

// This file connects a launch to package implicit, which provides the data of a directive's kernel
// that no clause names.

// inPlacePolicy says when d uses the host's memory in place.
func (d *Device) inPlacePolicy() implicit.Policy {
	switch {
	case d.runtime.unified.Load():
		return implicit.Always
	case !d.isInProcess() || !d.info.UnifiedMemory || !d.runtime.settings.GenericInPlace:
		return implicit.Never
	case observe.OnCPU(): // The checker looks for what would go wrong on a GPU.
		return implicit.IfNeeded
	}
	return implicit.IfRight
}

// isInProcess reports whether the host can read d's memory, and d's operations end with their calls.
func (d *Device) isInProcess() bool { return d.info.RunsGo && !d.plugin.IsAsynchronous() }

// addRoots adds the parameters without a clause to k.implicit, unless that is done.
func (k *kernelRun) addRoots() {
	if k.implicit.Len() != 0 {
		return
	}
	for i := range k.signature.references {
		if r := &k.signature.references[i]; r.source != nil {
			k.implicit.Add(r.source, unsafe.Add(k.params, r.offset))
		}
	}
}

// placeImplicit decides where the kernel finds the parameters without a clause and the package
// variables, and adds those that go through the table to the construct. It follows bind.
func (k *kernelRun) placeImplicit() (err error) {
	d, s := k.device, &k.implicit
	k.addRoots()
	var fallbackCause string
	k.fellBack = false
	if k.signature.checksTypes {
		fallbackCause, err = k.chooseForTypes()
		if err != nil {
			return err
		}
	}
	if k.gpu != nil {
		k.addVariablesOnGPU()
	}
	checksVariables := k.gpu == nil && k.directive.HasAliases()
	if s.Len() == 0 && !checksVariables {
		return nil
	}
	s.Launch = implicit.Launch{Policy: d.inPlacePolicy(), Table: d.table, Construct: &k.construct, Stream: &k.stream,
		InProcess: d.isInProcess(), Device: d.num, Log: d.runtime.log, Watcher: k.watched,
		Footprint: k.signature.footprint, Params: k.params, Iterations: k.size.iterations, MayStop: k.ctx != nil || k.mayGiveUp(),
		MayKeepWrites: k.signature.mayKeepWrites && k.ctx == nil && !k.mayGiveUp(), FallbackCause: fallbackCause}
	if k.watched != nil {
		s.Stream = k.watched
	}
	if k.gpu == nil && k.native == nil { // In compiled code, what blocks has proved unreachable.
		s.Blocks = k.directive.Blocks
	}
	s.Communicates = k.directive.Signals || s.Blocks != ""
	s.Hidden = k.fellBack && k.directive.Dynamic != nil && len(k.directive.Dynamic.Holders) != 0
	if (s.Communicates || s.Hidden) && d.isInProcess() { // Its package variables are the host's own, so its other data must be too.
		s.Policy = max(s.Policy, implicit.IfRight)
	}
	k.reserveClauses()
	// Memory beyond a pointee is right in place. Otherwise only the table can tell what lies around it.
	overruns := k.directive.Overruns != nil && s.Policy != implicit.Always
	if overruns && s.Policy != implicit.Never && k.construct.Len() == 0 && d.table.IsEmpty() {
		s.Policy, overruns = implicit.Always, false
	} else if overruns {
		s.UseTable()
	}
	if err := s.Plan(); err != nil {
		return err
	}
	if s.MustRunAsGo() {
		k.native = nil
	}
	if checksVariables {
		if err := k.placeVariablesOnCPU(); err != nil {
			return err
		}
	}
	s.AddClauses(func(slot unsafe.Pointer, clause int) {
		for i := range k.signature.references {
			if r := &k.signature.references[i]; unsafe.Add(k.params, r.offset) == slot {
				k.bindings = append(k.bindings, binding{r, clause})
			}
		}
	})
	k.inPlace = k.inPlace || !s.IsAllInTable()
	if overruns {
		return k.checkOverruns()
	}
	return nil
}

// reserveClauses tells k.implicit what the written clauses map.
func (k *kernelRun) reserveClauses() {
	c, s := &k.construct, &k.implicit
	for n := range c.Len() {
		switch cl := c.Clause(n); {
		case cl.Type&maptable.Private != 0 && !cl.Layout.HasRefs(), cl.Size == 0:
		case !cl.Layout.HasRefs():
			s.Reserve(uintptr(cl.Begin), cl.Size, cl.Layout)
		case k.signature.onlyReduces && s.Len() == k.signature.numImplicit:
			s.UseTable() // That is cheaper for a few numbers than a second walk through the clause.
		default:
			for part := range k.reachedParts(cl) {
				if cl.Type&maptable.Private == 0 || part.Kind != layout.Plain {
					s.Reserve(uintptr(part.Data), part.Size, part.Layout)
				}
			}
		}
	}
	for _, b := range k.bindings {
		if _, data, size := b.reference.extent(k.params); !encloses(c.Clause(b.clause), uintptr(data), size) || c.Clause(b.clause).Type&maptable.Implicit != 0 {
			s.HasSections = true
		}
	}
}

// finishImplicit copies back what a kernel that has succeeded has changed in the launch's own
// copies. If enqueued is set, the downloads have been made already.
func (k *kernelRun) finishImplicit(enqueued bool) error {
	s := &k.implicit
	if !s.HasOutput() {
		return nil
	}
	if !enqueued {
		if err := join(s.Download(), s.Stream.Wait(context.Background())); err != nil {
			return k.fail(nil, err)
		}
	}
	return s.CopyBack()
}

// variableSource returns the description of a package variable as a root.
func (k *kernelRun) variableSource(v *compiled.Variable, written bool) *implicit.Source {
	key := variableKey{v.Name, written}
	if source, ok := k.signature.variables.Load(key); ok {
		return source.(*implicit.Source)
	}
	d := compiled.Data{Param: implicit.NoParam, Name: v.Name, Reads: ".", Access: k.directive.UseOf(v.Name).Access}
	if written {
		d.Writes = "."
	}
	if d.Access&compiled.Replaces != 0 {
		d.Cause = "it looks at a map, channel or error in this package variable"
	}
	source, _ := implicit.NewSource(d, layout.Pointer, v.Pointer.Type().Elem(), k.directive.Dynamic) // Only a path with a field can be wrong.
	k.signature.variables.Store(key, source)
	return source
}

type variableKey struct {
	name    string
	written bool
}
