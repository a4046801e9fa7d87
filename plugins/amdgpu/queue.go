package amdgpu

import (
	"context"
	"errors"
	"runtime"

	"github.com/omptarget-go/omptarget/rtl"
)

// A queue is an engine whose copies can take any host memory.
type queue struct {
	engine
	transfers *rtl.Transfers
}

func (d *device) newQueue() *queue {
	q := &queue{engine: engine{device: d}}
	q.transfers = d.transfers.NewTransfers(&q.engine)
	return q
}

func (q *queue) Upload(dst rtl.Ptr, src rtl.HostBuffer) error { return q.transfers.Upload(dst, src) }
func (q *queue) Download(dst rtl.HostBuffer, src rtl.Ptr) error {
	return q.transfers.Download(dst, src)
}
func (q *queue) UploadRect(dst rtl.Ptr, src rtl.HostBuffer, r rtl.Rect) error {
	return q.transfers.UploadRect(dst, src, r)
}
func (q *queue) DownloadRect(dst rtl.HostBuffer, src rtl.Ptr, r rtl.Rect) error {
	return q.transfers.DownloadRect(dst, src, r)
}
func (q *queue) Wait(ctx context.Context) error { return q.transfers.Wait(ctx) }
func (q *queue) Record() (rtl.Marker, error)    { return q.transfers.Record() }
func (q *queue) After(m rtl.Marker) error       { return q.transfers.After(m) }

func (q *queue) Close() error {
	err := q.engine.Wait(context.Background())
	if q.device.lost() != nil {
		err = nil // Every wait has reported the loss already, and the pending ops will never end.
	}
	return errors.Join(err, q.transfers.Close())
}

// Interop gives use the agent, but no hardware queue: engines share those, and only the plugin may write to them.
func (q *queue) Interop(use func(rtl.Native) error) error {
	m, err := q.Record()
	if err != nil {
		return err
	}
	defer m.Release()
	if err := m.Wait(context.Background()); err != nil {
		return err
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	return use(rtl.Native{Runtime: "hsa", Device: uintptr(q.device.agent)})
}
