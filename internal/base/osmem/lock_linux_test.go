package osmem

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/omptarget-go/omptarget/internal/testutil/locktest"
)

// wantLocked checks the kernel's view against a picture with a character for
// each page under b: '#' if it is locked, '.' if not. Nothing else in the
// process may be locked.
func wantLocked(t *testing.T, b []byte, want string) {
	t.Helper()
	var got string
	for _, locked := range lockFlags(t, b) {
		if locked {
			got += "#"
		} else {
			got += "."
		}
	}
	if got != want {
		t.Errorf("locked pages are %s, want %s", got, want)
	}
	if got, want := locktest.Locked(t), uint64(strings.Count(want, "#")*onePage); got != want {
		t.Errorf("VmLck is %d bytes, want %d", got, want)
	}
}

func TestKernelFollowsCounts(t *testing.T) {
	type step struct {
		call   func([]byte) error
		lo, hi int
		want   string
	}
	p := onePage
	for name, steps := range map[string][]step{
		"page boundaries": {
			{Lock, p, 2 * p, ".#...."},
			{Lock, 4*p - 1, 4*p + 1, ".#.##."},
			{Unlock, p, 2 * p, "...##."},
			{Unlock, 4*p - 1, 4*p + 1, "......"},
		},
		"two buffers on a page": {
			{Lock, 0, 64, "#....."},
			{Lock, 64, 128, "#....."},
			{Unlock, 0, 64, "#....."},
			{Unlock, 64, 128, "......"},
		},
		"nesting": {
			{Lock, 1, 2 * p, "##...."},
			{Lock, 1, 2 * p, "##...."},
			{Unlock, 1, 2 * p, "##...."},
			{Unlock, 1, 2 * p, "......"},
		},
		"overlapping runs": {
			{Lock, 0, 3 * p, "###..."},
			{Lock, 2 * p, 5 * p, "#####."},
			{Lock, p, 6 * p, "######"},
			{Unlock, 0, 3 * p, ".#####"},
			{Unlock, p, 6 * p, "..###."},
			{Unlock, 2 * p, 5 * p, "......"},
		},
		"application locked the whole": {
			{unix.Mlock, 0, 4 * p, "####.."},
			{Lock, p + 1, 3 * p, "####.."},
			{Lock, 1, 2, "####.."},
			{Unlock, p + 1, 3 * p, "####.."},
			{Unlock, 1, 2, "####.."},
		},
		"application locked a part": {
			{unix.Mlock, p, 3 * p, ".##..."},
			{unix.Mlock, 5 * p, 6 * p, ".##..#"},
			{Lock, 1, 6*p - 1, "######"},
			{Unlock, 1, 6*p - 1, ".##..#"},
		},
		"application gave a page up": {
			{unix.Mlock, 0, p, "#....."},
			{Lock, p, 2 * p, "##...."},
			{Lock, 0, p, "##...."},
			{Unlock, 0, p, "##...."},
			{unix.Munlock, 0, p, ".#...."},
			{Lock, 0, p, "##...."},
			{Unlock, 0, p, ".#...."},
			{Unlock, p, 2 * p, "......"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			arena := mapped(t, 6*p)
			for i, s := range steps {
				must(t, s.call(arena[s.lo:s.hi]))
				wantLocked(t, arena, s.want)
				if t.Failed() {
					t.Fatalf("after step %d", i)
				}
			}
			wantIdle(t, &process)
		})
	}
}

// Under -race, checkptr would catch a pointer formed outside the object.
func TestGoHeapBuffer(t *testing.T) {
	for _, size := range []int{1, 100, 3*onePage + 17} {
		b := make([]byte, size+3)[3:]
		n := len(lockFlags(t, b))
		must(t, Lock(b))
		wantLocked(t, b, strings.Repeat("#", n))
		must(t, Unlock(b))
		wantLocked(t, b, strings.Repeat(".", n))
	}
}

func TestMsyncFindsExactlyTheLockedRanges(t *testing.T) {
	const n, locked = 5, 2
	arena := mapped(t, n*onePage)
	must(t, unix.Mlock(pages(arena, locked, locked+1)))
	for lo := range n {
		for hi := lo + 1; hi <= n; hi++ {
			got, err := anyLocked(pagesUnder(pages(arena, lo, hi)))
			if want := lo <= locked && locked < hi; got != want || err != nil {
				t.Errorf("pages %d:%d: got %t, %v; want %t", lo, hi, got, err, want)
			}
		}
	}
}

func TestRefusal(t *testing.T) {
	limit := 4 * onePage
	if !locktest.Limited(t, uint64(limit)) {
		return
	}
	arena := mapped(t, 8*onePage)
	held := pages(arena, 1, 2)
	must(t, Lock(held))
	must(t, unix.Mlock(pages(arena, 3, 4)))

	// Pages 0 and 2 fit, and then pages 4 to 7 do not.
	err := Lock(arena[1:])
	if !errors.Is(err, unix.ENOMEM) {
		t.Errorf("got %v, want ENOMEM", err)
	}
	wantError(t, err,
		fmt.Sprintf("cannot lock %d bytes", len(arena)-1),
		fmt.Sprintf("(%d more in whole pages, with %d already locked", 6*onePage, onePage),
		fmt.Sprintf("RLIMIT_MEMLOCK is %d bytes", limit),
		"`ulimit -l`")
	wantLocked(t, arena, ".#.#....")
	wantError(t, Unlock(arena[1:]), "not locked")

	must(t, Lock(pages(arena, 0, 4)))
	wantLocked(t, arena, "####....")
	must(t, Unlock(pages(arena, 0, 4)))
	must(t, Unlock(held))
	wantLocked(t, arena, "...#....")
	wantIdle(t, &process)
}

func TestRefusalAtLimitZero(t *testing.T) {
	if !locktest.Limited(t, 0) {
		return
	}
	err := Lock(make([]byte, 1))
	if !errors.Is(err, unix.EPERM) {
		t.Errorf("got %v, want EPERM", err)
	}
	wantError(t, err, "RLIMIT_MEMLOCK is 0 bytes", "`ulimit -l`")
	wantIdle(t, &process)
}

// The kernel flags an inaccessible page as locked, and then cannot fault it in.
func TestFailureToPopulateRollsBack(t *testing.T) {
	arena := mapped(t, 4*onePage)
	must(t, unix.Mprotect(pages(arena, 2, 3), unix.PROT_NONE))
	if err := Lock(arena); !errors.Is(err, unix.ENOMEM) {
		t.Errorf("got %v, want ENOMEM", err)
	}
	wantLocked(t, arena, "....")
	wantIdle(t, &process)
}

func TestLockOfUnmappedMemory(t *testing.T) {
	// Mappings are placed from the top of a gap down, so nothing that the
	// runtime maps meanwhile reaches the bottom of this one.
	const size = 1 << 30
	p, err := Map(size)
	must(t, err)
	stale := unsafe.Slice((*byte)(p), 2*onePage)
	must(t, Unmap(p, size))
	wantError(t, Lock(stale), "not mapped")
	wantIdle(t, &process)
}

func TestModelOnRealKernel(t *testing.T) {
	arena := mapped(t, min(2*chunkPages*onePage, 2<<20))
	flags := func() []bool { return lockFlags(t, arena) }
	compareWithModel(t, subject{&process, system{}, arena, flags}, 1, 300)
}

func TestConcurrentUse(t *testing.T) {
	arena := mapped(t, 8*onePage)
	must(t, unix.Mlock(pages(arena, 5, 6)))
	var wg sync.WaitGroup
	for seed := range uint64(8) {
		wg.Go(func() {
			rng := rand.New(rand.NewPCG(seed, 0))
			for range 300 {
				lo := rng.IntN(len(arena))
				b := arena[lo:min(lo+1+rng.IntN(3*onePage), len(arena))]
				if err := Lock(b); err != nil {
					t.Error(err)
					return
				}
				r := pagesUnder(b)
				if got, err := (system{}).alreadyLocked(r); err != nil || totalSize(got) != r.size() {
					t.Errorf("holding pages %v, of which the kernel has locked %v (%v)", r, got, err)
				}
				if err := Unlock(b); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	wantLocked(t, arena, ".....#..")
	wantIdle(t, &process)
}
