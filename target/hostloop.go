package target

import (
	"runtime"
	"runtime/debug"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/abi"
)

// isHostLoop reports whether k runs the native code of a parallel loop outside any target region.
func (k *kernelRun) isHostLoop() bool { return k.directive != nil && k.directive.HostLoop != nil }

// runHostLoop is runOnHost for such a loop. Its parameters refer to the host's own data, whatever
// their types, so they need no checks.
func (k *kernelRun) runHostLoop(host *Device) error {
	k.native = k.directive.HostLoop
	if k.lastForm == nil {
		k.lastForm = &form{device: host, native: k.native, variables: k.native.Variables}
	}
	k.chooseLaunchSize(host)
	if err := k.prepareNative(); err != nil {
		return err
	}
	if log := host.runtime.log; log.On(envcfg.InfoKernel) {
		log.Printf(envcfg.InfoKernel, host.num, "Host loop %s runs as native code for %s", k.launch.Kernel.Name, k.native.Arch)
	}
	k.watchContext()
	defer k.endWatch()
	k.launch.RunOnHost()
	return k.finalError(nil)
}

// asOnHost gives the panic of a host loop's native code what that of its Go code has: a stack, and
// for a failed check the runtime's own error. It gets that error by failing the same check.
func (p *PanicError) asOnHost(fault *abi.FaultRecord) {
	p.Stack = debug.Stack()
	want, ok := p.Value.(runtimeError)
	if !ok {
		return
	}
	x, y := int(fault.Args[0]), int(fault.Args[1])
	s, zero, absent := make([]struct{}, max(y, 0)), 0, (*int)(nil)
	for _, check := range []func(){
		func() { _ = s[x] }, func() { _ = s[uint(x)] }, func() { _ = s[:x] }, func() { _ = s[x:] }, func() { _ = s[:0:x] },
		func() { x /= zero }, func() { x <<= zero - 1 }, func() { x = *absent },
	} {
		if got := failureOf(check); got != nil && got.Error() == want.Error() {
			p.Value = got
			return
		}
	}
}

func failureOf(check func()) (err runtime.Error) {
	defer func() { err, _ = recover().(runtime.Error) }()
	check()
	return nil
}
