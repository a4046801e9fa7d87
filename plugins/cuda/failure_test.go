package cuda_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/omptarget-go/omptarget/internal/testutil/standin"
	"github.com/omptarget-go/omptarget/rtl"
)

func TestStickyErrorFailsEveryoneWithTheFirstCause(t *testing.T) {
	machine, ptx := withProbes(t, standin.CUDA{})
	on(t, machine, func(r *rig) {
		r.settings.CUDAStageFrom = 0
		d, x, locked := r.open(0), make([]byte, 3*mib), pages(1)
		p, q := r.alloc(d, rtl.DeviceMemory, len(x)), r.queue(d)
		module := r.load(d, ptx)
		f := r.function(module, "probe_step")
		_, err := d.Lock(locked)
		r.ok(err)

		r.cu.Hold()
		r.cu.StickyError(illegalAddress)
		r.ok(q.Fill(p, 1, uintptr(len(x))))
		m, err := q.Record()
		r.ok(errors.Join(err, q.Download(pageable(x), p)))
		defer m.Release()
		waits := []func(context.Context) error{m.Wait, q.Wait}
		for range 4 {
			follower := r.queue(d)
			r.ok(errors.Join(follower.After(m), follower.Fill(p, 2, 1)))
			waits = append(waits, follower.Wait)
		}
		errs := make([]error, len(waits))
		var wg sync.WaitGroup
		for i, wait := range waits {
			wg.Go(func() { errs[i] = wait([]context.Context{context.Background(), r.Context()}[i%2]) })
		}
		r.cu.Release()
		wg.Wait()
		if bytes.Count(x, []byte{0}) != len(x) {
			r.Error("a download behind the failure has written the host's memory")
		}

		second := func(_ any, err error) error { return err }
		errs = append(errs, q.Wait(context.Background()), m.Wait(context.Background()), q.Upload(p, pageable(x)), q.Launch(step(f, 0, 0, 0)),
			q.Interop(nil), second(q.Record()), second(d.Alloc(rtl.HostMemory, 1)), second(d.NewQueue()), second(d.Lock(x)),
			second(d.Load(ptx)), second(module.Function("probe_shape")))
		fails(r, errs[0], nil, "CUDA_ERROR_ILLEGAL_ADDRESS")
		for i, err := range errs {
			if !errors.Is(err, errs[0]) {
				r.Errorf("call %d gives %v", i, err)
			}
		}
		r.ok(d.Unlock(locked))
	})
}

func TestFailedWaitStillOutlastsTheWork(t *testing.T) {
	on(t, standin.CUDA{}, func(r *rig) {
		d := r.open(0)
		q, p := r.queue(d), r.alloc(d, rtl.DeviceMemory, page)
		r.ok(q.Fill(p, 1, 1))
		r.cu.Fail("cuStreamSynchronize", 1, unknownError)
		fails(r, q.Wait(context.Background()), nil, "999")
		if r.cu.Pending() != 0 {
			r.Error("the work is still pending")
		}
		r.roundTrip(q, p, pages(1))
	})
}

// A workload uses every call of the plugin, stops at the first failure, and releases what it has.
type workload struct {
	err  error
	undo []func() error
}

// do runs f unless something has failed, and undo later if f has worked.
func (w *workload) do(f, undo func() error) {
	if w.err == nil {
		w.err = f()
		if w.err == nil && undo != nil {
			w.undo = append(w.undo, undo)
		}
	}
}

func (w *workload) open(plugin rtl.Plugin, index int) (d rtl.Driver) {
	w.do(func() (err error) { d, err = plugin.Open(index); return err }, func() error { return d.Close() })
	return d
}

func (w *workload) alloc(d rtl.Driver, kind rtl.Kind, size uintptr) (p rtl.Ptr) {
	w.do(func() (err error) { p, err = d.Alloc(kind, size); return err }, func() error { return d.Free(kind, p, size) })
	return p
}

func (w *workload) queue(d rtl.Driver) (q rtl.Queue) {
	w.do(func() (err error) { q, err = d.NewQueue(); return err }, func() error { return errors.Join(q.Wait(context.Background()), q.Close()) })
	return q
}

// run leaves in the last bytes of x what the first ones had.
func (w *workload) run(plugin rtl.Plugin, ptx, x []byte) error {
	const size = 64
	w.do(func() error { _, err := plugin.Devices(); return err }, nil)
	d, peer := w.open(plugin, 0), w.open(plugin, 1)
	a, b := w.alloc(d, rtl.DeviceMemory, 3*mib), w.alloc(d, rtl.SharedMemory, size)
	c := w.alloc(peer, rtl.DeviceMemory, size)
	w.do(func() error { _, err := d.(driver).Lock(x[:size/2]); return err }, func() error { return d.(driver).Unlock(x[:size/2]) })
	var module rtl.Module
	var f rtl.Function
	w.do(func() (err error) { module, err = d.(driver).Load(ptx); return err }, func() error { return module.Unload() })
	w.do(func() (err error) { f, err = module.Function("probe_step"); return err }, nil)
	w.do(func() error { _, _, err := module.Variable("probe_bias"); return err }, nil)
	first, second, third := w.queue(d), w.queue(d), w.queue(peer)
	var m rtl.Marker
	w.do(func() error { return first.Upload(a, pageable(x[:3*mib])) }, nil)
	w.do(func() error { return first.(queue).Fill(b, 0, size) }, nil)
	w.do(func() (err error) { m, err = first.(queue).Record(); return err }, func() error { m.Release(); return nil })
	for _, f := range []func() error{
		func() error { return second.(queue).After(m) },
		func() error {
			l := step(f, b, a, size/4)
			l.TeamMemory = 60 * kib
			return second.Launch(l)
		},
		func() error { return second.Copy(a, b, size) },
		func() error { return m.Wait(context.Background()) },
		func() error { return second.Wait(context.Background()) },
		func() error { return third.(queue).CopyFromPeer(c, d, a, size) },
		func() error {
			return third.(queue).DownloadRect(pageable(x[len(x)-size:]), c, rtl.Rect{Rows: 2, RowBytes: size / 2, HostPitch: size / 2, DevicePitch: size / 2})
		},
		func() error { return third.Wait(context.Background()) },
	} {
		w.do(f, nil)
	}
	if w.err == nil && !bytes.Equal(x[:size], x[len(x)-size:]) {
		w.err = errWrongResult
	}
	for _, undo := range slices.Backward(w.undo) {
		w.err = cmp.Or(w.err, undo())
	}
	return w.err
}

var errWrongResult = errors.New("the result is wrong")

func TestEveryCallFailsInTurn(t *testing.T) {
	// A failure of these calls need not be reported: the plugin can do without them, or has a fallback.
	dispensable := []string{"cuCtxPopCurrent_v2", "cuDeviceCanAccessPeer", "cuCtxEnablePeerAccess", "cuMemHostAlloc",
		"cuCtxGetCurrent", "cuCtxSetCurrent", "cuCtxPushCurrent_v2"}
	for _, status := range []standin.Status{unknownError, illegalAddress} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			machine, ptx := withProbes(t, standin.CUDA{GPUs: 2})
			on(t, machine, func(r *rig) {
				x, reached := make([]byte, 3*mib+64), map[string]bool{}
				// Each run starts on one thread without a context, and so makes the same calls.
				runtime.LockOSThread()
				defer runtime.UnlockOSThread()
				for n := 1; ; n++ {
					r.application("cuCtxSetCurrent").CallRaw(0)
					scramble(x[:64])
					r.cu.Fail("", n, status)
					var err error
					calls := r.calls(func() { err = new(workload).run(r.plugin(), ptx, x) })
					call := r.cu.Failed()
					if call == "" {
						r.ok(err)
						break
					}
					reached[call] = true
					switch {
					case err != nil && !strings.Contains(err.Error(), fmt.Sprint(uint32(status))):
						r.Errorf("failing call %d, %s, gives %v", n, call, err)
					case err == nil && status == unknownError && !slices.Contains(dispensable, call):
						r.Errorf("failing call %d, %s, goes unnoticed", n, call)
					}
					if call == "cuDevicePrimaryCtxRetain" {
						calls[call]--
					}
					if r.cu.Pending() != 0 || len(r.cu.Live()) > 0 || calls["cuDevicePrimaryCtxRetain"] != calls["cuDevicePrimaryCtxRelease_v2"] {
						r.Fatalf("failing call %d, %s, leaves %d operations and %q after the calls %v", n, call, r.cu.Pending(), r.cu.Live(), calls)
					}
				}
				if len(reached) < 45 {
					r.Errorf("only these calls were failed: %v", reached)
				}
			})
		})
	}
}
