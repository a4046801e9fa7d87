package kernel

import (
	"slices"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

// These are the most bytes of variables in a function's frame. A GPU reserves them for each of its many threads.
const (
	maxNativeFrame = 1 << 20
	maxGPUFrame    = 96 << 10
)

// findLifetimes decides which of the kernel's objects get scratch memory.
func (c *compilation) findLifetimes() {
	maxFrame := int64(maxNativeFrame)
	if c.onGPU {
		maxFrame = maxGPUFrame
	}
	c.lifetimes = ir.FindLifetimes(c.funcs, c.numRoots, maxFrame)
}

// onlyEscapes reports whether the kernel needs scratch memory, but only for variables that escape.
func (c *compilation) onlyEscapes() bool {
	return c.lifetimes.Scratch != nil && !slices.ContainsFunc(c.lifetimes.Scratch, func(v *ir.Value) bool { return v.Op == ir.Allocate })
}

// placeScratch adds the code that allocates and releases scratch memory.
func (c *compilation) placeScratch(withRole func(intrinsic.Role) *ir.Func) {
	if c.lifetimes.Scratch == nil {
		return
	}
	c.lifetimes.PlaceScratch(withRole)
	for i := 0; i < len(c.funcs); i++ {
		c.inlineCalls(c.funcs[i])
	}
	c.simplify()
}

// allocatesInTry reports whether a critical section may run out of scratch memory. That panic leaves its function at
// once, so a GPU thread can release its lock only if the section's body is a function of its own.
func (c *compilation) allocatesInTry() bool {
	return slices.ContainsFunc(c.lifetimes.Scratch, func(v *ir.Value) bool { return v.Site.CallOf(intrinsic.Try) != nil })
}

// mayExceedGo reports whether a kernel that allocates may need far more memory than its Go form: for garbage that cannot
// be released, or for the stack of a recursion.
func (c *compilation) mayExceedGo() bool {
	return c.lifetimes.Accumulates || c.lifetimes.Scratch != nil && c.lifetimes.Recurses()
}

// printing returns a value by which the kernel prints, or nil.
func (c *compilation) printing() *ir.Value {
	for v := range c.values {
		if v.IsIntrinsic(intrinsic.CallHost) && v.Args[0].Is(int64(abi.Flush)) {
			return v
		}
	}
	return nil
}
