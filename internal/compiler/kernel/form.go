package kernel

import (
	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/compiler/emit"
	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

// roots are the entry points of a kernel. main runs its body. jobs, in native code only, runs its parallel
// regions and combines its reductions when the host asks.
type roots struct {
	main, jobs *ir.Func
	withRole   func(intrinsic.Role) *ir.Func // finds a function of the kernel runtime
	preferGo   bool                          // see [Options.PreferGo]
	canLoad    func(path string) bool        // see [Compile]
	paramsSize int64
	host       *hostValues
	debugger   *debugger
	isHostLoop bool
	// skipsDeferred is set by a compilation in which a panic would skip a deferred call.
	skipsDeferred bool
}

// gpu compiles the form for GPUs. If the kernel turns out to start a parallel region, it is compiled again with
// the worker loop that such regions need.
func (r *roots) gpu(form *abi.Form) (emit.Kernel, []*Refusal) {
	c := r.newCompilation(settings{onGPU: true}, form, r.main)
	if c.has(intrinsic.StartsRegion) {
		*form = abi.Form{Forks: true}
		c = r.newCompilation(settings{onGPU: true, forks: true}, form, r.main)
	}
	if refusals := c.refusals(); refusals != nil {
		return emit.Kernel{}, refusals
	}
	r.host.describe(form)
	r.skipsDeferred = c.has(intrinsic.Defers)
	// Find the most threads that a parallel region asks for: see [abi.Form.Forks].
	for v := range c.values {
		if !v.IsIntrinsic(intrinsic.StartsRegion) || v.Site.CallOf(intrinsic.Worker) != nil {
			continue
		}
		if n := v.Args[0]; n.Op != ir.Const {
			form.Threads = -1
		} else if form.Threads >= 0 {
			form.Threads = max(form.Threads, int(n.Int))
		}
	}
	c.sizeScratch()
	c.placeScratch(r.withRole)
	c.sizeArena()
	c.after(PassArena, c.funcs...)
	size := c.finish(r.paramsSize)
	form.TeamMemory = c.has(intrinsic.TeamMemory)
	return emit.Kernel{Form: form, Main: c.funcs[0], ArgumentsSize: size}, nil
}

// native compiles the form for CPUs. It is vectorised, with one thread in each SIMD lane, if that is allowed
// and profitable. Vectorised code may come with a scalar fallback for the cases that it does not handle.
func (r *roots) native(form *abi.Form) (emit.Kernel, []*Refusal) {
	c := r.newCompilation(settings{}, form, r.main, r.jobs)
	if refusals := c.refusals(); refusals != nil {
		return emit.Kernel{}, refusals
	}
	if r.isHostLoop {
		if difference := c.differenceFromGo(); difference != nil {
			return emit.Kernel{}, []*Refusal{difference}
		}
		form.NeedsBaseline = c.needsBaseline()
	}
	r.host.describe(form)
	r.skipsDeferred = c.has(intrinsic.Defers)
	k := emit.Kernel{Form: form}
	form.PrefersGo = r.preferGo && c.mayExceedGo()
	if v := c.printing(); v == nil {
		form.MayGiveUp = c.mayExceedGo() || r.preferGo && c.lifetimes.Recurses()
	} else if form.PrefersGo {
		return emit.Kernel{}, []*Refusal{refusal(v.Site, "prints, so it could not start again as Go code if its garbage piled up")}
	}
	if form.MayGiveUp && !c.lifetimes.Accumulates {
		c.markRecursiveCandidates()
	}
	c.placeScratch(r.withRole)
	if c.isVectorisable() && c.funcs[0].Weight() <= 2*maxVectorisedWeight {
		// These compilations share the form, so a variable has the same argument in all of them.
		vector := r.newCompilation(settings{vectorised: true}, form, r.main)
		if vector.isVectorisable() && vector.funcs[0].Weight() <= maxVectorisedWeight && vector.refusals() == nil {
			vector.finish(r.paramsSize)
			k.Lanes = vector.planLanes()
		}
		if k.Lanes != nil && vector.has(intrinsic.FallBack) {
			fallback := r.newCompilation(settings{isFallback: true}, form, r.main)
			fallback.placeScratch(r.withRole)
			fallback.finish(r.paramsSize)
			k.Main = fallback.funcs[0]
		}
	}
	c.finish(r.paramsSize)
	if k.Lanes == nil {
		k.Main = c.funcs[0]
	}
	if c.has(intrinsic.CallHost) {
		k.Jobs = c.funcs[1]
	}
	return k, nil
}

// isVectorisable reports whether the kernel is a loop whose threads neither synchronise with each other nor can
// observe how many they are. Lanes have no panics of their own, so it must not catch one either.
func (c *compilation) isVectorisable() bool {
	if c.lifetimes.Scratch != nil { // Lanes have no arenas of their own.
		return false
	}
	isLoop := false
	for _, f := range c.funcs {
		for v := range f.Values {
			isLoop = isLoop || v.IsIntrinsic(intrinsic.MayVectorise)
			synchronises := v.Op == ir.Atomic && v.Aux != ir.AtomicRelaxedLoad && v.Aux != ir.AtomicRelaxedStore
			if synchronises || v.Op == ir.Raise || v.Op == ir.Failed || v.IsIntrinsic(intrinsic.UsesThreadID) || v.IsIntrinsic(intrinsic.CallHost) && !f.Runtime {
				return false
			}
		}
	}
	return isLoop
}

// finish places the arguments, removes the intrinsics that only inform the compiler, and for native code hoists
// bounds checks. It returns the size of the arguments.
func (c *compilation) finish(paramsSize int64) int64 {
	size := c.placeArguments(paramsSize)
	for v := range c.values {
		switch v.Aux {
		case intrinsic.UsesThreadID, intrinsic.MayVectorise, intrinsic.StartsRegion, intrinsic.Defers:
			v.Remove()
		}
	}
	c.after(PassArguments, c.funcs...)
	c.simplify()
	c.limitClangsInlining()
	c.outline()
	for i := 0; i < len(c.funcs) && !c.onGPU; i++ {
		c.funcs[i].HoistChecks(c.vectorised && i < c.numRoots)
	}
	c.after(PassFinal, c.funcs...)
	return size
}
