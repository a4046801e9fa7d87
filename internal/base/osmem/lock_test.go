package osmem

import (
	"errors"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// pages returns the bytes of pages lo to hi of a page-aligned arena.
func pages(arena []byte, lo, hi int) []byte { return arena[lo*onePage : hi*onePage] }

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one that says %q", err, part)
		}
	}
}

func wantIdle(t *testing.T, l *locker) {
	t.Helper()
	if l.locked != 0 || len(l.pages.chunks) != 0 || len(l.buffers.blocks) != 0 {
		t.Errorf("left over: %d locked bytes, %d chunks of counts, %d ledger blocks",
			l.locked, len(l.pages.chunks), len(l.buffers.blocks))
	}
}

func wantCalls(t *testing.T, k *fakeKernel, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, k.calls); diff != "" {
		t.Errorf("system calls (-want +got):\n%s", diff)
	}
	k.calls = nil
}

func TestLockUnlock(t *testing.T) {
	b := make([]byte, onePage+1)
	must(t, Lock(b))
	must(t, Lock(b))
	must(t, Unlock(b))
	must(t, Unlock(b))
	wantError(t, Unlock(b), "not locked")
	wantIdle(t, &process)
}

func TestEmptyBuffer(t *testing.T) {
	arena := mapped(t, onePage)
	k, l := newFakeKernel(arena), new(locker)
	for _, b := range [][]byte{nil, {}, arena[5:5]} {
		must(t, l.unlock(k, b))
		must(t, l.lock(k, b))
	}
	wantCalls(t, k)
	wantIdle(t, l)
}

func TestUnlockNeedsTheSameBytes(t *testing.T) {
	arena := mapped(t, 3*onePage)
	k, l := newFakeKernel(arena), new(locker)
	must(t, l.lock(k, arena[64:128]))
	k.calls = nil
	for _, b := range [][]byte{
		arena[:64], arena[128:192], arena[64:127], arena[64:129], arena[65:128],
		arena[onePage+64 : onePage+128], arena,
	} {
		wantError(t, l.unlock(k, b), "not locked")
	}
	wantCalls(t, k)
	must(t, l.unlock(k, arena[64:128]))
	wantCalls(t, k, "unlock 0:1")
	wantIdle(t, l)
}

func TestOneCallPerRun(t *testing.T) {
	arena := mapped(t, 200*onePage)
	k, l := newFakeKernel(arena), new(locker)
	k.locked[150] = true
	middle, all := pages(arena, 70, 80), arena[1:len(arena)-1]

	must(t, l.lock(k, middle))
	wantCalls(t, k, "probe 70:80", "lock 70:80")
	must(t, l.lock(k, all))
	wantCalls(t, k, "probe 0:70", "probe 80:200", "lock 0:70", "lock 80:150", "lock 151:200")
	must(t, l.lock(k, all))
	must(t, l.unlock(k, all))
	must(t, l.unlock(k, middle))
	wantCalls(t, k)
	must(t, l.unlock(k, all))
	wantCalls(t, k, "unlock 0:150", "unlock 151:200")
	wantIdle(t, l)
}

func TestEachFailureRollsBack(t *testing.T) {
	const calls = 5 // two probes and three locks
	arena := mapped(t, 9*onePage)
	for n := 1; n <= calls+1; n++ {
		k, l := newFakeKernel(arena), new(locker)
		k.locked[6] = true
		held := pages(arena, 2, 4)
		must(t, l.lock(k, held))
		before := k.flags()

		k.calls, k.failAt = nil, n
		err := l.lock(k, arena)
		if n > calls {
			must(t, err)
			break
		}
		if !errors.Is(err, errInjected) {
			t.Fatalf("call %d failed, but lock returned %v", n, err)
		}
		if !slices.Equal(k.locked, before) {
			t.Errorf("call %d failed: locked pages went from %v to %v", n, before, k.locked)
		}
		wantError(t, l.unlock(k, arena), "not locked")
		must(t, l.unlock(k, held))
		wantIdle(t, l)
	}
}

func TestUnlockCarriesOnPastAFailure(t *testing.T) {
	arena := mapped(t, 3*onePage)
	k, l := newFakeKernel(arena), new(locker)
	k.locked[1] = true
	must(t, l.lock(k, arena))
	k.calls, k.failAt = nil, 1
	if err := l.unlock(k, arena); !errors.Is(err, errInjected) {
		t.Errorf("got %v, want the injected failure", err)
	}
	wantCalls(t, k, "unlock 0:1", "unlock 2:3")
	wantIdle(t, l)
}

// The fake kernel never touches the arenas, so they take no physical memory.
func TestCostAtScale(t *testing.T) {
	for _, c := range []struct {
		name          string
		buffers, size int
		runs          int
		maxHeap       int64
	}{
		{"small buffers", 1 << 20, 64, 64 << 20 / onePage, 12 << 20},
		{"one large buffer", 1, 1 << 30, 1, 2 << 20},
	} {
		t.Run(c.name, func(t *testing.T) {
			arena := mapped(t, c.buffers*c.size)
			k, l := newFakeKernel(arena), new(locker)
			before := liveHeap()
			for b := range slices.Chunk(arena, c.size) {
				if err := l.lock(k, b); err != nil {
					t.Fatal(err)
				}
			}
			calls := len(k.calls)
			k.calls = nil
			heap := liveHeap() - before
			t.Logf("%d bytes of bookkeeping", heap)
			if heap > c.maxHeap {
				t.Errorf("bookkeeping exceeds %d bytes", c.maxHeap)
			}
			for b := range slices.Chunk(arena, c.size) {
				if err := l.unlock(k, b); err != nil {
					t.Fatal(err)
				}
			}
			calls += len(k.calls)
			if calls != 3*c.runs {
				t.Errorf("%d calls, want a probe, a lock and an unlock for each of %d runs", calls, c.runs)
			}
			wantIdle(t, l)
		})
	}
}

func liveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestLocalArrayDoesNotMove(t *testing.T) {
	var local [64]byte
	must(t, Lock(local[:]))
	locked := address(local[:])
	growStack(1000)
	if now := address(local[:]); now != locked {
		t.Fatalf("the buffer moved from %#x to %#x while locked", locked, now)
	}
	must(t, Unlock(local[:]))
}

//go:noinline
func growStack(depth int) byte {
	var frame [1024]byte
	if depth > 0 {
		frame[depth] = growStack(depth - 1)
	}
	return frame[depth/2]
}
