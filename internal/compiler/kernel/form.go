package kernel

import (
	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/compiler/emit"
	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
	"github.com/omptarget-go/omptarget/internal/compiler/ir"
	"github.com/omptarget-go/omptarget/internal/compiler/lanes"
)

// roots are the functions that a kernel's forms start from.
type roots struct {
	main, jobs *ir.Func
	paramsSize int64
}

// gpu compiles the form for GPUs.
func (r roots) gpu(form *abi.Form) (emit.Kernel, []*Refusal) {
	u := newCompilation(settings{onGPU: true}, form, r.main)
	if u.has(intrinsic.StartsRegion) {
		*form = abi.Form{Forks: true}
		u = newCompilation(settings{onGPU: true, forks: true}, form, r.main)
	}
	if refusals := u.refusals(); refusals != nil {
		return emit.Kernel{}, refusals
	}
	for v := range u.values {
		if !v.IsIntrinsic(intrinsic.StartsRegion) || v.Site.CallOf(intrinsic.Worker) != nil {
		} else if n := v.Args[0]; n.Op != ir.Const {
			form.Threads = -1
		} else if form.Threads >= 0 {
			form.Threads = max(form.Threads, int(n.Int))
		}
	}
	u.sizeArena()
	size := u.finish(r.paramsSize)
	form.TeamMemory = u.has(intrinsic.TeamMemory)
	return emit.Kernel{Form: form, Main: u.funcs[0], ArgumentsSize: size}, nil
}

// native compiles the form for CPUs, across the lanes of vectors if that is allowed and pays.
func (r roots) native(form *abi.Form) (emit.Kernel, []*Refusal) {
	u := newCompilation(settings{}, form, r.main, r.jobs)
	if refusals := u.refusals(); refusals != nil {
		return emit.Kernel{}, refusals
	}
	k := emit.Kernel{Form: form}
	if u.isVectorisable() {
		// Units share the form, and find the same variables in it.
		wide := newCompilation(settings{vectorised: true}, form, r.main)
		if wide.isVectorisable() && wide.refusals() == nil {
			wide.finish(r.paramsSize)
			k.Lanes = lanes.Analyse(wide.funcs[0])
		}
		if k.Lanes != nil && wide.has(intrinsic.FallBack) {
			spare := newCompilation(settings{isFallback: true}, form, r.main)
			spare.finish(r.paramsSize)
			k.Main = spare.funcs[0]
		}
	}
	u.finish(r.paramsSize)
	if k.Lanes == nil {
		k.Main = u.funcs[0]
	}
	if u.has(intrinsic.CallHost) {
		k.Jobs = u.funcs[1]
	}
	return k, nil
}

// isVectorisable reports whether the kernel is a loop whose threads have no dealings
// with each other, and cannot tell how many they are.
func (u *compilation) isVectorisable() bool {
	isLoop := false
	for _, f := range u.funcs {
		for v := range f.Values {
			isLoop = isLoop || v.IsIntrinsic(intrinsic.MayVectorise)
			if v.Op == ir.Atomic || v.IsIntrinsic(intrinsic.UsesThreadID) || v.IsIntrinsic(intrinsic.CallHost) && !f.Runtime {
				return false
			}
		}
	}
	return isLoop
}

// finish leaves nothing but what the emitter knows, and returns the size of the arguments.
func (u *compilation) finish(paramsSize int64) int64 {
	size := u.placeArguments(paramsSize)
	for v := range u.values {
		switch v.Aux {
		case intrinsic.UsesThreadID, intrinsic.MayVectorise, intrinsic.StartsRegion:
			v.Remove()
		}
	}
	u.simplify()
	for i := 0; i < len(u.funcs) && !u.onGPU; i++ {
		u.funcs[i].HoistChecks(u.vectorised && i < u.roots)
	}
	return size
}
