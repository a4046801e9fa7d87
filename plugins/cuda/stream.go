package cuda

import (
	"context"
	"errors"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/plugins/cuda/internal/cu"
	"github.com/omptarget-go/omptarget/rtl"
)

// A stream is a CUDA stream, as an [rtl.Engine]. Its copies give the driver the host's address even
// if the memory is pinned, since the driver looks up the registration itself. The stream keeps no
// reference to that memory: its caller does, as [rtl.Queue] says.
type stream struct {
	*device
	handle cu.Stream
	busy   bool // it has been given work since the last wait
}

func (s *stream) enqueue(call string, f func() cu.Result) (cu.Result, error) {
	s.busy = true
	return s.do(call, f)
}

// An unsupportedCopy is the failure of a copy that may work if it is staged. The driver calls a copy
// invalid if someone has registered only a part of its host memory.
type unsupportedCopy struct{ error }

func (unsupportedCopy) Is(target error) bool { return target == errors.ErrUnsupported }

func (s *stream) copy(call string, f func() cu.Result) error {
	r, err := s.enqueue(call, f)
	if r == cu.ErrInvalidValue {
		return unsupportedCopy{err}
	}
	return err
}

func (s *stream) Upload(dst rtl.Ptr, src rtl.HostBuffer) error {
	return s.copy("cuMemcpyHtoDAsync", func() cu.Result {
		return s.api.CopyToDevice(cu.DevicePtr(dst), raw.Address(src.Bytes), uintptr(len(src.Bytes)), s.handle)
	})
}

func (s *stream) Download(dst rtl.HostBuffer, src rtl.Ptr) error {
	return s.copy("cuMemcpyDtoHAsync", func() cu.Result {
		return s.api.CopyToHost(raw.Address(dst.Bytes), cu.DevicePtr(src), uintptr(len(dst.Bytes)), s.handle)
	})
}

func (s *stream) UploadRect(dst rtl.Ptr, src rtl.HostBuffer, r rtl.Rect) error {
	host, device := sides(src, dst, r)
	return s.copyRect(cu.Copy2D{Src: host, Dst: device, Width: r.RowBytes, Height: r.Rows})
}

func (s *stream) DownloadRect(dst rtl.HostBuffer, src rtl.Ptr, r rtl.Rect) error {
	host, device := sides(dst, src, r)
	return s.copyRect(cu.Copy2D{Src: device, Dst: host, Width: r.RowBytes, Height: r.Rows})
}

func sides(b rtl.HostBuffer, p rtl.Ptr, r rtl.Rect) (host, device cu.Side) {
	return cu.Side{Type: cu.MemoryHost, Host: raw.Address(b.Bytes), Pitch: r.HostPitch},
		cu.Side{Type: cu.MemoryDevice, Device: cu.DevicePtr(p), Pitch: r.DevicePitch}
}

func (s *stream) copyRect(c cu.Copy2D) error {
	if min(c.Src.Pitch, c.Dst.Pitch) < c.Width || max(c.Src.Pitch, c.Dst.Pitch) > s.card.maxPitch {
		return errors.ErrUnsupported
	}
	return s.copy("cuMemcpy2DAsync", func() cu.Result { return s.api.Copy2D(c, s.handle) })
}

func (s *stream) Wait(ctx context.Context) error {
	if !s.busy {
		return s.lostError()
	}
	ended, err := s.await(ctx,
		func() cu.Result { return s.api.SynchronizeStream(s.handle) },
		func() cu.Result { return s.api.QueryStream(s.handle) })
	s.busy = !ended
	return err
}

// A marker is a CUDA event. A released marker is reused with its event. That is safe because the driver
// lets an event be recorded again while a stream still waits for its earlier recording.
type marker struct {
	device *device
	event  cu.Event
}

func (s *stream) Record() (rtl.Marker, error) {
	m, err := s.takeMarker()
	if err != nil {
		return nil, err
	}
	if _, err := s.enqueue("cuEventRecord", func() cu.Result { return s.api.Record(m.event, s.handle) }); err != nil {
		m.Release()
		return nil, err
	}
	return m, nil
}

func (s *stream) After(m rtl.Marker) error {
	_, err := s.enqueue("cuStreamWaitEvent", func() cu.Result { return s.api.WaitEvent(s.handle, m.(*marker).event) })
	return err
}

func (d *device) takeMarker() (m *marker, err error) {
	d.mu.Lock()
	if last := len(d.markers) - 1; last >= 0 {
		m, d.markers = d.markers[last], d.markers[:last]
	}
	d.mu.Unlock()
	if m != nil {
		return m, nil
	}
	m = &marker{device: d}
	return m, d.run("cuEventCreate", func() (r cu.Result) {
		m.event, r = d.api.NewEvent()
		return r
	})
}

func (m *marker) Wait(ctx context.Context) error {
	api := m.device.api
	_, err := m.device.await(ctx,
		func() cu.Result { return api.SynchronizeEvent(m.event) },
		func() cu.Result { return api.QueryEvent(m.event) })
	return err
}

func (m *marker) Release() {
	d := m.device
	d.mu.Lock()
	defer d.mu.Unlock()
	d.markers = append(d.markers, m)
}
