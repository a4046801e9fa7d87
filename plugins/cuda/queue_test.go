package cuda_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"
	"unsafe"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/testutil/standin"
	"github.com/omptarget-go/omptarget/rtl"
	"github.com/omptarget-go/omptarget/target"
)

func TestPageableMemoryIsStagedFromTheThreshold(t *testing.T) {
	for _, mode := range []standin.PageableMode{standin.PageableDeferred, standin.PageableBlocking} {
		t.Run(fmt.Sprint(mode), func(t *testing.T) {
			on(t, standin.CUDA{Pageable: mode}, func(r *rig) {
				x := make([]byte, 9*mib)
				for _, c := range []struct {
					threshold            envcfg.Bytes
					size, chunks, copies int
				}{{mib, mib - 1, 0, 1}, {mib, mib, 1, 1}, {mib, 9 * mib, 4, 5}, {0, 1, 1, 1}, {envcfg.Unlimited, 9 * mib, 0, 1}} {
					r.settings.CUDAStageFrom = c.threshold
					d := r.open(0)
					q, p := r.queue(d), r.alloc(d, rtl.DeviceMemory, c.size)
					calls := r.calls(func() { r.roundTrip(q, p, x[:c.size]) })
					if calls["cuMemHostAlloc"] != c.chunks || calls["cuMemcpyHtoDAsync_v2"] != c.copies || calls["cuMemcpyDtoHAsync_v2"] != c.copies {
						r.Errorf("%+v: the calls were %v", c, calls)
					}
				}
			})
		})
	}
}

func TestRectIsOneCopyUnlessItsPitchIsRefused(t *testing.T) {
	on(t, standin.CUDA{}, func(r *rig) {
		d, x := r.open(0), pages(1)
		q, p := r.queue(d), r.alloc(d, rtl.DeviceMemory, page)
		for rect, rowCopies := range map[rtl.Rect]int{
			{Rows: 9, RowBytes: 8, HostPitch: 100, DevicePitch: 16}: 0,
			{Rows: 1, RowBytes: 8}: 1,
			{Rows: 1, RowBytes: 8, HostPitch: 8, DevicePitch: 1<<31 + 1}: 1,
		} {
			calls := r.calls(func() {
				r.ok(q.UploadRect(p, pageable(scramble(x)[:(rect.Rows-1)*rect.HostPitch+rect.RowBytes]), rect))
				r.wait(q)
			})
			if calls["cuMemcpyHtoDAsync_v2"] != rowCopies || calls["cuMemcpy2DAsync_v2"] != 1-rowCopies {
				r.Errorf("%+v: the calls were %v", rect, calls)
			}
			for i := range rect.Rows {
				r.holds(p+rtl.Ptr(i*rect.DevicePitch), x[i*rect.HostPitch:][:rect.RowBytes])
			}
		}
	})
}

func TestPeerCopies(t *testing.T) {
	for _, none := range []bool{false, true} {
		t.Run(fmt.Sprint("NoPeers=", none), func(t *testing.T) {
			on(t, standin.CUDA{GPUs: 2, NoPeers: none}, func(r *rig) {
				from, x := r.open(1), pages(1)
				src := r.alloc(from, rtl.DeviceMemory, page)
				r.cu.Write(uintptr(src), x)
				// The second runtime finds access enabled already, and the third has the same GPU.
				for _, to := range []driver{r.open(0), r.open(0), r.open(1)} {
					q, dst := r.queue(to), r.alloc(to, rtl.DeviceMemory, page)
					r.ok(errors.Join(q.CopyFromPeer(dst, from, src, 100), q.CopyFromPeer(dst+100, from, src+100, uintptr(page-100))))
					r.wait(q)
					r.holds(dst, x)
					fails(r, q.CopyFromPeer(dst, struct{ rtl.Driver }{}, src, 1), errors.ErrUnsupported)
				}
				if got, want := r.cu.Calls("cuCtxEnablePeerAccess"), map[bool]int{false: 2}[none]; got != want {
					r.Errorf("access was enabled %d times, want %d", got, want)
				}
			})
		})
	}
}

func TestContextEndsAWait(t *testing.T) {
	on(t, standin.CUDA{}, func(r *rig) {
		r.settings.CUDAStageFrom = 0
		d, x := r.open(0), make([]byte, 3*mib)
		q, p := r.queue(d), r.alloc(d, rtl.DeviceMemory, len(x))
		r.cu.Hold()
		r.ok(q.Fill(p, 7, uintptr(len(x))))
		m, err := q.Record()
		r.ok(errors.Join(err, q.Download(pageable(x), p)))
		defer m.Release()
		for _, wait := range []func(context.Context) error{m.Wait, q.Wait} {
			ctx, cancel := context.WithTimeout(context.Background(), 2*time.Millisecond)
			fails(r, wait(ctx), context.DeadlineExceeded)
			cancel()
		}
		r.cu.Release()
		r.ok(errors.Join(m.Wait(r.Context()), q.Wait(r.Context())))
		if bytes.Count(x, []byte{7}) != len(x) {
			r.Error("the download is incomplete after a second wait")
		}
	})
}

func TestFewWaitersSpinInTheDriver(t *testing.T) {
	on(t, standin.CUDA{}, func(r *rig) {
		runtime.GOMAXPROCS(4)
		d := r.open(0)
		p := r.alloc(d, rtl.DeviceMemory, 16)
		r.cu.Hold()
		var wg sync.WaitGroup
		for i := range rtl.Ptr(16) {
			q := r.queue(d)
			r.ok(q.Fill(p+i, 1, 1))
			wg.Go(func() {
				if err := q.Wait(context.Background()); err != nil {
					r.Error(err)
				}
			})
		}
		for r.cu.Calls("cuStreamQuery") < 100 && r.cu.Calls("cuStreamSynchronize") <= 2 {
			runtime.Gosched()
		}
		if n := r.cu.Calls("cuStreamSynchronize"); n > 2 {
			r.Errorf("%d of 16 waiters spin on 4 cores", n)
		}
		r.cu.Release()
		wg.Wait()
		r.holds(p, bytes.Repeat([]byte{1}, 16))
	})
}

func (r *rig) currentContext() (context uintptr) {
	r.application("cuCtxGetCurrent").Call(uintptr(unsafe.Pointer(&context)))
	return context
}

func TestInteropLendsTheStreamInItsContext(t *testing.T) {
	on(t, standin.CUDA{GPUs: 2}, func(r *rig) {
		rt, x := r.runtime(), []byte("abcd")
		first, second := r.device(rt, 0), r.device(rt, 1)
		r.mapIn(second, x)
		r.ok(target.Interop(second, func(n target.Native) error {
			// Work on another device must not take the context away.
			r.mapIn(first, x)
			r.mapOut(first, x)
			if n.Runtime != "cuda" || n.Device != 1 || n.Context != r.currentContext() {
				r.Errorf("the handles are %+v, and the context is %#x", n, r.currentContext())
			}
			r.application("cuMemsetD8Async").CallRaw(raw.Address(target.MappedSlice(second, x)), 'x', 2, n.Queue)
			return nil
		}))
		if n := r.cu.Pending(); n != 0 {
			r.Errorf("%d operations are pending", n)
		}
		r.ok(second.Exit(target.Slice(target.From, x)))
		if string(x) != "xxcd" {
			r.Errorf("got %q", x)
		}
	})
}

func TestThreadsContextIsNeverAssumed(t *testing.T) {
	on(t, standin.CUDA{GPUs: 2}, func(r *rig) {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		d, other := r.open(0), r.queue(r.open(1))
		q, p := r.queue(d), r.alloc(d, rtl.DeviceMemory, page)
		var theirs uintptr
		r.ok(other.Interop(func(n rtl.Native) error { theirs = n.Context; return nil }))
		for _, context := range []uintptr{theirs, 0, theirs} {
			r.application("cuCtxSetCurrent").CallRaw(context)
			r.roundTrip(q, p, pages(1))
			if context != 0 && r.currentContext() != context {
				r.Error("the application has lost its current context")
			}
		}
	})
}
