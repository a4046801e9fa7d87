package rtl

import (
	"runtime"

	"github.com/omptarget-go/omptarget/internal/base/workers"
)

// A Kernel identifies a kernel across its launches, and remembers how long they took on the host.
// It must not be copied after its first launch.
type Kernel struct {
	Name string

	cost workers.Cost
}

// A Body is the Go form of a kernel, bound to the arguments of one launch.
type Body interface {
	// Do runs all threads of one team. It does not panic.
	Do(team int)
	// Done is the kernel's last step, after all teams. It does not panic.
	Done()
}

// A Launch is one run of a kernel. The caller keeps it unchanged until its queue has been waited for.
type Launch struct {
	Kernel         *Kernel
	Teams, Threads int // at least 1 each
	Iterations     int // the trip count of the kernel's loop, or 0

	// Body is the Go form. It is set if Function is not, and only for a device with [Info.RunsGo].
	Body Body
	// Function is the compiled kernel. Args are its parameters, laid out like the
	// fields of a C struct. The wrong number of bytes is an error where the driver can tell.
	Function Function
	Args     []byte
	// TeamMemory is the bytes of dynamic shared memory (LDS) that each team gets.
	TeamMemory uintptr
	// Stack is the bytes of stack that each thread needs if the kernel recurses, or 0.
	Stack uintptr
}

// RunOnHost runs the Go form of the kernel on the host's cores, and returns when it has ended.
// A kernel whose earlier launches were very short runs on the calling goroutine alone.
// RunOnHost panics if l has no Go form.
func (l *Launch) RunOnHost() {
	if l == nil || l.Kernel == nil || l.Body == nil || l.Teams < 1 {
		panic("rtl: RunOnHost needs a Kernel, a Body and at least one team")
	}
	l.Kernel.cost.Each(l.Teams, l.Body, max(l.Iterations, l.Teams))
	l.Body.Done()
}

// HostInfo describes the host's cores as RunOnHost uses them. A team is the unit
// of scheduling, and there are a few for each core to even out the load. A team has one thread
// by default, because on the host more threads help only a kernel that needs a barrier.
func HostInfo() Info {
	cores := runtime.GOMAXPROCS(0)
	arch := runtime.GOARCH
	switch arch { // LLVM's names
	case "amd64":
		arch = "x86_64"
	case "arm64":
		arch = "aarch64"
	}
	return Info{Name: "host", UID: "HOST", Arch: arch, Cores: cores,
		Teams: 4 * cores, Threads: 1, MaxTeams: 1 << 16, MaxThreads: 1024, UnifiedMemory: true, RunsGo: true}
}
