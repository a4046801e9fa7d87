package amdgpu

import (
	"errors"
	"fmt"
	"math"

	"github.com/omptarget-go/omptarget/plugins/amdgpu/internal/hsa"
	"github.com/omptarget-go/omptarget/rtl"
)

// maxPitch is the largest pitch that the DMA engines of all GPUs take. Rows that lie further apart
// are necessarily few, so copying them one by one costs little.
const maxPitch = 1 << 28

func (e *engine) UploadRect(dst rtl.Ptr, src rtl.HostBuffer, r rtl.Rect) error {
	return e.copyRect(hsa.HostToDevice, dst, src, r)
}

func (e *engine) DownloadRect(dst rtl.HostBuffer, src rtl.Ptr, r rtl.Rect) error {
	return e.copyRect(hsa.DeviceToHost, src, dst, r)
}

func (e *engine) copyRect(direction hsa.Direction, device rtl.Ptr, host rtl.HostBuffer, r rtl.Rect) error {
	dst, src := hsa.Rows{Address: uintptr(device), Pitch: r.DevicePitch}, hsa.Rows{Address: uintptr(host.Pinned), Pitch: r.HostPitch}
	if direction == hsa.DeviceToHost {
		dst, src = src, dst
	}
	// A DMA engine takes only pitches that are multiples of four bytes. For any other pitch make four
	// copies, each of every fourth row, whose pitch is then four times as large.
	step := uintptr(1)
	if !dst.Fit(r.RowBytes) || !src.Fit(r.RowBytes) {
		step = hsa.RectUnit
	}
	if r.Rows > math.MaxUint32 || min(dst.Pitch, src.Pitch) < r.RowBytes || max(dst.Pitch, src.Pitch) > maxPitch/step {
		return errors.ErrUnsupported
	}
	e.device.mu.Lock()
	defer e.device.mu.Unlock()
	for first := range min(step, r.Rows) {
		o, err := e.newCopy(0)
		if err != nil {
			return err
		}
		some := func(all hsa.Rows) hsa.Rows {
			return hsa.Rows{Address: all.Address + first*all.Pitch, Pitch: step * all.Pitch}
		}
		part := hsa.Rect{Direction: direction, Dst: some(dst), Src: some(src), Width: uint32(r.RowBytes), Height: uint32((r.Rows - first + step - 1) / step)}
		o.host, o.dst, o.src = host.Bytes, dst.Address, src.Address
		o.size = (r.Rows-1)*max(dst.Pitch, src.Pitch) + r.RowBytes
		err = e.submit(o, func(after hsa.Signal) error { return e.device.agent.CopyRect(part, after, o.signal) })
		if err != nil && first == 0 {
			// ROCr cannot be asked whether it copies rectangles. If the cause is
			// something else, the row-by-row copies will report it.
			return errors.ErrUnsupported
		} else if err != nil {
			return fmt.Errorf("cannot copy %d rows: %w", r.Rows, err)
		}
	}
	return nil
}
