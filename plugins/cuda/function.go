package cuda

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/omptarget-go/omptarget/plugins/cuda/internal/cu"
	"github.com/omptarget-go/omptarget/rtl"
)

// A function is a kernel of a loaded module.
type function struct {
	device        *device
	handle        cu.Function
	name          string
	maxThreads    int
	maxTeamMemory uintptr // the most dynamic shared memory that the card can give this kernel

	// argsSize is the offset at which the last parameter ends. A Go struct may have padding after
	// that, and the driver refuses a launch that includes the padding. Before CUDA 12.4 the driver
	// cannot report the size, so it is 0 until a launch has had to find it by trying.
	argsSize atomic.Int64

	mu          sync.Mutex     // held while sharedLimit is raised
	sharedLimit atomic.Uintptr // the dynamic shared memory that the driver allows the kernel now
}

// padded returns the largest size that alignment can give a struct whose fields end at size.
func padded(size int) int { return (size + 7) &^ 7 }

func (f *function) MaxThreads() int { return f.maxThreads }

// queryLimits asks the driver for the kernel's limits, and for the size of its parameters.
func (f *function) queryLimits() (err error) {
	d := f.device
	attribute := func(a cu.FunctionAttribute) uintptr {
		var value int32
		if err == nil {
			err = d.run("cuFuncGetAttribute", func() (r cu.Result) {
				value, r = d.api.FunctionAttribute(f.handle, a)
				return r
			})
		}
		return uintptr(value)
	}
	f.maxThreads = int(attribute(cu.FunctionMaxThreads))
	allowed, static := attribute(cu.FunctionMaxDynamicShared), attribute(cu.FunctionStaticShared)
	f.sharedLimit.Store(allowed)
	f.maxTeamMemory = max(allowed+static, d.card.maxTeamMemory) - static
	if err != nil || !d.api.HasParameterInfo() {
		return err
	}
	return d.run("cuFuncGetParamInfo", f.measureParameters)
}

// measureParameters sets argsSize. The driver marks the end of the parameters by refusing the next index.
func (f *function) measureParameters() cu.Result {
	var end uintptr
	for i := 0; ; i++ {
		offset, size, r := f.device.api.Parameter(f.handle, i)
		if r == cu.ErrInvalidValue {
			f.argsSize.Store(int64(end))
			return cu.Success
		} else if r != cu.Success {
			return r
		}
		end = max(end, offset+size)
	}
}

// raiseSharedLimit lets the kernel have more dynamic shared memory than the default of 48 KiB.
func (f *function) raiseSharedLimit(teamMemory uintptr) error {
	if teamMemory > f.maxTeamMemory {
		return fmt.Errorf("%d bytes of team memory are more than the %d that it can have", teamMemory, f.maxTeamMemory)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if teamMemory <= f.sharedLimit.Load() {
		return nil
	}
	d := f.device
	err := d.run("cuFuncSetAttribute", func() cu.Result {
		return d.api.SetFunctionAttribute(f.handle, cu.FunctionMaxDynamicShared, int32(teamMemory))
	})
	if err == nil {
		f.sharedLimit.Store(teamMemory)
	}
	return err
}

// growStack raises the context's stack limit to size. A kernel that recurses gets no more stack than
// that limit. growStack never lowers the limit, since other libraries share the context.
func (d *device) growStack(size uintptr) error {
	d.stackMu.Lock()
	defer d.stackMu.Unlock()
	var limit uintptr
	err := d.run("cuCtxGetLimit", func() (r cu.Result) {
		limit, r = d.api.StackLimit()
		return r
	})
	if err == nil && limit < size {
		err = d.run("cuCtxSetLimit", func() cu.Result { return d.api.SetStackLimit(size) })
	}
	if err == nil {
		d.stack.Store(max(limit, size))
	}
	return err
}

func (s *stream) launch(l *rtl.Launch) error {
	f, ok := l.Function.(*function)
	switch {
	case l.Function == nil:
		return fmt.Errorf("%w: the kernel is Go code, and the device is %s", rtl.ErrWrongImage, s.card.Arch)
	case !ok || f.device != s.device:
		return errors.New("the kernel was loaded on another device")
	}
	if err := f.launch(s, l); err != nil {
		return fmt.Errorf("kernel %s: %w", f.name, err)
	}
	return nil
}

func (f *function) launch(s *stream, l *rtl.Launch) error {
	args, size := l.Args, int(f.argsSize.Load())
	measured := size > 0 || s.api.HasParameterInfo()
	switch {
	case l.Teams < 1 || l.Teams > s.card.MaxTeams:
		return fmt.Errorf("it cannot have %d teams, only 1 to %d", l.Teams, s.card.MaxTeams)
	case l.Threads < 1 || l.Threads > f.maxThreads:
		return fmt.Errorf("it cannot have %d threads in a team, only 1 to %d", l.Threads, f.maxThreads)
	case measured && (len(args) < size || len(args) > padded(size)):
		return fmt.Errorf("it takes %d bytes of arguments, and was given %d", size, len(args))
	case measured:
		args = args[:size]
	}
	if l.TeamMemory > f.sharedLimit.Load() {
		if err := f.raiseSharedLimit(l.TeamMemory); err != nil {
			return err
		}
	}
	if l.Stack > f.device.stack.Load() {
		if err := f.device.growStack(l.Stack); err != nil {
			return err
		}
	}
	_, err := s.enqueue("cuLaunchKernel", func() cu.Result {
		launch := func(size int) cu.Result {
			return s.api.Launch(f.handle, uint32(l.Teams), uint32(l.Threads), uint32(l.TeamMemory), s.handle, args[:size])
		}
		r := launch(len(args))
		if r == cu.ErrLaunchOutOfResources && !measured {
			// A refused launch does nothing, so the padding can be found by trying.
			for size := len(args) - 1; size > 0 && padded(size) >= len(args) && r == cu.ErrLaunchOutOfResources; size-- {
				r = launch(size)
				if r == cu.Success {
					f.argsSize.Store(int64(size))
				}
			}
		}
		return r
	})
	return err
}
