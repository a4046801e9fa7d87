package cuda

import (
	"context"
	"errors"

	"github.com/omptarget-go/omptarget/plugins/cuda/internal/cu"
	"github.com/omptarget-go/omptarget/rtl"
)

// A queue is a CUDA stream whose copies go through [rtl.Transfers], so that they can take any host memory.
type queue struct {
	*rtl.Transfers
	stream *stream
}

var _ interface {
	rtl.Queue
	rtl.RectCopier
	rtl.PeerCopier
	rtl.Filler
	rtl.Recorder
	rtl.Interoper
} = queue{}

func (d *device) NewQueue() (rtl.Queue, error) {
	s := &stream{device: d}
	err := d.run("cuStreamCreate", func() (r cu.Result) {
		s.handle, r = d.api.NewStream()
		return r
	})
	if err != nil {
		return nil, err
	}
	return queue{d.policy.NewTransfers(s), s}, nil
}

func (q queue) Close() error {
	s := q.stream
	_ = s.Wait(context.Background()) // Nobody wants the outcome of work that is still pending.
	return errors.Join(q.Transfers.Close(),
		s.cleanUp("cuStreamDestroy", func() cu.Result { return s.api.DestroyStream(s.handle) }))
}

func (q queue) Copy(dst, src rtl.Ptr, size uintptr) error {
	s := q.stream
	_, err := s.enqueue("cuMemcpyDtoDAsync", func() cu.Result {
		return s.api.CopyOnDevice(cu.DevicePtr(dst), cu.DevicePtr(src), size, s.handle)
	})
	return err
}

func (q queue) CopyFromPeer(dst rtl.Ptr, peer rtl.Driver, src rtl.Ptr, size uintptr) error {
	s := q.stream
	from, ok := peer.(*device)
	if !ok {
		return errors.ErrUnsupported
	}
	if err := from.lostError(); err != nil {
		return err
	}
	if from.id == s.id { // The same GPU in another runtime.
		return q.Copy(dst, src, size)
	}
	s.enablePeerAccess(from.primary)
	_, err := s.enqueue("cuMemcpyPeerAsync", func() cu.Result {
		return s.api.CopyPeer(cu.DevicePtr(dst), s.context, cu.DevicePtr(src), from.context, size, s.handle)
	})
	return err
}

func (q queue) Fill(dst rtl.Ptr, value byte, size uintptr) error {
	s := q.stream
	_, err := s.enqueue("cuMemsetD8Async", func() cu.Result { return s.api.Fill(cu.DevicePtr(dst), value, size, s.handle) })
	return err
}

func (q queue) Launch(l *rtl.Launch) error { return q.stream.launch(l) }

func (q queue) Interop(use func(rtl.Native) error) (err error) {
	s := q.stream
	_, failed := s.enqueue("", func() cu.Result {
		err = use(rtl.Native{Runtime: "cuda", Device: uintptr(s.id), Context: uintptr(s.context), Queue: uintptr(s.handle)})
		return cu.Success
	})
	if failed != nil {
		return failed
	}
	return err
}
