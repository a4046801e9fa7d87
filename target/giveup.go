package target

import (
	"errors"
	"slices"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/runtime/compiled"
)

// Native code has no garbage collector, and its stack does not grow. So a kernel that is right as Go code may run out
// of memory as native code, if the compiler has set the form's MayGiveUp. Such a launch fails as it would by a panic,
// which undoes its writes, and is then made again with the Go form. Later launches run the Go form at once.

// maxBeforeGivingUp is the bytes of scratch memory beyond which a thread gives up, if it can, rather than take more.
const maxBeforeGivingUp = 32 << 20

// mayGiveUp reports whether the launch is to run native code that may give up. The launch's dynamic types must have been checked.
func (k *kernelRun) mayGiveUp() bool {
	return k.native != nil && k.native.MayGiveUp && (!k.native.GivesUpForCandidates || k.native.Tags.HasRecursive())
}

// planGivingUp decides, for such a launch, whether it can give up. If it cannot, it may choose the Go form.
func (k *kernelRun) planGivingUp(canRepeat bool) {
	k.canGiveUp = canRepeat
	if !canRepeat && k.native.PrefersGo {
		k.native = nil
	}
}

// canRepeat reports whether a launch whose construct has begun leaves no trace if its kernel fails.
func (k *kernelRun) canRepeat() bool {
	mayWrite := func(v compiled.Variable) bool {
		return v.Kind == abi.Declared || v.Kind == abi.LinkedSlice || k.directive.MayWrite(&v)
	}
	return k.task == nil && len(k.onDevice) == 0 && !slices.ContainsFunc(k.native.Variables, mayWrite) &&
		k.construct.WritesOnlyNewEntries() && k.implicit.UndoesAllWrites()
}

// giveUpAt makes the launch give up if its thread has ended at a limit of compiled code.
func (k *kernelRun) giveUpAt(p *PanicError, isLimit bool) {
	if isLimit && k.canGiveUp {
		p.gaveUp = true
		k.lastForm.gaveUp.Store(true)
	}
}

// hasGivenUp reports whether err is that of a launch which is to be made again.
func hasGivenUp(err error) bool {
	p, ok := errors.AsType[*PanicError](err)
	return ok && p.gaveUp
}
