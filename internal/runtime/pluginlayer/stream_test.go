package pluginlayer_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"weak"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/runtime/pluginlayer"
	"github.com/omptarget-go/omptarget/internal/testutil/expect"
	"github.com/omptarget-go/omptarget/internal/testutil/fakegpu"
	"github.com/omptarget-go/omptarget/plugins/generic"
	"github.com/omptarget-go/omptarget/rtl"
)

type body func()

func (b body) Do(int) { b() }
func (body) Done()    {}

func launchOf(f func()) *rtl.Launch {
	return &rtl.Launch{Kernel: &rtl.Kernel{Name: "test"}, Teams: 1, Threads: 1, Body: body(f)}
}

func cancelled() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func newGenericRig(t *testing.T) *rig {
	cfg := envcfg.Default()
	return openRig(t, generic.Provider().New(cfg), fakegpu.New(t), cfg)
}

// A model carries each operation out at once, on plain slices.
func TestRandomOperationsKeepTheirOrder(t *testing.T) {
	run := func(t *testing.T, r *rig) {
		const half = 2 * unbatched
		random := rand.New(rand.NewPCG(1, 2))
		p, device := r.memory(2 * half)
		model, source := slices.Clone(device), expect.Noise(1, 2*half)
		var got, want [][]byte
		var at, op int
		for range 3000 {
			size := 1 + random.IntN([]int{8, 8, 200, unbatched / 2}[random.IntN(4)])
			if at+size > half || random.IntN(4) == 0 { // Mostly go on where the last one ended.
				at = random.IntN(64)
			}
			if random.IntN(2) == 0 {
				op = random.IntN(10)
			}
			there := p + rtl.Ptr(at)
			switch op {
			case 0, 1, 2:
				src := source[random.IntN(half):][:size]
				expect.NoError(t, r.s.Upload(there, src, 0))
				copy(model[at:], src)
			case 3, 4, 5:
				got, want = append(got, make([]byte, size)), append(want, slices.Clone(model[at:][:size]))
				expect.NoError(t, r.s.Download(got[len(got)-1], there, uintptr(at)))
			case 6:
				expect.NoError(t, r.s.Copy(there+half, r.Device, there, uintptr(size)))
				copy(model[at+half:], model[at:][:size])
			case 7:
				expect.NoError(t, r.s.Fill(there, byte(size), uintptr(size)))
				copy(model[at:], bytes.Repeat([]byte{byte(size)}, size))
			case 8:
				i := random.IntN(64)
				expect.NoError(t, r.s.Launch(launchOf(func() { device[i]++ })))
				model[i]++
			case 9:
				r.wait(nil)
				expect.Bytes(t, device, model)
			}
			at += size
			if t.Failed() {
				break
			}
		}
		r.wait(nil)
		expect.Bytes(t, device, model)
		expect.Bytes(t, slices.Concat(got...), slices.Concat(want...))
	}
	fullAndBare(t, run)
	t.Run("synchronous", func(t *testing.T) { run(t, newGenericRig(t)) })
}

func TestRect(t *testing.T) {
	for _, rect := range []rtl.Rect{
		{Rows: 1, RowBytes: 5, HostPitch: 5, DevicePitch: 5},
		{Rows: 7, RowBytes: 3, HostPitch: 11, DevicePitch: 5},
		{Rows: 7, RowBytes: 3, HostPitch: 4, DevicePitch: 3},
		{Rows: 3, RowBytes: unbatched, HostPitch: unbatched + 1, DevicePitch: unbatched + 9},
	} {
		t.Run(fmt.Sprint(rect), func(t *testing.T) {
			fullAndBare(t, func(t *testing.T, r *rig) {
				p, device := r.memory((rect.Rows-1)*rect.DevicePitch + rect.RowBytes + 2)
				src := expect.Noise(1, int((rect.Rows-1)*rect.HostPitch+rect.RowBytes))
				copy(device, expect.Noise(2, len(device)))
				dst, wantHost, wantDevice := make([]byte, len(src)), make([]byte, len(src)), slices.Clone(device)
				for i := range rect.Rows {
					row := src[i*rect.HostPitch:][:rect.RowBytes]
					copy(wantDevice[1+i*rect.DevicePitch:], row)
					copy(wantHost[i*rect.HostPitch:], row)
				}
				expect.NoError(t, cmp.Or(r.s.UploadRect(p+1, src, rect), r.s.DownloadRect(dst, p+1, rect)))
				r.wait(nil)
				expect.Bytes(t, device, wantDevice)
				expect.Bytes(t, dst, wantHost)
				if !r.fake.Bare {
					r.wantCalls(fakegpu.Upload, 1)
					r.wantCalls(fakegpu.Download, 1)
				}
			})
		})
	}
}

// relayed is larger than what a copy or fill through the host moves at a time.
const relayed = 4*mib + 3

func TestCopyBetweenDevices(t *testing.T) {
	sibling := func(r *rig) *rig { return openRig(r.t, r.fake, r.fake, envcfg.Default()) }
	for name, c := range map[string]struct {
		rigs   func(*testing.T) (to, from *rig)
		direct int
	}{
		"peers":        {func(t *testing.T) (_, _ *rig) { r := newRig(t); return r, sibling(r) }, 1},
		"bare peers":   {func(t *testing.T) (_, _ *rig) { r := newRig(t, bare(true)); return r, sibling(r) }, 0},
		"from generic": {func(t *testing.T) (_, _ *rig) { return newRig(t), newGenericRig(t) }, 0},
		"to generic":   {func(t *testing.T) (_, _ *rig) { return newGenericRig(t), newRig(t) }, 0},
	} {
		for _, size := range []uintptr{5, relayed} {
			t.Run(fmt.Sprint(name, " ", size), func(t *testing.T) {
				to, from := c.rigs(t)
				p, src := from.memory(size)
				q, dst := to.memory(size + 2)
				copy(src, expect.Noise(1, len(src)))
				// The copy overwrites the middle of an upload that is still pending.
				expect.NoError(t, cmp.Or(to.s.Upload(q, make([]byte, size+2), 0), to.s.Copy(q+1, from.Device, p, size)))
				to.wait(nil)
				from.wait(nil)
				expect.Bytes(t, dst, slices.Concat([]byte{0}, src, []byte{0}))
				to.wantCalls(fakegpu.Copy, c.direct)
			})
		}
	}
}

func TestRelayedCopyReportsEitherSide(t *testing.T) {
	for _, failing := range []fakegpu.Call{fakegpu.Download, fakegpu.Upload} {
		to := newRig(t, bare(true))
		from := openRig(t, to.fake, to.fake, envcfg.Default())
		p, _ := from.memory(8)
		q, _ := to.memory(8)
		to.fail(failing)
		expect.ErrorIs(t, cmp.Or(to.s.Copy(q, from.Device, p, 8), to.s.Wait(t.Context())), errInjected)
		from.wait(nil)
	}
}

func TestFill(t *testing.T) {
	fullAndBare(t, func(t *testing.T, r *rig) {
		for _, size := range []uintptr{1, unbatched + 1, relayed} {
			p, device := r.memory(size + 2)
			clear(device)
			expect.NoError(t, r.s.Fill(p+1, 7, size))
			r.wait(nil)
			expect.Bytes(t, device, slices.Concat([]byte{0}, bytes.Repeat([]byte{7}, int(size)), []byte{0}))
		}
		if !r.fake.Bare {
			r.wantCalls(fakegpu.Upload, 0)
		}
	})
}

// A weakQueue is like a driver that hands the address of a large upload to C: it
// relies on its caller to keep the bytes alive until Wait.
type weakQueue struct {
	rtl.Queue
	t       *testing.T
	sources []weak.Pointer[byte]
	checked *int
}

func (q *weakQueue) Upload(dst rtl.Ptr, src rtl.HostBuffer) error {
	if src.Pinned == 0 {
		q.sources = append(q.sources, weak.Make(&src.Bytes[0]))
		src.Bytes = slices.Clone(src.Bytes)
	}
	return q.Queue.Upload(dst, src)
}

func (q *weakQueue) Wait(ctx context.Context) error {
	runtime.GC()
	for _, p := range q.sources {
		*q.checked++
		if p.Value() == nil {
			q.t.Error("the source of an upload was collected before Wait")
		}
	}
	q.sources = nil
	return q.Queue.Wait(ctx)
}

// weakly wraps queues in a weakQueue, and checks that they had something to check.
func weakly(t *testing.T) func(rtl.Queue) rtl.Queue {
	checked := new(int)
	t.Cleanup(func() {
		if *checked == 0 {
			t.Error("no upload from Go memory reached the driver")
		}
	})
	return func(q rtl.Queue) rtl.Queue { return &weakQueue{Queue: q, t: t, checked: checked} }
}

func TestFillPatternLivesUntilWait(t *testing.T) {
	r := newTappedRig(t, weakly(t))
	p, _ := r.memory(unbatched)
	expect.NoError(t, r.s.Fill(p, 7, unbatched))
	r.wait(nil)
}

func TestCancelledWaitLeavesTheWorkPending(t *testing.T) {
	fullAndBare(t, func(t *testing.T, r *rig) {
		p, _ := r.memory(16)
		src, dst := expect.Noise(1, 16), make([]byte, 16)
		expect.NoError(t, r.s.Wait(cancelled())) // Nothing is pending yet.
		expect.NoError(t, cmp.Or(r.s.Upload(p, src, 0), r.s.Download(dst[:8], p, 0)))
		expect.ErrorIs(t, r.s.Wait(cancelled()), context.Canceled)
		expect.Bytes(t, dst, make([]byte, 16))
		expect.NoError(t, r.Trim()) // The staging memory is not idle.
		expect.NoError(t, r.s.Download(dst[8:], p+8, 0))
		r.wait(nil)
		expect.Bytes(t, dst, src)
		r.wantCalls(fakegpu.Upload, 1)
	})
}

func TestQueuesAreSharedOnlyInTurn(t *testing.T) {
	r := newRig(t)
	var other pluginlayer.Stream
	other.Bind(r.Device)
	for range 3 {
		ran := 0
		expect.NoError(t, cmp.Or(r.s.Launch(launchOf(func() { ran++ })), other.Launch(launchOf(func() {}))))
		expect.NoError(t, other.Wait(t.Context()))
		if ran != 0 {
			t.Error("one stream waited for the work of another")
		}
		r.wait(nil)
	}
	r.wantCalls(fakegpu.NewQueue, 2)
}

func TestEveryOperationReportsTheLackOfAQueue(t *testing.T) {
	r := newRig(t)
	p, _ := r.memory(16)
	host, rect := make([]byte, 8), rtl.Rect{Rows: 1, RowBytes: 8}
	r.fail(fakegpu.NewQueue)
	for _, err := range []error{
		r.s.Upload(p, host, 0), r.s.Download(host, p, 0), r.s.UploadRect(p, host, rect), r.s.DownloadRect(host, p, rect),
		r.s.Copy(p, r.Device, p+8, 8), r.s.Fill(p, 0, 8), r.s.Launch(launchOf(func() {})),
	} {
		expect.ErrorIs(t, err, errInjected)
	}
	r.wait(nil)
}
