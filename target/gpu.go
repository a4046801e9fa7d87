package target

import (
	"math"
	"math/bits"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/maptable"
	"github.com/omptarget-go/omptarget/internal/runtime/pluginlayer"
	"github.com/omptarget-go/omptarget/rtl"
)

// A gpuRun is the state that a launch needs only when it runs a directive's GPU form. Each GPU
// thread has an arena: a piece of device memory for what it allocates.
type gpuRun struct {
	bodyThreads int     // the threads of a team that start the body
	arenaSize   uintptr // the bytes of each thread's arena

	// block holds the arenas, and then the parameters if the form takes them in memory.
	block             pluginlayer.Block
	workspace, leader *workspace // the launch's own, and that of the leader that the kernel checks
	inCritical        bool       // the launch holds Device.critical
}

const (
	// maxArenas is the budget in bytes for all arenas of a launch. A launch that would exceed it
	// gets fewer teams or threads.
	maxArenas      = 256 << 20
	arenaAlignment = 16
	// maxKnownScratch is the most scratch memory that a thread gets because its parameters ask for it. A larger
	// allocation is likely to be a mistake, or never to be reached.
	maxKnownScratch = math.MaxInt32
	// hugeSize is larger than any device's memory. Size computations saturate at it.
	hugeSize = math.MaxInt / 4
)

// saturatingProduct returns a*b, or hugeSize if that is less.
func saturatingProduct(a, b uintptr) uintptr {
	if hi, lo := bits.Mul(uint(a), uint(b)); hi == 0 && lo < hugeSize {
		return uintptr(lo)
	}
	return hugeSize
}

// sum evaluates terms for the launch's parameters.
func (k *kernelRun) sum(terms []abi.Term) (size uintptr) {
	for _, term := range terms {
		units := 1
		if term.Offset >= 0 {
			units = max(*(*int)(unsafe.Add(k.params, term.Offset)), 0)
		}
		size = min(size+saturatingProduct(uintptr(units), uintptr(term.Factor)), hugeSize)
	}
	return size
}

// measureArena finds how much memory each thread needs, and lowers the thread
// limit to suit unless the program has named a number of threads.
func (k *kernelRun) measureArena() {
	size, scratch := k.sum(k.gpu.Arena), k.sum(k.gpu.Scratch)
	if scratch <= maxKnownScratch {
		size += scratch
	}
	if k.gpu.ScratchUnknown || scratch > maxKnownScratch {
		size += uintptr(min(k.device.runtime.settings.GPUScratchSize, hugeSize))
	}
	k.arenaSize = (size + arenaAlignment - 1) &^ (arenaAlignment - 1)
	if size != 0 && k.size.threads == Auto && k.gpu.Threads == 0 {
		k.threadLimit = min(k.threadLimit, max(int(maxArenas/k.arenaSize), 1))
	}
}

// oversubscription returns how many times more teams a loop may have than fill the GPU.
//
// A kernel with many registers runs fewer teams at once than nominally fill the GPU. With only that
// many teams in all, the last few would run alone while the rest of the GPU idles. A kernel with
// arenas is not oversubscribed, because each team costs memory and adds results to combine.
func (k *kernelRun) oversubscription() int {
	if k.arenaSize != 0 {
		return 1
	}
	return 16
}

// adjustGPULaunch adapts the launch size to the GPU form. If a team runs serial code around
// parallel regions, it adds whole waves of worker threads, which wait for those regions. It also
// lowers the number of teams until their arenas fit into maxArenas.
func (k *kernelRun) adjustGPULaunch() {
	l, form := &k.launch, k.gpu
	k.bodyThreads = l.Threads
	if form.Forks && l.Threads == 1 {
		workers := k.threadLimit
		if form.Threads >= 0 {
			workers = min(max(k.threads(Auto), form.Threads), workers)
		}
		if room := (l.Function.MaxThreads() - 1) &^ (abi.Wave - 1); workers > 1 {
			l.Threads = min((workers+abi.Wave-1)&^(abi.Wave-1), room) + 1
		}
	}
	if k.arenaSize != 0 {
		l.Teams = min(l.Teams, max(int(maxArenas/saturatingProduct(k.arenaSize, uintptr(l.Threads))), 1))
	}
	if form.TeamMemory {
		l.TeamMemory = abi.TeamMemory(l.Threads)
	}
	if form.Recurses {
		l.Stack = abi.RecursionStack
	}
}

// prepareGPU allocates the memory that a GPU form needs, and lays out its arguments. The caller
// must call endGPU afterwards, even after an error.
func (k *kernelRun) prepareGPU() (err error) {
	form, d := k.gpu, k.device
	k.workspace, err = d.workspaces.take(d.plugin, &k.stream)
	if err != nil {
		return k.finalError(err)
	}
	l := abi.Launch{Threads: int32(k.bodyThreads), AutoThreads: int32(k.threads(Auto)), ArenaSize: k.arenaSize,
		State: (*abi.State)(raw.Pointer(k.workspace.state)), Fault: k.workspace.fault}
	if k.leader != nil {
		l.Leader = (*abi.State)(raw.Pointer(k.leader.state))
	}
	params := raw.View(k.params, k.paramsType.Size())
	arenas := saturatingProduct(saturatingProduct(k.arenaSize, uintptr(k.launch.Threads)), uintptr(k.launch.Teams))
	var inMemory []byte
	if form.ParamsInMemory {
		params, inMemory = nil, params
	}
	if size := arenas + uintptr(len(inMemory)); size != 0 {
		k.block, err = k.stream.AllocBlock(size, 1)
		if err != nil {
			return k.fail(&maptable.Clause{Size: size, Name: "the private memory of the kernel's threads"}, err)
		}
		l.Arena = raw.Pointer(k.block.Ptr())
	}
	if len(inMemory) != 0 {
		there := k.block.Ptr() + rtl.Ptr(arenas)
		if err := k.stream.Upload(there, inMemory, 0); err != nil {
			return k.finalError(err)
		}
		l.Params = raw.Pointer(there)
	}
	args, err := k.startArguments(&l)
	if err != nil {
		return err
	}
	for i := range form.Locks {
		args = raw.AppendWord(args, uintptr(k.workspace.lockWord(i)))
	}
	args = append(args, params...)
	for uintptr(len(args))%raw.Word != 0 {
		args = append(args, 0)
	}
	k.argBytes, k.launch.Args = args, args
	k.inCritical = len(form.Locks) != 0
	if k.inCritical {
		d.critical.Lock()
	}
	if k.task != nil {
		k.task.publish(k.workspace)
	}
	return nil
}

// collectFault checks whether a GPU form that has ended recorded a panic, and if so stores the
// panic as the launch's failure.
func (k *kernelRun) collectFault() {
	if fault := k.workspace.fault; fault.Site != 0 && fault.Site != abi.Stopped {
		k.failure.Store(panicOf(k.gpu.Form, fault))
	}
}

// endGPU releases what prepareGPU has taken. The launch's stream must have finished its work.
func (k *kernelRun) endGPU(succeeded bool) (err error) {
	d := k.device
	if k.inCritical {
		d.critical.Unlock()
	}
	if t := k.task; t != nil {
		t.withdraw(succeeded)
	}
	d.workspaces.release(k.workspace, !succeeded)
	d.workspaces.release(k.leader, false)
	if k.block != (pluginlayer.Block{}) {
		err = k.stream.FreeBlock(k.block, 1)
	}
	k.gpuRun = (gpuRun{})
	if err != nil {
		return k.fail(nil, err)
	}
	return nil
}
