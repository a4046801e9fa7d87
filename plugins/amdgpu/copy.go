package amdgpu

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/plugins/amdgpu/internal/hsa"
	"github.com/omptarget-go/omptarget/rtl"
)

// onDevice and onHost describe the two sides of a copy. ROCr picks a DMA engine by the agents of the two
// sides. Naming the CPU for the host's side gets one DMA engine for each direction, and leaves the
// compute units to the kernels.
func (d *device) onDevice(p rtl.Ptr) hsa.Place { return hsa.Place{Address: uintptr(p), Agent: d.agent} }
func (d *device) onHost(p rtl.Ptr) hsa.Place {
	return hsa.Place{Address: uintptr(p), Agent: d.host.owner}
}

func (e *engine) Upload(dst rtl.Ptr, src rtl.HostBuffer) error {
	return e.copyHost(e.device.onDevice(dst), e.device.onHost(src.Pinned), src.Bytes)
}

func (e *engine) Download(dst rtl.HostBuffer, src rtl.Ptr) error {
	return e.copyHost(e.device.onHost(dst.Pinned), e.device.onDevice(src), dst.Bytes)
}

// maxBlits is how many copies within a device may be pending. ROCr runs such copies as kernels, called
// blits, in a queue with room for 32. It waits for room in a loop that never ends if the GPU is lost.
const maxBlits = 24

func (e *engine) Copy(dst, src rtl.Ptr, size uintptr) error {
	if size == 0 {
		return nil // ROCr would never signal it.
	}
	d := e.device
	d.blitMu.Lock()
	defer d.blitMu.Unlock()
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.blits) == maxBlits {
		if err := d.await(context.Background(), d.blits[0]); err != nil {
			return err
		}
	}
	o, err := e.newCopy(0)
	if err == nil {
		err = e.submitCopy(o, d.onDevice(dst), d.onDevice(src), size)
	}
	if err == nil {
		d.blits = append(d.blits, o)
	}
	return err
}

func (e *engine) CopyFromPeer(dst rtl.Ptr, peer rtl.Driver, src rtl.Ptr, size uintptr) error {
	d := e.device
	from, ok := peer.(*device)
	switch {
	case ok && from.agent == d.agent:
		return e.Copy(dst, src, size)
	case !ok || !d.allowPeer(from.agent, dst) || !from.allowPeer(d.agent, src):
		return errors.ErrUnsupported
	}
	if size == 0 {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	o, err := e.newCopy(0)
	if err != nil {
		return err
	}
	o.betweenGPUs = true
	losses.crossing.Add(1)
	if err := cmp.Or(d.lost(), from.lost()); err != nil {
		d.drop(o)
		return err
	}
	return e.submitCopy(o, d.onDevice(dst), from.onDevice(src), size)
}

// Fill uploads a short run of the value, and doubles it on the device. ROCr's own fill blocks
// its caller, cannot be ordered by a signal, and takes whole words only.
func (e *engine) Fill(dst rtl.Ptr, value byte, size uintptr) error {
	run := min(size, bufferSlab)
	err := e.uploadRun(dst, value, run)
	for done := run; done < size && err == nil; done *= 2 {
		err = e.Copy(dst+rtl.Ptr(done), dst, min(done, size-done))
	}
	return err
}

// uploadRun uploads size bytes that all have one value, from a kernarg buffer.
func (e *engine) uploadRun(dst rtl.Ptr, value byte, size uintptr) error {
	if size == 0 {
		return nil
	}
	d := e.device
	d.mu.Lock()
	defer d.mu.Unlock()
	o, err := e.newCopy(size)
	if err != nil {
		return err
	}
	raw.Fill(o.buffer, value)
	return e.submitCopy(o, d.onDevice(dst), hsa.Place{Address: raw.Address(o.buffer), Agent: d.kernarg.owner}, size)
}

func (e *engine) copyHost(dst, src hsa.Place, host []byte) error {
	if len(host) == 0 {
		return nil
	}
	e.device.mu.Lock()
	defer e.device.mu.Unlock()
	o, err := e.newCopy(0)
	if err != nil {
		return err
	}
	o.host = host
	return e.submitCopy(o, dst, src, uintptr(len(host)))
}

// newCopy returns an op that depends on the engine's last op. The caller holds the device's mutex.
func (e *engine) newCopy(bufferSize uintptr) (*op, error) {
	if err := e.waitForRoom(); err != nil {
		return nil, err
	}
	return e.device.newOp([2]*op{e.last}, bufferSize)
}

func (e *engine) submitCopy(o *op, dst, src hsa.Place, size uintptr) error {
	o.dst, o.src, o.size = dst.Address, src.Address, size
	if err := e.submit(o, func(after hsa.Signal) error { return hsa.Copy(dst, src, size, after, o.signal) }); err != nil {
		return fmt.Errorf("cannot copy %d bytes: %w", size, err)
	}
	return nil
}

// submit gives a copy to the driver through call. It unlocks the device's mutex meanwhile, because the
// call blocks while the DMA engine is full. An op depends only on ops whose submission has returned. So a
// DMA engine, which works in order, never waits for a copy that is behind the waiting one.
func (e *engine) submit(o *op, call func(after hsa.Signal) error) error {
	d := e.device
	after := signalOf(o.deps[0])
	d.mu.Unlock()
	err := call(after)
	d.mu.Lock()
	if err != nil {
		d.drop(o)
		return err
	}
	e.push(o)
	return nil
}
