package target

import (
	"context"
	"reflect"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/runtime/compiled"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
	"github.com/omptarget-go/omptarget/internal/runtime/maptable"
	"github.com/omptarget-go/omptarget/internal/runtime/site"
	"github.com/omptarget-go/omptarget/rtl"
)

// A Kernel is the body of a `target` construct, with parameters of type P.
//
// P is usually a struct. The kernel gets a copy of it, which all its threads share,
// so its numbers and arrays are firstprivate. Its slices, pointers, strings and
// [View] values are made to refer to device memory. One that no clause of the launch
// covers is mapped implicitly, [ToFrom].
//
// The body must reach data only through its parameters. Variables that it captures
// are the host's, and a GPU will not see them.
type Kernel[P any] struct {
	kernel rtl.Kernel
	body   func(*Thread, *P) // or else
	image  *Image
	frames sync.Pool // of *frame[P]

	directive *compiled.Directive // if body is one's, and so may have compiled forms
}

// NewKernel returns a kernel. Make it once and launch it many times: it learns
// whether it is worth waking other cores for.
func NewKernel[P any](name string, body func(t *Thread, params *P)) *Kernel[P] {
	return &Kernel[P]{kernel: rtl.Kernel{Name: name}, body: body}
}

// Launch is `target`: it maps the clauses and parameters, runs the body once in each
// thread of each team, and unmaps them. Without [Loop], [Teams] or [Threads] that
// is one thread. If the body panics nothing is copied back, and the cause of the
// error is a [*PanicError]. The body may run on the calling goroutine, so runtime.Goexit
// in it may end that.
//
//go:noinline
func (k *Kernel[P]) Launch(d *Device, params P, clauses ...Clause) error {
	if k == nil || k.body == nil && k.image == nil {
		return d.fail(site.Caller(), nil, invalid("the kernel has no body"))
	}
	f, _ := k.frames.Get().(*frame[P])
	if f == nil {
		f = k.newFrame()
	}
	f.value = params
	at := site.Caller()
	if !f.beginResident(d, at, clauses) {
		return f.do(d, launch, at, clauses)
	}
	err := f.runResident(clauses)
	f.op.recycle()
	return err
}

// A frame is a kernelRun with the storage for its parameters.
type frame[P any] struct {
	kernelRun
	value P
}

func (k *Kernel[P]) newFrame() *frame[P] {
	f := new(frame[P])
	f.kernel = &f.kernelRun
	f.launch.Kernel, f.image = &k.kernel, k.image
	if k.image == nil {
		f.launch.Body = &f.kernelRun
	}
	f.params, f.paramsType = unsafe.Pointer(&f.value), reflect.TypeFor[P]()
	f.goBody = func(t *Thread) { k.body(t, &f.value) }
	f.body, f.directive = f.goBody, k.directive
	if k.directive != nil {
		f.body = f.runBody
	}
	f.release = func() {
		f.value = *new(P)
		k.frames.Put(f)
	}
	return f
}

// A kernelRun is one launch. It is recycled with its kernel.
type kernelRun struct {
	op

	// Set once.
	params     unsafe.Pointer
	paramsType reflect.Type
	body       func(*Thread)
	goBody     func(*Thread)
	image      *Image
	directive  *compiled.Directive
	release    func()

	// A directive's form on the device of its last launch, and which kind this launch runs.
	lastForm *form
	native   *compiled.Native
	gpu      *compiled.GPU
	gpuRun

	lease     maptable.ResidentLaunch
	signature *signature
	bindings  []binding
	onDevice  []maptable.Clause // with DeviceAddr
	inPlace   bool              // a parameter is memory that the host reaches too

	size        launchSize
	launch      rtl.Launch
	packed      []byte  // for launch.Args
	task        *task   // that it runs as, or nil
	where       *Device // the op's device, or the host
	threadLimit int
	teams       []Thread
	reduces     atomic.Bool // some thread has a partial result
	failure     atomic.Pointer[PanicError]
}

func (k *kernelRun) recycle() {
	if len(k.onDevice) != 0 {
		clear(k.onDevice)
		k.onDevice = k.onDevice[:0]
	}
	if k.failure.Load() != nil {
		k.failure.Store(nil)
	}
	if cap(k.teams) > maxKeptTeams {
		k.teams = nil
	}
	if k.gpu != nil {
		k.launch = rtl.Launch{Kernel: k.launch.Kernel, Body: k}
	}
	k.native, k.gpu = nil, nil
	k.bindings, k.inPlace, k.size, k.where, k.task = k.bindings[:0], false, launchSize{}, nil, nil
	k.release()
}

const maxKeptTeams = 4096

// prepare finds the references among the parameters.
func (k *kernelRun) prepare() error {
	if err := k.currentSignature().err; err != nil {
		return k.fail(nil, err)
	}
	return nil
}

func (k *kernelRun) currentSignature() *signature {
	if k.signature == nil || k.signature.generation != layout.Generation() {
		k.signature = signatureOf(k.paramsType)
	}
	return k.signature
}

// run launches the kernel on its device, as task t if that is not nil.
func (k *kernelRun) run(t *task) (err error) {
	c, log := &k.construct, k.device.runtime.log
	if err := k.chooseCode(); err != nil {
		return k.conclude(err)
	}
	if err := k.bind(); err != nil {
		return err
	}
	if k.gpu != nil {
		k.bindConstants()
	}
	if log.On(envcfg.InfoArguments) {
		k.traceArguments()
	}
	if err := t.follow(&k.stream); err != nil {
		return k.fail(nil, join(err, k.stream.Wait(context.Background())))
	}
	alone := false
	if t == nil && k.launch.Function != nil && k.device.plugin.IsAsynchronous() && (k.watched == nil || !k.watched.IsSerial()) {
		alone, err = c.BeginExclusive()
	} else {
		err = c.Begin()
	}
	if err != nil {
		return join(err, k.stream.Wait(context.Background()))
	}
	succeeded := false
	defer func() { // Deferred for runtime.Goexit in the body.
		if k.gpu != nil {
			err = join(err, k.endGPU(succeeded))
		}
		t.awaitLeaders()
		err = join(err, c.End(succeeded))
	}()
	k.task = t
	if err := k.complete(); err != nil {
		return join(err, k.stream.Wait(context.Background()))
	}
	if log.On(envcfg.InfoKernel) {
		k.traceLaunch()
	}
	if k.watched != nil {
		k.watchLaunch()
	}
	err = k.stream.Launch(&k.launch)
	if err == nil && t != nil && c.Resident() && !k.inPlace {
		err = t.leaveInFlight(&k.stream)
	} else if err == nil && alone {
		if k.gpu != nil {
			k.stream.Guard(&k.workspace.fault.Site)
		}
		err = c.EnqueueCopiesBack()
	}
	err = join(err, k.stream.Wait(context.Background()))
	if k.gpu != nil {
		k.collectFault()
	}
	if k.watched != nil {
		k.watched.EndKernel(err)
	}
	err = k.conclude(err)
	if err == nil {
		err = t.awaitLeaders()
	}
	succeeded = err == nil
	return err
}

// complete makes the launch ready, once its clauses are mapped.
func (k *kernelRun) complete() (err error) {
	if err := k.translate(); err != nil {
		return err
	}
	k.deliverResults()
	k.arrange(k.device)
	if k.task != nil && k.launch.Function != nil {
		k.leader, err = k.task.chooseLeader(k.gpu != nil)
		if err != nil {
			return err
		}
	}
	switch {
	case k.native != nil:
		return k.packNative()
	case k.gpu != nil:
		return k.packGPU()
	case k.image != nil:
		k.packArguments()
	}
	return nil
}

// runOnHost runs the kernel on the host's own data.
func (k *kernelRun) runOnHost(host *Device) error {
	if err := k.prepare(); err != nil {
		return err
	}
	if k.image != nil {
		return k.conclude(errNoCodeForHost)
	}
	if err := k.checkOnHost(); err != nil {
		return host.explain(err, DeviceMemory)
	}
	k.privatise()
	k.arrange(host)
	k.launch.RunOnHost()
	return k.conclude(nil)
}

// Done finishes the reductions, before any kernel that follows this one starts.
func (k *kernelRun) Done() {
	if k.reduces.Load() {
		k.reduces.Store(false)
		if k.failure.Load() == nil {
			k.combineTeams()
		}
	}
	if t := k.task; t != nil && (k.failure.Load() != nil || t.followsPanic()) {
		t.panicked.Store(true)
	}
}

// conclude returns the error of a kernel that has ended with err.
func (k *kernelRun) conclude(err error) error {
	if p := k.failure.Load(); p != nil {
		err = p
	}
	if err != nil {
		k.teams = nil // Results that were never combined go with them.
		return k.fail(nil, &kernelError{k.launch.Kernel.Name, err})
	}
	return nil
}

type kernelError struct {
	name string
	err  error
}

func (e *kernelError) Error() string { return "kernel " + e.name + ": " + e.err.Error() }
func (e *kernelError) Unwrap() error { return e.err }
