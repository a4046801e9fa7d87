package amdgpu

import (
	"errors"
	"fmt"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/plugins/amdgpu/internal/codeobject"
	"github.com/omptarget-go/omptarget/plugins/amdgpu/internal/hsa"
	"github.com/omptarget-go/omptarget/rtl"
)

func (e *engine) Launch(l *rtl.Launch) error {
	d := e.device
	if l.Function == nil {
		return fmt.Errorf("%w: the kernel exists only as Go code, which %s (%v) cannot run", rtl.ErrWrongImage, d.info.Name, d.targets[0])
	}
	f, ok := l.Function.(*function)
	if !ok || f.device != d {
		return fmt.Errorf("%w: the kernel was loaded on another device", rtl.ErrWrongImage)
	}
	err := f.check(l)
	if err == nil {
		err = e.dispatch(f, l.Args, f.privateSize+uint32(f.extraStack(l)), codeobject.Shape{Teams: uint32(l.Teams), Threads: uint32(l.Threads), TeamMemory: uint32(l.TeamMemory)})
	}
	if err != nil {
		return fmt.Errorf("cannot launch %s: %w", f.Name, err)
	}
	return nil
}

// check refuses a bad launch. The GPU would either fail a hardware queue over it, or not notice the mistake.
func (f *function) check(l *rtl.Launch) error {
	d := f.device
	switch static := uintptr(f.groupSize); {
	case f.module.unloaded.Load():
		return errors.New("its module has been unloaded")
	case l.Teams < 1 || l.Teams > d.info.MaxTeams:
		return fmt.Errorf("it can have 1 to %d teams, not %d", d.info.MaxTeams, l.Teams)
	case l.Threads < 1 || l.Threads > f.MaxThreads():
		return fmt.Errorf("a team can have 1 to %d threads, not %d", f.MaxThreads(), l.Threads)
	case static > d.maxTeamMemory || l.TeamMemory > d.maxTeamMemory-static:
		return fmt.Errorf("a team can have %d bytes of LDS, not %d static and %d dynamic ones", d.maxTeamMemory, static, l.TeamMemory)
	case f.dynamicStack && f.extraStack(l) > maxStack-min(uintptr(f.privateSize), maxStack):
		return fmt.Errorf("a thread can have %d bytes of stack, not %d static and %d dynamic ones", maxStack, f.privateSize, f.extraStack(l))
	}
	return f.Check(uint32(l.Threads), len(l.Args))
}

// extraStack returns the bytes of stack that each thread gets beyond what the compiler has counted.
func (f *function) extraStack(l *rtl.Launch) uintptr {
	if !f.dynamicStack {
		return 0
	}
	return max(l.Stack, dynamicStack)
}

func (e *engine) dispatch(f *function, args []byte, stack uint32, shape codeobject.Shape) error {
	d := e.device
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := e.waitForRoom(); err != nil {
		return err
	}
	r, err := e.ringWithRoom()
	if err != nil {
		return err
	}
	before := e.last
	o, err := d.newOp([2]*op{before}, f.kernargSize)
	if err != nil {
		return err
	}
	o.ring, o.kernel = r, f.Name
	f.Fill(o.buffer, args, shape)
	// The kernel must follow the engine's last op. If that op is in the same ring, the barrier bit of
	// the packet's header is enough. Otherwise a barrier packet waits for its signal.
	var barrier *hsa.Barrier
	if before != nil && before.ring != r {
		barrier = &hsa.Barrier{Dependencies: [5]hsa.Signal{before.signal}}
	}
	r.Submit(barrier, &hsa.Dispatch{
		Workgroup:   [3]uint16{uint16(shape.Threads), 1, 1},
		Grid:        [3]uint32{shape.Teams * shape.Threads, 1, 1},
		PrivateSize: stack,
		GroupSize:   f.groupSize + shape.TeamMemory,
		Kernel:      f.object,
		Kernarg:     uint64(raw.Address(o.buffer)),
		Completion:  o.signal,
	}, before != nil && before.ring == r)
	e.push(o)
	return nil
}
