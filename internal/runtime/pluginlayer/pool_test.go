package pluginlayer_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/pluginlayer"
	"github.com/omptarget-go/omptarget/internal/runtime/site"
	"github.com/omptarget-go/omptarget/internal/testutil/expect"
	"github.com/omptarget-go/omptarget/internal/testutil/fakegpu"
	"github.com/omptarget-go/omptarget/rtl"
)

func (r *rig) stats() rtl.PoolStats { return r.PoolStats(rtl.DeviceMemory) }

func (r *rig) wantStats(want rtl.PoolStats) {
	r.t.Helper()
	if got := r.stats(); got != want {
		r.t.Errorf("statistics are %+v, want %+v", got, want)
	}
}

func TestBlocksAreAlignedAndWasteLittle(t *testing.T) {
	var sizes []uintptr
	for size := range uintptr(2 * kib) {
		sizes = append(sizes, size+1)
	}
	for power := uintptr(2 * kib); power <= mib; power *= 2 {
		for size := power; size < 2*power; size += power / 8 {
			sizes = append(sizes, size-1, size, size+1)
		}
	}
	r := newRig(t, idleLimit(8*mib))
	for _, size := range sizes {
		a, b := r.alloc(rtl.DeviceMemory, size), r.alloc(rtl.DeviceMemory, size)
		block := uintptr(r.stats().Live / 2)
		if block < size || block-size > max(15, size/8) {
			t.Fatalf("%d bytes took a block of %d", size, block)
		}
		if a%16 != 0 || b%16 != 0 || uintptr(max(a, b)-min(a, b)) < size {
			t.Fatalf("blocks of %d bytes at %#x and %#x are misaligned or overlap", size, a, b)
		}
		r.free(a, b)
	}
}

func TestFreedBlockServesItsWholeClass(t *testing.T) {
	for _, kind := range allKinds {
		for _, sizes := range [][2]uintptr{{1, 16}, {1000, 1024}, {mib, mib - 1000}} {
			r := newRig(t)
			first := r.alloc(kind, sizes[0])
			r.free(first)
			if second := r.alloc(kind, sizes[1]); second != first {
				t.Errorf("%v memory, sizes %d: the block at %#x was not reused", kind, sizes, first)
			}
			r.wantCalls(fakegpu.Alloc, 1)
			r.wantCalls(fakegpu.Free, 0)
		}
	}
}

func TestSharedBlockStaysUntilItsLastOwner(t *testing.T) {
	for _, size := range []uintptr{64, mib} {
		r := newRig(t)
		b, err := r.s.AllocBlock(size, 4)
		expect.NoError(t, err)
		for _, shares := range []uint16{1, 2} {
			expect.NoError(t, r.s.FreeBlock(b, shares))
			expect.NoError(t, r.Trim())
			expect.NoError(t, r.CheckRange(b.Ptr(), size))
		}
		expect.NoError(t, r.s.FreeBlock(b, 1))
		expect.ErrorIs(t, r.CheckRange(b.Ptr(), size), rtl.ErrNotAllocated)
		expect.NoError(t, r.Trim())
		r.wantStats(rtl.PoolStats{Requests: 1, Misses: 1})
	}
}

func TestThreshold(t *testing.T) {
	for _, c := range []struct {
		threshold envcfg.Bytes
		size      uintptr
		pooled    bool
	}{
		{0, 1, false},
		{1, 1, true},
		{1000, 1000, true},
		{1000, 1001, false}, // though it is of the same class
		{mib, mib, true},
		{mib, mib + 1, false},
		{envcfg.Unlimited, 3 * mib, true},
	} {
		t.Run(fmt.Sprintf("%d of %v", c.size, c.threshold), func(t *testing.T) {
			r := newRig(t, threshold(c.threshold))
			p := r.alloc(rtl.DeviceMemory, c.size)
			if reserved := r.stats().Reserved; !c.pooled && reserved != envcfg.Bytes(c.size) {
				t.Errorf("the driver was asked for %d bytes", reserved)
			}
			r.free(p)
			if kept := r.fake.Calls(fakegpu.Free) == 0; kept != c.pooled {
				t.Errorf("the block was kept: %v, want %v", kept, c.pooled)
			}
		})
	}
}

func TestOldestIdleBlockGoesFirst(t *testing.T) {
	const limit = 4 * mib
	r := newRig(t, idleLimit(limit))
	var blocks []rtl.Ptr
	for i := range uintptr(12) {
		blocks = append(blocks, r.alloc(rtl.DeviceMemory, 512*kib+i%3*128*kib))
	}
	huge := r.alloc(rtl.DeviceMemory, limit+1)
	slices.Reverse(blocks) // Age counts from the free.
	r.free(blocks...)
	r.free(huge) // It can never be kept, so it must not push the others out.

	var kept []bool
	for _, p := range blocks {
		_, ok := r.Owns(p)
		kept = append(kept, ok)
	}
	if oldest := slices.Index(kept, true); oldest <= 0 || slices.Contains(kept[oldest:], false) {
		t.Errorf("kept, in the order of freeing: %v, want only the last few", kept)
	}
	if idle := r.stats().Idle; idle > limit || idle < limit/2 {
		t.Errorf("%v are idle, want most of the limit and no more", idle)
	}
}

func TestStatisticsAndTrim(t *testing.T) {
	r := newRig(t)
	a, b := r.alloc(rtl.DeviceMemory, mib), r.alloc(rtl.DeviceMemory, 2*mib-1)
	r.wantStats(rtl.PoolStats{Live: 3 * mib, Reserved: 3 * mib, Blocks: 2, Requests: 2, Misses: 2})
	r.free(a)
	r.free(r.alloc(rtl.DeviceMemory, mib))
	r.wantStats(rtl.PoolStats{Live: 2 * mib, Idle: mib, Reserved: 3 * mib, Blocks: 1, Requests: 3, Misses: 2})

	r.free(r.alloc(rtl.HostMemory, 8), r.alloc(rtl.SharedMemory, mib))
	expect.NoError(t, r.Trim())
	r.wantStats(rtl.PoolStats{Live: 2 * mib, Reserved: 2 * mib, Blocks: 1, Requests: 3, Misses: 2})
	r.wantCalls(fakegpu.Free, 3)
	expect.NoError(t, r.CheckRange(b, 2*mib-1))
	for _, kind := range allKinds[1:] {
		if got := r.PoolStats(kind); got != (rtl.PoolStats{Requests: 1, Misses: 1}) {
			t.Errorf("%v memory after Trim: %+v", kind, got)
		}
	}
}

func TestTrimGoesOnAfterAFailure(t *testing.T) {
	r := newRig(t)
	for _, kind := range allKinds {
		r.free(r.alloc(kind, 8), r.alloc(kind, mib))
	}
	r.fail(fakegpu.Free)
	expect.ErrorIs(t, r.Trim(), errInjected)
	r.wantCalls(fakegpu.Free, 6)
}

func TestOutOfMemoryIsRetried(t *testing.T) {
	for name, c := range map[string]struct {
		capacity, idle, size uintptr
		threshold            envcfg.Bytes
	}{
		"idle memory is in the way":        {3 * mib, 2 * mib, 3 * mib, envcfg.Unlimited},
		"an idle slab is in the way":       {mib, 8, mib, envcfg.Unlimited},
		"the request is over threshold":    {3 * mib, mib, 3 * mib, mib},
		"only the exact size fits":         {mib + 1, 1, mib + 1, envcfg.Unlimited},
		"a block fits where no slab would": {100, 1, 100, envcfg.Unlimited},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, capacity(c.capacity), threshold(c.threshold))
			r.free(r.alloc(rtl.DeviceMemory, c.idle))
			p := r.alloc(rtl.DeviceMemory, c.size)
			expect.NoError(t, r.CheckRange(p, c.size))

			full := r.stats()
			_, err := r.Alloc(rtl.DeviceMemory, 1, site.Site{})
			expect.ErrorIs(t, err, rtl.ErrOutOfMemory)
			r.wantStats(full)
			r.free(p)
			r.alloc(rtl.DeviceMemory, c.size)
		})
	}
}

func TestOtherFailuresAreNotRetried(t *testing.T) {
	r := newRig(t)
	r.free(r.alloc(rtl.DeviceMemory, mib))
	r.fail(fakegpu.Alloc)
	_, err := r.Alloc(rtl.DeviceMemory, 8, site.Site{})
	expect.ErrorIs(t, err, errInjected)
	r.wantCalls(fakegpu.Alloc, 2)
	r.wantCalls(fakegpu.Free, 0)
}

func TestAbsurdSizesAreOutOfMemory(t *testing.T) {
	r := newRig(t, capacity(mib), threshold(envcfg.Unlimited))
	for _, size := range []uintptr{math.MaxInt / 2, math.MaxInt, math.MaxUint} {
		_, err := r.Alloc(rtl.DeviceMemory, size, site.Site{})
		expect.ErrorIs(t, err, rtl.ErrOutOfMemory)
	}
	r.wantStats(rtl.PoolStats{})
}

// A pool that reuses only equal sizes keeps 32 MiB here.
func TestEverySizeInTurnHoardsLittle(t *testing.T) {
	r := newRig(t)
	for size := range uintptr(8192) {
		r.free(r.alloc(rtl.DeviceMemory, size+1))
	}
	if got := r.stats(); got.Reserved >= 8*mib || got.Idle != got.Reserved || got.Misses > 100 {
		t.Errorf("statistics are %+v, want under 8 MiB, all idle, from few calls", got)
	}
}

type liveBlock struct {
	pluginlayer.Block
	size   uintptr
	shares uint16
}

func (b liveBlock) end() rtl.Ptr { return b.Ptr() + rtl.Ptr(b.size) }

func TestRandomUseKeepsThePoolSound(t *testing.T) {
	for seed, limit := range []envcfg.Bytes{0, 100 * kib, 3 * mib, envcfg.Unlimited} {
		t.Run(limit.String(), func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			r := newRig(t, idleLimit(limit), threshold(192*kib))
			streams := make([]pluginlayer.Stream, 3)
			for i := range streams {
				streams[i].Bind(r.Device)
			}
			var live []liveBlock
			var requests uint64
			const steps = 2000
			for step := 0; step < steps || len(live) > 0; step++ {
				s := &streams[random.IntN(len(streams))]
				growing := step/250%2 == 0
				switch dice := random.IntN(100); {
				case dice == 0:
					expect.NoError(t, r.Trim())
				case step < steps && (len(live) == 0 || growing == (dice > 10)):
					b := liveBlock{size: 1 + uintptr(random.IntN(1<<random.IntN(19))), shares: 1 + uint16(random.IntN(2))}
					var err error
					b.Block, err = s.AllocBlock(b.size, b.shares)
					expect.NoError(t, err)
					if slices.ContainsFunc(live, func(o liveBlock) bool { return o.Ptr() < b.end() && b.Ptr() < o.end() }) {
						t.Fatalf("step %d: %d bytes at %#x overlap a live block", step, b.size, b.Ptr())
					}
					live, requests = append(live, b), requests+1
				case len(live) > 0:
					i := random.IntN(len(live))
					expect.NoError(t, r.CheckRange(live[i].Ptr(), live[i].size))
					expect.NoError(t, s.FreeBlock(live[i].Block, 1))
					live[i].shares--
					if live[i].shares == 0 {
						live = slices.Delete(live, i, i+1)
					}
				}
				r.checkAccounts(live, requests, limit)
			}
			expect.NoError(t, r.Trim())
			r.wantStats(rtl.PoolStats{Requests: requests, Misses: uint64(r.fake.Calls(fakegpu.Free))})
		})
	}
}

func (r *rig) checkAccounts(live []liveBlock, requests uint64, limit envcfg.Bytes) {
	r.t.Helper()
	var least, most envcfg.Bytes
	for _, b := range live {
		least += envcfg.Bytes(b.size)
		most += envcfg.Bytes(b.size + max(15, b.size/8))
	}
	got := r.stats()
	if got.Blocks != len(live) || got.Requests != requests || got.Live < least || got.Live > most ||
		got.Idle > limit || got.Live+got.Idle > got.Reserved || len(live) == 0 && got.Idle != got.Reserved ||
		got.Misses != uint64(r.fake.Calls(fakegpu.Alloc)) {
		r.t.Fatalf("statistics are %+v with %d blocks of %v live after %d requests", got, len(live), least, requests)
	}
}

func TestConcurrentUseOfThePools(t *testing.T) {
	r := newRig(t, idleLimit(2*mib))
	const workers, rounds = 8, 300
	var wg sync.WaitGroup
	for id := range byte(workers) {
		wg.Go(func() {
			random := rand.New(rand.NewPCG(uint64(id), 0))
			var held [4][]byte
			for round := range rounds + len(held) {
				b := &held[round%len(held)]
				if *b != nil {
					if (*b)[0] != id || (*b)[len(*b)-1] != id {
						t.Errorf("worker %d shares a block with another", id)
					}
					expect.ErrorIs(t, r.Free(rtl.Ptr(raw.Address(*b)), site.Site{}), nil)
				}
				if round >= rounds {
					continue
				}
				size := uintptr(1) << random.IntN(18)
				p, err := r.Alloc(allKinds[round%3], size, site.Site{})
				if err != nil {
					t.Error(err)
					return
				}
				*b = raw.Bytes(p, size)
				(*b)[0], (*b)[size-1] = id, id
				if round%64 == 0 {
					expect.ErrorIs(t, r.Trim(), nil)
				}
			}
		})
	}
	wg.Wait()
	for _, kind := range allKinds {
		if got := r.PoolStats(kind); got.Blocks != 0 || got.Live != 0 || got.Idle != got.Reserved || got.Requests != workers*rounds/3 {
			t.Errorf("%v memory at the end: %+v", kind, got)
		}
	}
	r.wantPinned()
}
