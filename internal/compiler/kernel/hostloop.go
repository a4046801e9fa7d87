package kernel

import (
	"maps"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/tools/go/ssa"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

// A host loop is a parallel loop outside any target region. It is compiled like a kernel, as native code only. That code
// runs on the host's own memory, with nothing to undo, and in place of Go code that the user has no reason to doubt. So a
// host loop is refused wherever a program could tell the two apart, and its refusal is reported to no one.

// compileHostLoop compiles a host loop into a package, and reports whether it could.
func (c *compiler) compileHostLoop(pkg *Package, inst *instance) bool {
	native, refusals := pkg.native, pkg.Refusals
	c.compile(pkg, inst)
	pkg.Refusals = refusals
	// Another package would have to provide its variable, which ompgo gen may be unable to make it do.
	isForeign := func(v abi.Variable) bool {
		path := v.Name[:strings.LastIndex(v.Name, ".")]
		return path != pkg.Path && c.ownsPath(path)
	}
	if inst.Native.Symbol == "" || slices.ContainsFunc(inst.Native.Variables, isForeign) {
		pkg.native = native
		return false
	}
	return true
}

func (c *compiler) ownsPath(path string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(c.Own)), func(pkg *ssa.Package) bool { return pkg.Pkg.Path() == path })
}

// differenceFromGo returns a way in which a host loop's native code could differ from its Go code or be much slower, or nil.
func (c *compilation) differenceFromGo() *Refusal {
	for f := range c.copies {
		if f.Substitute {
			return refusal(nil, "calls "+f.Name+", which the host runs in assembly")
		}
	}
	switch {
	case c.host.used != nil:
		return refusal(nil, "uses the host's interface or func values")
	case c.mayExceedGo() || slices.ContainsFunc(c.funcs, isRecursive):
		return refusal(nil, "may need more memory than native code has")
	}
	mayBeShared := ir.FindSharedMemory(c.funcs)
	var synchronises, loadsAddress *ir.Value
	for _, f := range c.funcs {
		isRuntime := f.Runtime || f == c.funcs[c.numRoots-1] // The last root combines the logs of reductions.
		for v := range f.Values {
			if what := differenceOf(v, mayBeShared); what != "" {
				return refusal(v.Site, what)
			}
			switch {
			case v.Op == ir.Atomic && v.Aux != ir.AtomicRelaxedAdd && v.Aux != ir.AtomicRelaxedLoad:
				synchronises = v
			case v.Op == ir.Load && v.Type == ir.Ptr && !isRuntime && mayBeShared(v.Args[0]) && v.Args[0].Root().Op != ir.Machine,
				v.Op == ir.Move && v.Int == ir.HoldsPointers && !isRuntime && mayBeShared(v.Args[1]):
				loadsAddress = v
			}
		}
	}
	// Another goroutine might then drop the last reference to memory that the thread is using.
	if synchronises != nil && loadsAddress != nil {
		return refusal(synchronises.Site, "synchronises while it holds addresses that the garbage collector cannot see")
	}
	return nil
}

// differenceOf returns what v does that a host loop must not, or "".
func differenceOf(v *ir.Value, mayBeShared func(address *ir.Value) bool) string {
	inRuntime := v.Site != nil && v.Site.Func.Runtime
	switch fault, _ := v.Aux.(*abi.Fault); {
	case fault != nil && !fault.Fatal && (fault.Inexact || fault.Kind == abi.Error || fault.Kind == abi.Section):
		return "may panic with a value that the host cannot rebuild"
	case v.IsIntrinsic(intrinsic.CallHost):
		if !slices.ContainsFunc([]abi.Request{abi.GrowLog, abi.Allocate, abi.Release}, func(r abi.Request) bool { return v.Args[0].Is(int64(r)) }) {
			return "calls the host, as for a critical section, which takes longer than in Go"
		}
	case v.Op == ir.Load && readsDeviceNumber(v):
		return "asks for the host's device number, which only a search for devices would tell"
	case inRuntime:
	case v.Op == ir.Store && v.Args[1].Type == ir.Ptr, (v.Op == ir.Move || v.Op == ir.Clear) && v.Int == ir.HoldsPointers:
		if mayBeShared(v.Args[0]) {
			return "stores references that the garbage collector cannot see"
		}
	}
	return ""
}

func readsDeviceNumber(load *ir.Value) bool {
	base, offset := load.Args[0].Base()
	return base.IsIntrinsic(intrinsic.Launch) && offset == int64(unsafe.Offsetof(abi.Launch{}.Device))
}

func isRecursive(f *ir.Func) bool {
	return slices.ContainsFunc(withCallees(f), func(caller *ir.Func) bool {
		for v := range caller.Values {
			if v.Aux == f {
				return true
			}
		}
		return false
	})
}

// needsBaseline reports whether the code is like Go's only on amd64 without fused multiplication and addition.
func (c *compilation) needsBaseline() bool {
	for v := range c.values {
		if v.Type.IsFloat() || v.Op == ir.Atomic {
			return true
		}
	}
	return false
}
