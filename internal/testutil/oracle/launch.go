package oracle

import (
	"fmt"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
	"github.com/omptarget-go/omptarget/internal/compiler/ir"
	"github.com/omptarget-go/omptarget/internal/compiler/kernel"
	"github.com/omptarget-go/omptarget/internal/compiler/lower"
	"github.com/omptarget-go/omptarget/internal/testutil/irinterp"
)

const (
	numLanes     = 4
	arenaSize    = 1 << 20
	logSize      = 64 << 10
	variableSize = 64 << 10 // of a package variable that the input lacks
)

// A launch is one run of a kernel, by one team of one thread. In vectorised code that thread has several lanes,
// which run one after the other.
type launch struct {
	irinterp.Machine
	step, native kernel.Step
	input        *Input

	skipsDeferred               bool // it has deferred a call that a panic would skip
	lane                        uint64
	arguments, host, teamMemory uint64            // addresses
	arenas                      map[uint64]uint64 // the address of the state of each thread's arena, by that of its abi.Host
	locks                       map[string]uint64
	variableAt                  map[uint64]string // the name of each package variable whose address has been taken
}

// run runs the kernel of a step. native has the jobs, which vectorised code and its fallback lack. likeGo is
// false if a panic may have skipped a deferred call, so that Go's outcome may differ.
func run(step, native kernel.Step, input *Input, steps int) (_ irinterp.Outcome, likeGo bool) {
	l := &launch{step: step, native: native, input: input, arenas: map[uint64]uint64{}, locks: map[string]uint64{}, variableAt: map[uint64]string{}}
	l.Machine = irinterp.Machine{Memory: input.NewMemory(), Steps: steps, Environment: l.environment, Tags: abi.NewTagTable(input.Tags)}
	outcome := l.Run(func() []uint64 {
		l.layOutArguments()
		l.host = l.newHost()
		lanes := uint64(1)
		if l.is(intrinsic.Vectorised) {
			lanes = numLanes
		}
		for l.lane = range lanes {
			l.Call(step.Roots[0])
		}
		l.combine()
		return nil
	})
	return outcome, !l.skipsDeferred || outcome.Ending != irinterp.Panicked
}

func (l *launch) is(setting intrinsic.ID) bool { return l.step.Setting(setting).Is(1) }

// The methods get and set access the word at an offset in a struct.

func (l *launch) get(base uint64, offset uintptr) uint64    { return l.Load(base+uint64(offset), 8) }
func (l *launch) set(base uint64, offset uintptr, x uint64) { l.Store(base+uint64(offset), 8, x) }

// layOutArguments follows the description of [abi.Launch].
func (l *launch) layOutArguments() {
	var header abi.Launch
	var words []uint64 // that follow the header
	for _, v := range l.step.Form.Variables {
		if v.Kind == abi.Tags {
			words = append(words, l.PlaceTags(), l.Tags.Key)
		} else {
			words = append(words, l.onDevice(v.Name, v.Kind == abi.LinkedSlice), 0)
		}
	}
	for _, name := range l.step.Form.Locks {
		words = append(words, l.lock(name))
	}
	params, paramsSize := unsafe.Sizeof(header)+8*uintptr(len(words)), lower.Sizeof(l.step.Params)
	l.arguments = l.New(int64(params) + paramsSize)
	for i, word := range words {
		l.set(l.arguments, unsafe.Sizeof(header)+8*uintptr(i), word)
	}
	l.set(l.arguments, unsafe.Offsetof(header.Params), l.input.Params)
	for _, offset := range []uintptr{unsafe.Offsetof(header.ThreadLimit), unsafe.Offsetof(header.Threads), unsafe.Offsetof(header.AutoThreads)} {
		l.Store(l.arguments+uint64(offset), 4, 1)
	}
	if l.is(intrinsic.OnGPU) {
		l.Move(l.arguments+uint64(params), l.input.Params, paramsSize)
		l.set(l.arguments, unsafe.Offsetof(header.State), l.New(int64(unsafe.Sizeof(abi.State{}))))
		l.set(l.arguments, unsafe.Offsetof(header.Fault), l.New(int64(unsafe.Sizeof(abi.FaultRecord{}))))
		l.set(l.arguments, unsafe.Offsetof(header.Arena), l.New(arenaSize))
		l.set(l.arguments, unsafe.Offsetof(header.ArenaSize), arenaSize)
		l.teamMemory = l.New(int64(abi.TeamMemory(1)))
	}
}

func (l *launch) lock(name string) uint64 {
	if l.locks[name] == 0 {
		l.locks[name] = l.New(8)
	}
	return l.locks[name]
}

// onDevice returns the address of the device's copy of a package variable. A linked slice is never there.
func (l *launch) onDevice(name string, linkedSlice bool) uint64 {
	if linkedSlice {
		return 0
	}
	if l.input.Variables[name] == 0 {
		l.input.Variables[name] = l.input.Add(name, make([]byte, variableSize))
	}
	return l.input.Variables[name]
}

func (l *launch) global(v *ir.Variable) (address uint64) {
	if data := v.Value(); data != nil {
		address = l.Static(data)
	} else {
		address = l.onDevice(v.Name, false)
	}
	l.variableAt[address] = v.Name
	return address
}

var hostLayout abi.Host

func (l *launch) newHost() uint64 {
	host := l.New(int64(unsafe.Sizeof(hostLayout)))
	l.set(host, unsafe.Offsetof(hostLayout.Teams), 1)
	l.set(host, unsafe.Offsetof(hostLayout.Threads), 1)
	l.set(host, unsafe.Offsetof(hostLayout.Failed), l.New(8))
	return host
}

// runJobs calls the kernel's second entry point, with a new [abi.Host] that prepare fills.
func (l *launch) runJobs(prepare func(host uint64)) {
	step, host := l.step, l.host
	l.step, l.host = l.native, l.newHost()
	prepare(l.host)
	l.Call(l.native.Roots[1])
	l.combine()
	l.step, l.host = step, host
}

// combine has the reductions in the thread's log carried out.
func (l *launch) combine() {
	log, size := l.get(l.host, unsafe.Offsetof(hostLayout.Log)), l.get(l.host, unsafe.Offsetof(hostLayout.LogSize))
	if size == 0 {
		return
	}
	l.set(l.host, unsafe.Offsetof(hostLayout.LogSize), 0)
	l.runJobs(func(host uint64) {
		l.set(host, unsafe.Offsetof(hostLayout.Results), log)
		l.set(host, unsafe.Offsetof(hostLayout.ResultsSize), size)
	})
}

// answer serves a request of native code.
func (l *launch) answer(request abi.Request, a, b uint64) uint64 {
	switch request {
	case abi.Combine:
		l.combine()
	case abi.Parallel:
		l.runJobs(func(host uint64) { l.set(host, unsafe.Offsetof(hostLayout.Region), b) })
	case abi.Allocate:
		return l.New(int64(a))
	case abi.GrowLog:
		used := l.get(l.host, unsafe.Offsetof(hostLayout.LogSize))
		log := l.New(int64(used + a + logSize))
		l.Move(log, l.get(l.host, unsafe.Offsetof(hostLayout.Log)), int64(used))
		l.set(l.host, unsafe.Offsetof(hostLayout.Log), log)
		l.set(l.host, unsafe.Offsetof(hostLayout.LogCap), used+a+logSize)
	}
	return 0 // A thread that is alone has nothing to wait for.
}

// environment is the [irinterp.Machine.Environment].
func (l *launch) environment(v *ir.Value, args []uint64) uint64 {
	switch {
	case v.Op == ir.Global:
		return l.global(v.Aux.(*ir.Variable))
	case v.Op == ir.Setting:
		return l.step.Setting(v.Aux.(intrinsic.ID)).Unsigned()
	case v.Op == ir.Arg && v.Aux == ir.OfParams{}:
		return l.Load(l.input.Params+uint64(v.Int), v.Type.Size())
	case v.Op == ir.Arg:
		return l.Load(l.arguments+uint64(v.Int), v.Type.Size())
	}
	switch v.Aux {
	case intrinsic.Launch:
		return l.arguments
	case intrinsic.Params:
		return l.input.Params
	case intrinsic.Host:
		return l.host
	case intrinsic.Arena:
		if l.arenas[l.host] == 0 {
			l.arenas[l.host] = l.New(intrinsic.ArenaStateSize)
		}
		return l.arenas[l.host]
	case intrinsic.TeamMemory:
		return l.teamMemory
	case intrinsic.Lanes:
		return numLanes
	case intrinsic.Lane:
		return l.lane
	case intrinsic.HardwareThreads, intrinsic.HardwareTeams:
		return 1
	case intrinsic.Defers:
		l.skipsDeferred = true
		return 0
	case intrinsic.AnyLane:
		return args[0]
	case intrinsic.CallHost:
		return l.answer(abi.Request(args[0]), args[1], args[2])
	case intrinsic.LockWord:
		return l.lock(l.Text(args[0], int64(args[1])))
	case intrinsic.Variable:
		if v.Type == ir.Ptr {
			return l.onDevice(l.variableAt[args[0]], args[1] != 0)
		}
		return 0
	case intrinsic.HardwareThread, intrinsic.HardwareTeam, intrinsic.LockIndex, intrinsic.SharedFrame,
		intrinsic.MayVectorise, intrinsic.UsesThreadID, intrinsic.StartsRegion, intrinsic.ReserveArena,
		intrinsic.Barrier, intrinsic.Clock:
		return 0
	}
	panic(fmt.Sprintf("the oracle lacks the intrinsic %v", v.Aux))
}
