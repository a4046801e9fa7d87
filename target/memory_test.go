package target_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"unsafe"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/testutil/fakegpu"
	"github.com/omptarget-go/omptarget/target"
)

func TestAllocate(t *testing.T) {
	onAll(t, func(r *rig) {
		for _, kind := range kinds {
			for _, n := range []int{0, 1, 1000} {
				s := allocate[int](r, r.dev, kind, n)
				same(r, "len and cap", []int{len(s), cap(s)}, []int{n, n})
				r.ok(target.Copy(r.dev, s, r.host, count(5, n)))
				same(r, "contents", fetch(r, r.dev, s), count(5, n))
				if kind != target.DeviceMemory {
					same(r, "contents in place", s, count(5, n))
				}
			}
			if live := r.dev.PoolStats(kind).Live; !r.dev.IsHost() && live < envcfg.Bytes(1001*intSize) {
				r.Errorf("only %v of %v memory are live", live, kind)
			}
			r.fails(errorOf(target.Allocate[int](r.dev, kind, -1)), target.ErrInvalid, "-1")
			r.fails(errorOf(target.Allocate[int](r.dev, kind, math.MaxInt/4)), target.ErrInvalid)
			r.fails(errorOf(target.Allocate[node](r.dev, kind, 1)), target.ErrInvalid, "node", "pointers")
		}
		r.fails(errorOf(target.Allocate[int](r.dev, 9, 1)), target.ErrInvalid)
		same(r, "zero-size elements", len(allocate[struct{}](r, r.dev, target.DeviceMemory, 3)), 3)
	})
}

func TestAllocateMoreThanExists(t *testing.T) {
	onAll(t, func(r *rig) {
		defer func() { same(r, "panic", recover(), nil) }()
		r.fails(errorOf(target.Allocate[byte](r.dev, target.DeviceMemory, math.MaxInt)), target.ErrOutOfMemory)
	})
}

func TestFree(t *testing.T) {
	onBoth(t, func(r *rig) {
		foreign := onGeneric(r.T)
		for _, kind := range kinds {
			s, err := target.Allocate[int](r.dev, kind, 4)
			r.ok(err)
			r.fails(target.Free(r.dev, s[1:]), target.ErrNotAllocated, fmt.Sprint(intSize, " bytes into"), "memory_test.go")
			r.fails(target.Free(r.other, s), target.ErrNotAllocated, "device 0")
			r.fails(target.Free(r.host, s), target.ErrNotAllocated, "device 0")
			r.fails(target.Free(foreign.dev, s), target.ErrNotAllocated)
			r.ok(target.Free(r.dev, s[:0]))
			r.fails(target.Free(r.dev, s), target.ErrNotAllocated, "were allocated there at ", "were freed at ")
			r.ok(r.dev.Trim())
			r.fails(target.Memset(r.dev, s, 0), target.ErrNotAllocated, "were freed at ")
			r.fails(target.Copy(r.host, count(0, 4), r.dev, s), target.ErrNotAllocated)
		}
		host := count(0, 4)
		r.ok(target.Free[int](r.dev, nil))
		r.fails(target.Free(r.dev, host), target.ErrNotAllocated)
		r.enter(target.Slice(target.To, host))
		r.fails(target.Free(r.dev, target.MappedSlice(r.dev, host)), target.ErrNotAllocated)
		r.exit(target.Slice(target.Release, host))
	})
}

func TestFreeOfMemoryInUse(t *testing.T) {
	onBoth(t, func(r *rig) {
		for _, kind := range kinds[1:] {
			s := allocate[int](r, r.dev, kind, 4)
			r.enter(target.Slice(target.To, s[1:]))
			r.fails(target.Free(r.dev, s), target.ErrInUse)
			r.exit(target.Slice(target.Release, s[1:]))
			r.ok(errorOf(target.Lock(r.dev, s)))
			r.fails(target.Free(r.dev, s), target.ErrInUse)
			r.ok(target.Unlock(r.dev, s))
		}
	})
}

// If the memory could be freed, constructs would go on writing to it after the pool had handed it out again.
func TestFreeOfAssociatedMemory(t *testing.T) {
	onBoth(t, func(r *rig) {
		host := count(0, 4)
		s, err := target.Allocate[int](r.dev, target.DeviceMemory, 4)
		r.ok(err)
		r.ok(target.Associate(r.dev, host, s))
		r.fails(target.Free(r.dev, s), target.ErrInUse)
		r.ok(target.Disassociate(r.dev, host))
		r.ok(target.Free(r.dev, s))
	})
}

func TestTrim(t *testing.T) {
	onBoth(t, func(r *rig) {
		run(r, count(0, 100), increment)
		same(r, "some memory is idle", r.dev.PoolStats(target.DeviceMemory).Idle > 0, true)
		r.ok(r.dev.Trim())
		same(r, "reserved", r.dev.PoolStats(target.DeviceMemory).Reserved, 0)
		r.ok(r.host.Trim())
	})
}

func TestCopy(t *testing.T) {
	test := func(r *rig) {
		places := []*target.Device{r.host, r.dev, r.other, onGeneric(r.T).dev}
		for i, from := range places {
			for j, to := range places {
				src, dst := allocate[int](r, from, target.DeviceMemory, 6), allocate[int](r, to, target.DeviceMemory, 6)
				r.ok(target.Copy(from, src, r.host, count(0, 6)))
				r.ok(target.Memset(to, dst, 0xff))
				r.ok(target.Memset(to, dst[5:], 0))
				r.ok(target.Copy(to, dst[1:], from, src[2:5]))
				same(r, fmt.Sprint("from place ", i, " to ", j), fetch(r, to, dst), []int{-1, 2, 3, 4, -1, 0})
			}
		}
	}
	onBoth(t, test)
	t.Run("bare", func(t *testing.T) {
		r := onFake(t)
		r.fake.Bare = true
		test(r)
	})
}

func TestBadCopies(t *testing.T) {
	onBoth(t, func(r *rig) {
		host, there := count(0, 4), allocate[int](r, r.dev, target.DeviceMemory, 4)
		r.ok(target.Copy(r.dev, there, r.host, host))
		r.ok(target.Copy[int](r.dev, nil, r.host, nil))
		r.fails(target.Copy(r.dev, there[:3], r.host, host), target.ErrInvalid, "4 elements", "3")
		r.fails(target.Copy(r.dev, there[1:], r.dev, there[:3]), target.ErrInvalid, "overlap")
		r.fails(target.Copy(r.host, make([]*int, 1), r.host, make([]*int, 1)), target.ErrInvalid, "pointers")
		r.fails(target.Memset(r.host, []string{"a"}, 1), target.ErrInvalid, "pointers")
		r.fails(target.Copy(r.dev, host, r.host, host), target.ErrNotAllocated)
		r.fails(target.Copy(r.host, host, r.dev, host), target.ErrNotAllocated)
		r.fails(target.Copy(r.other, there, r.host, host), target.ErrNotAllocated, "device 0")
		r.fails(target.Copy(r.host, host, r.host, there), target.ErrNotAllocated, "device 0")
		r.fails(target.Memset(r.host, there, 0), target.ErrNotAllocated)
		r.fails(target.Memset(r.dev, host, 0), target.ErrNotAllocated)
		same(r, "both sides", [][]int{host, fetch(r, r.dev, there)}, [][]int{count(0, 4), count(0, 4)})
	})
}

func TestCopyRect(t *testing.T) {
	onBoth(t, func(r *rig) {
		places := []*target.Device{r.host, r.dev, r.other}
		for _, volume := range [][]int{{2, 2, 3}, {1, 1, 1}, {2, 3, 4}, {2, 0, 3}} {
			want := make([]int, 3*4*4)
			for i := range volume[0] * volume[1] * volume[2] {
				x, y, z := i/volume[2]/volume[1], i/volume[2]%volume[1], i%volume[2]
				want[((x+1)*4+y+1)*4+z] = 100 + (x*3+y)*5 + z + 1
			}
			for i := range len(places) * len(places) {
				from, to := places[i/len(places)], places[i%len(places)]
				src := target.Array[int]{Device: from, Data: allocate[int](r, from, target.DeviceMemory, 30), Shape: []int{2, 3, 5}, Offset: []int{0, 0, 1}}
				dst := target.Array[int]{Device: to, Data: allocate[int](r, to, target.DeviceMemory, 48), Shape: []int{3, 4, 4}, Offset: []int{1, 1, 0}}
				r.ok(target.Copy(from, src.Data, r.host, count(100, 30)))
				r.ok(target.Memset(to, dst.Data, 0))
				r.ok(target.CopyRect(dst, src, volume))
				same(r, fmt.Sprint(volume, " from ", from.Num(), " to ", to.Num()), fetch(r, to, dst.Data), want)
			}
		}
	})
}

func TestBadCopyRect(t *testing.T) {
	r := onFake(t)
	good := target.Array[int]{Device: r.host, Data: count(0, 6), Shape: []int{2, 3}}
	for _, c := range []struct{ shape, offset, volume []int }{
		{nil, nil, nil},
		{[]int{6}, nil, []int{1, 1}},
		{[]int{2, 3}, []int{0}, []int{1, 1}},
		{[]int{2, 3}, []int{0, -1}, []int{1, 1}},
		{[]int{2, 3}, []int{1, 1}, []int{1, 3}},
		{[]int{2, 3}, []int{math.MaxInt, 0}, []int{1, 1}},
		{[]int{2, 3}, nil, []int{-1, 1}},
		{[]int{-2, -3}, nil, []int{0, 0}},
		{[]int{3, 3}, nil, []int{1, 1}},
		{[]int{math.MaxInt/2 + 1, 4}, nil, []int{1, 1}},
	} {
		bad := target.Array[int]{Device: r.host, Data: count(10, 6), Shape: c.shape, Offset: c.offset}
		r.fails(target.CopyRect(bad, good, c.volume), target.ErrInvalid, "shape")
		r.fails(target.CopyRect(good, bad, c.volume), target.ErrInvalid, "shape")
	}
	same(r, "data", good.Data, count(0, 6))
}

func TestQueries(t *testing.T) {
	onBoth(t, func(r *rig) {
		a := new([6]int)
		r.enter(target.Slice(target.To, a[1:4]))
		for i := range a {
			mapped := 1 <= i && i < 4
			same(r, fmt.Sprint("element ", i), []bool{target.IsPresent(r.dev, &a[i]), target.MappedPtr(r.dev, &a[i]) != nil}, []bool{mapped, mapped})
		}
		same(r, "address", address(&target.MappedSlice(r.dev, a[2:4])[0]), uintptr(r.dev.Mappings()[0].Device)+intSize)
		same(r, "cap", cap(target.MappedSlice(r.dev, a[2:4])), 2)
		across := (*[2]int)(a[3:])
		same(r, "partly mapped", []bool{target.IsPresent(r.dev, across), target.MappedPtr(r.dev, across) == nil, target.MappedSlice(r.dev, a[3:]) == nil},
			[]bool{true, true, true})
		same(r, "the host", []bool{target.IsPresent(r.host, a), target.MappedPtr(r.host, a) == a, &target.MappedSlice(r.host, a[:])[0] == &a[0]},
			[]bool{true, true, true})
		for _, d := range []*target.Device{nil, new(target.Device), r.other} {
			same(r, "no such mapping", []bool{target.IsPresent(d, &a[1]), target.MappedPtr(d, &a[1]) != nil, target.MappedSlice(d, a[1:2]) != nil},
				make([]bool, 3))
		}
		same(r, "nil", []bool{target.IsPresent[int](r.dev, nil), target.IsPresent[int](r.host, nil), target.MappedPtr[int](r.dev, nil) != nil}, make([]bool, 3))
		r.exit(target.Slice(target.Release, a[1:4]))
	})
}

func TestIsAccessible(t *testing.T) {
	onBoth(t, func(r *rig) {
		reach := func(s []int) []bool {
			return []bool{target.IsAccessible(r.host, s), target.IsAccessible(r.dev, s), target.IsAccessible(r.other, s), target.IsAccessible(nil, s)}
		}
		same(r, "heap", reach(count(0, 2)), []bool{true, false, false, false})
		same(r, "nil", reach(nil), make([]bool, 4))
		same(r, "device", reach(allocate[int](r, r.dev, target.DeviceMemory, 2)), make([]bool, 4))
		same(r, "host", reach(allocate[int](r, r.dev, target.HostMemory, 2)), []bool{true, true, false, false})
		same(r, "shared", reach(allocate[int](r, r.dev, target.SharedMemory, 2)), []bool{true, true, false, false})
	})
}

func TestAssociate(t *testing.T) {
	onBoth(t, func(r *rig) {
		host, there := count(0, 4), allocate[int](r, r.dev, target.DeviceMemory, 6)
		r.ok(target.Copy(r.dev, there, r.host, count(10, 6)))
		for range 2 {
			r.ok(target.Associate(r.dev, host, there[1:]))
		}
		run(r, host, increment, target.Slice(target.ToFrom, host))
		r.exit(target.Slice(target.Delete|target.From, host))
		same(r, "host", host, count(0, 4))
		r.update(target.Slice(target.From, host))
		same(r, "host after Update", host, count(12, 4))

		r.fails(target.Associate(r.dev, host, there), target.ErrInUse)
		r.fails(target.Disassociate(r.dev, host[1:]), target.ErrNotAssociated)
		r.fails(target.Disassociate(r.other, host), target.ErrNotAssociated)
		region, err := r.dev.Data(target.Slice(target.Hold, host))
		r.ok(err)
		r.fails(target.Disassociate(r.dev, host), target.ErrInUse)
		r.ok(region.End())
		r.ok(target.Disassociate(r.dev, host))
		r.fails(target.Disassociate(r.dev, host), target.ErrNotAssociated)
		same(r, "device", fetch(r, r.dev, there), []int{10, 12, 13, 14, 15, 15})
	})
}

func TestBadAssociate(t *testing.T) {
	onBoth(t, func(r *rig) {
		host, there := count(0, 4), allocate[int](r, r.dev, target.DeviceMemory, 4)
		r.fails(target.Associate(r.dev, host, there[:3]), target.ErrInvalid, "3 elements")
		r.fails(target.Associate(r.dev, host, count(0, 4)), target.ErrNotAllocated)
		r.fails(target.Associate(r.other, host, there), target.ErrNotAllocated, "device 0")
		r.fails(target.Associate(r.dev, there, there), target.ErrNotHostMemory)
		r.fails(target.Associate(r.host, host, host), target.ErrInvalid)
		r.fails(target.Associate(r.dev, nil, there), target.ErrInvalid)
		r.fails(target.Associate(r.dev, make([]*int, 1), make([]*int, 1)), target.ErrInvalid, "pointers")
		r.enter(target.Slice(target.To, host[3:]))
		r.fails(target.Associate(r.dev, host, there), target.ErrInUse, "was mapped at")
		r.fails(target.Disassociate(r.dev, host[3:]), target.ErrNotAssociated)
		r.exit(target.Slice(target.Release, host[3:]))
	})
}

func TestLock(t *testing.T) {
	onBoth(t, func(r *rig) {
		s, offset := count(0, 8), uintptr(0)
		if r.fake != nil {
			offset = fakegpu.PinOffset
		}
		for _, part := range [][]int{s[:6], s[2:4]} {
			locked, err := target.Lock(r.dev, part)
			r.ok(err)
			same(r, "address and length", []uintptr{address(unsafe.SliceData(locked)), uintptr(len(locked))}, []uintptr{address(&part[0]) + offset, uintptr(len(part))})
		}
		same(r, "locks", r.dev.Pinned()[0].Locks, 2)
		r.fails(errorOf(target.Lock(r.dev, s[4:])), target.ErrLockOverlap)
		r.fails(target.Unlock(r.other, s), target.ErrNotLocked)
		run(r, s[:6], increment)
		same(r, "data", s, slices.Concat(count(1, 6), count(6, 2)))
		r.ok(target.Unlock(r.dev, s[2:4]))
		r.ok(target.Unlock(r.dev, s[:6]))
		r.fails(target.Unlock(r.dev, s[:6]), target.ErrNotLocked)

		r.fails(errorOf(target.Lock(r.host, s)), target.ErrInvalid)
		r.fails(errorOf(target.Lock(r.dev, s[:0])), target.ErrInvalid)
		r.fails(errorOf(target.Lock(r.dev, allocate[int](r, r.dev, target.DeviceMemory, 1))), target.ErrNotHostMemory)
		if r.fake != nil {
			r.breakCalls(fakegpu.Lock)
			r.fails(errorOf(target.Lock(r.dev, s)), target.ErrLockFailed, errInjected.Error())
		}
	})
}
