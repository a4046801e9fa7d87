package target

import (
	"context"
	"reflect"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/runtime/compiled"
	"github.com/omptarget-go/omptarget/internal/runtime/implicit"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
	"github.com/omptarget-go/omptarget/internal/runtime/maptable"
	"github.com/omptarget-go/omptarget/internal/runtime/site"
	"github.com/omptarget-go/omptarget/rtl"
)

// A Kernel is the body of a `target` construct, with parameters of type P.
//
// P is usually a struct. The kernel gets a copy of it, which all its threads share, so its numbers
// and arrays are firstprivate. Its slices, pointers, strings and [View] values are made to refer to
// device memory. If no clause of the launch covers the data that one of them refers to, that data
// is mapped implicitly, [ToFrom].
//
// The body must reach data only through its parameters. Variables that it captures are the host's,
// and a GPU will not see them.
type Kernel[P any] struct {
	kernel rtl.Kernel
	body   func(*Thread, *P) // nil for a kernel from ImageKernel
	image  *Image            // nil for a kernel from NewKernel
	frames sync.Pool         // of *frame[P]

	// directive is set if body was generated from a directive. The kernel may then have compiled
	// forms.
	directive *compiled.Directive
}

// NewKernel returns a kernel. Make it once and launch it many times: from earlier launches, a CPU
// device learns whether the kernel runs long enough to be worth waking other cores.
func NewKernel[P any](name string, body func(t *Thread, params *P)) *Kernel[P] {
	return &Kernel[P]{kernel: rtl.Kernel{Name: name}, body: body}
}

// Launch is `target`: it maps the clauses and parameters, runs the body once in each thread of each
// team, and unmaps them. Without [Loop], [Teams] or [Threads] there is one thread. If the body
// panics nothing is copied back, and the cause of the error is a [*PanicError]. The body may run on
// the calling goroutine, so calling runtime.Goexit in the body may end the caller.
//
//go:noinline
func (k *Kernel[P]) Launch(d *Device, params P, clauses ...Clause) error {
	if k == nil || k.body == nil && k.image == nil {
		return d.fail(site.Caller(), nil, errNoBody)
	}
	for {
		f, _ := k.frames.Get().(*frame[P])
		if f == nil {
			f = k.newFrame()
		}
		f.value = params
		if err := f.run.start(d, site.Caller(), clauses); err == nil || !hasGivenUp(err) {
			return err
		}
	}
}

var errNoBody = invalid("the kernel has no body")

// A frame is a kernelRun with the storage for its parameters.
//
// Each directive has its own P, so the Go compiler compiles the generic code of this file once for
// each. That code is kept small. For the same reason run is not embedded: each of its methods would
// get a wrapper.
type frame[P any] struct {
	run   kernelRun
	value P
}

func (k *Kernel[P]) newFrame() *frame[P] {
	f := new(frame[P])
	f.run.init(&k.kernel, k.image, k.directive, unsafe.Pointer(&f.value), reflect.TypeFor[P]())
	f.run.goBody = func(t *Thread) { k.body(t, &f.value) }
	f.run.release = func() {
		f.value = *new(P)
		k.frames.Put(f)
	}
	return f
}

// init sets the fields of a new frame that do not depend on the type of its parameters.
func (k *kernelRun) init(kernel *rtl.Kernel, image *Image, directive *compiled.Directive, params unsafe.Pointer, t reflect.Type) {
	k.kernel = k
	k.launch.Kernel = kernel
	k.image, k.directive = image, directive
	if image == nil {
		k.launch.Body = k
	}
	k.params, k.paramsType = params, t
	k.body = k.runBody
}

// start carries out a launch whose parameters have been stored, and recycles k.
func (k *kernelRun) start(d *Device, at site.Site, clauses []Clause) error {
	if !k.beginResident(d, at, clauses) {
		return k.do(d, launch, at, clauses)
	}
	err := k.runResident(clauses)
	k.op.recycle()
	return err
}

// A kernelRun is the state of one launch. Afterwards it returns to its Kernel's pool of frames.
type kernelRun struct {
	op

	// These fields are set once, by newFrame and init.
	params     unsafe.Pointer // the frame's copy of the parameters
	paramsType reflect.Type
	body       func(*Thread) // runBody, bound once so that no launch allocates
	goBody     func(*Thread) // the Go form
	image      *Image
	directive  *compiled.Directive
	release    func() // returns the frame to its pool

	// lastForm caches the directive's form on the device of the latest launch. native or gpu is set
	// if this launch runs that form.
	lastForm *form
	native   *compiled.Native
	gpu      *compiled.GPU
	gpuRun
	canGiveUp bool // see giveup.go
	variables variableRun
	implicit  implicit.Set
	survey    implicit.Survey

	lease     maptable.ResidentLaunch
	covering  [maptable.MaxResidentClauses]int8 // for each reference, its clause in lease, or -1
	signature *signature
	bindings  []binding
	onDevice  []maptable.Clause // the clauses with DeviceAddr
	inPlace   bool              // some of the kernel's data is not in the table
	fellBack  bool              // the kernel may call funcs or methods that the translator has not analysed

	size         launchSize
	launch       rtl.Launch
	argBytes     []byte  // the buffer for a compiled kernel's arguments
	task         *task   // the task that the launch runs as, or nil
	runsOn       *Device // the device that runs the kernel: op.device, or the host
	threadLimit  int
	teams        []Thread                   // on the CPU, the initial thread of each team
	reduces      atomic.Bool                // some thread has a partial result
	failure      atomic.Pointer[PanicError] // the first panic of any thread, or stopped
	stopWatching func()                     // set while the launch watches its context: see watchContext
	deadline     time.Time                  // that of the context meanwhile, or zero
	leastSkips   atomic.Int32               // 0, or too high for any thread once the context has ended: see Thread.Poll
}

// recycle resets the launch's own fields, and returns its frame to the pool.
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
	if k.inPlace {
		k.variables.reset()
	}
	if k.implicit.IsUsed() {
		k.implicit.Clear()
	}
	k.native, k.gpu, k.canGiveUp = nil, nil, false
	k.bindings = k.bindings[:0]
	k.inPlace = false
	k.size = launchSize{}
	k.runsOn = nil
	k.task = nil
	k.release()
}

// maxKeptTeams is the largest number of teams whose Threads a recycled launch keeps.
const maxKeptTeams = 4096

// checkSignature brings k.signature up to date, and returns an error if the parameters cannot go to
// a device.
func (k *kernelRun) checkSignature() error {
	if err := k.currentSignature().err; err != nil {
		return k.fail(nil, err)
	}
	return nil
}

// currentSignature returns the signature of the parameters. It is computed again after a default
// mapper has been declared, since that changes layouts.
func (k *kernelRun) currentSignature() *signature {
	if k.signature == nil || k.signature.generation != layout.Generation() {
		k.signature = signatureOf(k.paramsType, k.directive)
	}
	return k.signature
}

// run maps the launch's data, runs the kernel on its device, and unmaps the data. t is the task
// that the launch runs as, or nil.
func (k *kernelRun) run(t *task) (err error) {
	c, log := &k.construct, k.device.runtime.log
	if err := k.chooseCode(); err != nil {
		return k.finalError(err)
	}
	if err := k.bind(); err != nil {
		return err
	}
	if k.directive != nil {
		if err := k.placeImplicit(); err != nil {
			return err
		}
	}
	if log.On(envcfg.InfoArguments) {
		k.traceArguments()
	}
	if err := t.enqueueAfterLeaders(&k.stream); err != nil {
		return k.fail(nil, join(err, k.stream.Wait(context.Background())))
	}
	// On a GPU, a launch that keeps its new entries to itself can enqueue its uploads, its kernel
	// and its downloads together, and wait only once. With a context, only the host can tell
	// whether the kernel has succeeded, so nothing is enqueued behind it.
	exclusive := false
	waitsOnce := t == nil && k.ctx == nil && k.launch.Function != nil && k.device.plugin.IsAsynchronous() && (k.watched == nil || !k.watched.IsSerial())
	if waitsOnce {
		exclusive, err = c.BeginExclusive()
	} else {
		err = c.Begin()
	}
	if err != nil {
		return join(err, k.stream.Wait(context.Background()))
	}
	succeeded := false
	// The construct ends in a deferred call, because the body may call runtime.Goexit.
	defer func() {
		k.endWatch()
		if k.gpu != nil {
			err = join(err, k.endGPU(succeeded))
		}
		t.awaitLeaders()
		if k.implicit.Len() != 0 {
			err = join(err, k.implicit.End(succeeded))
		}
		err = join(err, c.End(succeeded))
	}()
	k.task = t
	if k.mayGiveUp() {
		k.planGivingUp(k.canRepeat())
	}
	if err := k.prepareLaunch(); err != nil {
		return join(err, k.stream.Wait(context.Background()))
	}
	if log.On(envcfg.InfoKernel) {
		k.traceLaunch()
	}
	if k.watched != nil {
		k.watchLaunch()
	}
	k.watchContext()
	err = k.stream.Launch(&k.launch)
	downloads := waitsOnce && k.implicit.HasOutput()
	if err == nil && t != nil && k.ctx == nil && c.Resident() && !k.inPlace {
		err = t.leaveInFlight(&k.stream)
	} else if err == nil && (exclusive || downloads) {
		err = k.enqueueCopiesBack(exclusive, downloads)
	}
	err = join(err, k.stream.Wait(context.Background()))
	k.endWatch()
	if k.gpu != nil {
		k.collectFault()
	}
	if k.watched != nil {
		k.watched.EndKernel(k.cause(err))
	}
	err = k.finalError(err)
	if err == nil {
		err = join(t.awaitLeaders(), k.checkWatchedVariables())
	}
	if err == nil {
		err = k.finishImplicit(downloads)
	}
	succeeded = err == nil
	return err
}

// enqueueCopiesBack enqueues, behind the kernel, the downloads of the table's new entries and of
// the launch's own copies, as far as it is asked to.
func (k *kernelRun) enqueueCopiesBack(entries, copies bool) (err error) {
	if k.gpu != nil {
		k.stream.Guard(&k.workspace.fault.Site)
	}
	if entries {
		err = k.construct.EnqueueCopiesBack()
	}
	if copies && err == nil {
		err = k.implicit.Download()
	}
	return err
}

// prepareLaunch does what must wait until the clauses are mapped: it translates the parameters,
// chooses the launch size, and lays out a compiled kernel's arguments.
func (k *kernelRun) prepareLaunch() (err error) {
	if err := k.translate(); err != nil {
		return err
	}
	if k.implicit.Len() != 0 {
		if err := k.implicit.CopyIn(); err != nil {
			return err
		}
	}
	if err := k.locateVariables(); err != nil {
		return err
	}
	k.deliverResults()
	k.chooseLaunchSize(k.device)
	if k.task != nil && k.launch.Function != nil {
		k.leader, err = k.task.chooseLeader(k.gpu != nil)
		if err != nil {
			return err
		}
	}
	switch {
	case k.native != nil:
		return k.prepareNative()
	case k.gpu != nil:
		return k.prepareGPU()
	case k.image != nil:
		k.prepareImageArguments()
	}
	return nil
}

// runOnHost runs the kernel on the host's own data.
func (k *kernelRun) runOnHost(host *Device) error {
	if k.isHostLoop() {
		return k.runHostLoop(host)
	}
	if err := k.checkSignature(); err != nil {
		return err
	}
	if k.image != nil {
		return k.finalError(errNoCodeForHost)
	}
	if err := k.checkOnHost(); err != nil {
		return host.explain(err, DeviceMemory)
	}
	k.privatise()
	k.chooseLaunchSize(host)
	k.watchContext()
	defer k.endWatch() // The body may call runtime.Goexit.
	k.launch.RunOnHost()
	return k.finalError(nil)
}

// Done is called by the device when all teams have ended, and before any later kernel on the queue
// starts. It finishes the reductions, and makes a panic known to the tasks that follow.
func (k *kernelRun) Done() {
	k.endWatch()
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

// cause returns the kernel's panic or its context's error, if it has one, and otherwise err.
func (k *kernelRun) cause(err error) error {
	if p := k.failure.Load(); p == stopped {
		return contextError(k.ctx)
	} else if p != nil {
		return p
	}
	return err
}

// finalError returns the error of a launch that has ended with err, which may be nil.
func (k *kernelRun) finalError(err error) error {
	if err := k.cause(err); err != nil {
		k.teams = nil // This drops the partial results that were never combined.
		return k.fail(nil, &kernelError{k.launch.Kernel.Name, err})
	}
	return nil
}

// A kernelError adds the kernel's name to an error.
type kernelError struct {
	name string
	err  error
}

func (e *kernelError) Error() string { return "kernel " + e.name + ": " + e.err.Error() }
func (e *kernelError) Unwrap() error { return e.err }
