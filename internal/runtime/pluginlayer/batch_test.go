package pluginlayer_test

import (
	"bytes"
	"cmp"
	"slices"
	"testing"

	"github.com/omptarget-go/omptarget/internal/testutil/expect"
	"github.com/omptarget-go/omptarget/internal/testutil/fakegpu"
	"github.com/omptarget-go/omptarget/rtl"
)

type piece struct{ offset, size, slack uintptr }

func TestSmallNeighboursAreOneTransfer(t *testing.T) {
	for name, c := range map[string]struct {
		pieces    []piece
		transfers int
	}{
		"touching":             {[]piece{{8, 8, 0}, {16, 1, 0}, {17, 100, 0}}, 1},
		"a gap within slack":   {[]piece{{8, 5, 8}, {16, 8, 3}, {124, 8, 100}}, 1},
		"slack over a copy":    {[]piece{{8, 8, 8}, {16, 8, 16}}, 1},
		"a gap beyond slack":   {[]piece{{8, 8, 0}, {20, 8, 3}}, 2},
		"a long gap":           {[]piece{{8, 8, 0}, {unbatched, 8, unbatched - 16}}, 2},
		"descending":           {[]piece{{16, 8, 0}, {8, 8, 0}}, 2},
		"overlapping":          {[]piece{{8, 16, 0}, {23, 8, 0}}, 2},
		"a large copy between": {[]piece{{8, 8, 0}, {16, unbatched, 0}, {16 + unbatched, 8, 0}}, 3},
	} {
		t.Run(name, func(t *testing.T) {
			fullAndBare(t, func(t *testing.T, r *rig) {
				p, device := r.memory(2 * unbatched)
				copy(device, expect.Noise(99, len(device)))
				want := slices.Clone(device)
				var spare []uintptr // bytes that may hold anything afterwards
				var written uintptr
				for i, x := range c.pieces {
					src := expect.Noise(byte(i), int(x.size))
					expect.NoError(t, r.s.Upload(p+rtl.Ptr(x.offset), src, x.slack))
					copy(want[x.offset:], src)
					for j := max(written, x.offset-x.slack); j < x.offset; j++ {
						spare = append(spare, j)
					}
					written = x.offset + x.size
				}
				r.wait(nil)
				for _, j := range spare {
					want[j] = device[j]
				}
				expect.Bytes(t, device, want)
				r.wantCalls(fakegpu.Upload, c.transfers)

				host, want := make([]byte, len(device)), make([]byte, len(device))
				for _, x := range c.pieces {
					expect.NoError(t, r.s.Download(host[x.offset:][:x.size], p+rtl.Ptr(x.offset), x.slack))
					copy(want[x.offset:], device[x.offset:][:x.size])
				}
				r.wait(nil)
				expect.Bytes(t, host, want)
				r.wantCalls(fakegpu.Download, c.transfers)
			})
		})
	}
}

// A driver's copy must lie in one of its allocations, even if two of them touch.
func TestTransferStaysInOneDriverAllocation(t *testing.T) {
	const size = 16 * kib // whole pages everywhere
	r := newRig(t, threshold(0))
	var blocks []rtl.Ptr
	for range 32 {
		blocks = append(blocks, r.alloc(rtl.DeviceMemory, size))
	}
	i := slices.IndexFunc(blocks, func(p rtl.Ptr) bool { return slices.Contains(blocks, p+size) })
	if i < 0 {
		t.Skip("the system placed no two allocations side by side")
	}
	border, src, dst := blocks[i]+size, expect.Noise(1, 16), make([]byte, 16)
	expect.NoError(t, cmp.Or(r.s.Upload(border-8, src[:8], 0), r.s.Upload(border, src[8:], 0)))
	r.wait(nil)
	expect.NoError(t, cmp.Or(r.s.Download(dst[:8], border-8, 0), r.s.Download(dst[8:], border, 0)))
	r.wait(nil)
	expect.Bytes(t, dst, src)
}

func TestStagingMemoryIsBounded(t *testing.T) {
	const size, step = 24 * mib, 12 * kib
	r := newRig(t)
	p, device := r.memory(size)
	src, dst := bytes.Repeat(expect.Noise(1, size/16+1), 16)[:size], make([]byte, size)
	for at := 0; at < size; at += step {
		expect.NoError(t, r.s.Upload(p+rtl.Ptr(at), src[at:][:step], 0))
	}
	for at := 0; at < size; at += step {
		expect.NoError(t, r.s.Download(dst[at:][:step], p+rtl.Ptr(at), 0))
	}
	r.wait(nil)
	expect.Bytes(t, device, src)
	expect.Bytes(t, dst, src)
	if held := r.PoolStats(rtl.HostMemory).Reserved; held == 0 || held > 16*mib {
		t.Errorf("staging took %v, want some and at most 16 MiB", held)
	}

	// A failure is not lost in the wait that makes room.
	r.fail(fakegpu.Upload)
	var err error
	for at := 0; at < size && err == nil; at += step {
		err = r.s.Upload(p+rtl.Ptr(at), src[at:][:step], 0)
	}
	expect.ErrorIs(t, err, errInjected)
	r.wait(nil)
}

func TestCopiesWorkWithoutStagingMemory(t *testing.T) {
	fullAndBare(t, func(t *testing.T, r *rig) {
		p, _ := r.memory(16)
		src, dst := expect.Noise(1, 16), make([]byte, 16)
		r.fail(fakegpu.Alloc)
		expect.NoError(t, cmp.Or(r.s.Upload(p, src[:8], 0), r.s.Upload(p+8, src[8:], 0), r.s.Download(dst, p, 0)))
		r.wait(nil)
		expect.Bytes(t, dst, src)
	})
}

func TestFailedTransferDeliversNothing(t *testing.T) {
	for _, failing := range []fakegpu.Call{fakegpu.Upload, fakegpu.Download} {
		r := newRig(t)
		p, _ := r.memory(8)
		src, lost, dst := expect.Noise(1, 8), make([]byte, 8), make([]byte, 8)
		r.fail(failing)
		expect.NoError(t, cmp.Or(r.s.Upload(p, src, 0), r.s.Download(lost, p, 0)))
		r.wait(errInjected)

		r.fake.Intercept(nil)
		expect.NoError(t, cmp.Or(r.s.Upload(p, src, 0), r.s.Download(dst, p, 0)))
		r.wait(nil)
		expect.Bytes(t, dst, src)
		expect.Bytes(t, lost, make([]byte, 8))
	}
}

// A refusingQueue fails downloads when they are enqueued, not when they run.
type refusingQueue struct{ rtl.Queue }

func (refusingQueue) Download(rtl.HostBuffer, rtl.Ptr) error { return errInjected }

func TestRefusedTransferIsReportedByWait(t *testing.T) {
	for _, flushEarly := range []bool{false, true} {
		r := newTappedRig(t, func(q rtl.Queue) rtl.Queue { return refusingQueue{q} })
		p, _ := r.memory(16)
		dst := make([]byte, 8)
		expect.NoError(t, r.s.Download(dst, p, 0))
		if flushEarly {
			expect.ErrorIs(t, r.s.Copy(p+8, r.Device, p, 8), errInjected)
		}
		r.wait(errInjected)
		expect.Bytes(t, dst, make([]byte, 8))
		r.wait(nil)
	}
}
