//go:build ompgo

package beyond

import (
	"slices"

	"github.com/omptarget-go/omptarget/conformance/internal/cases/attach/clang"
	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/target"
)

// The defects of LLVM 22.1.8, as docs/departures.md numbers them.
func init() {
	suite.Add(suite.Case{
		Variant: "defect/B1", Run: clauseOrder,
		About: "A construct counts once and copies as all its clauses say, in whatever order.",
	}, suite.Case{
		Variant: "defect/B2", Run: mapperModifiers,
		About: "A mapper leaves nothing mapped, and always, delete and present reach what it names.",
	}, suite.Case{
		Variant: "defect/B3", Run: alwaysWithAttachment,
		About: "always, to copies a struct that holds an attached pointer, and keeps the attachment.",
	}, suite.Case{
		Variant: "defect/B4", Run: reassignedPointer,
		About: "A copy back leaves alone a pointer that the host has reassigned.",
	}, suite.Case{
		Variant: "defect/B5", Run: stridedElements,
		About: "Strided updates move the elements that are named, with an offset, a variable step and two dimensions.",
	}, suite.Case{
		Variant: "defect/B6", Run: implicitOverlap,
		About: "An implicit clause that overlaps a smaller entry copies only the mapped part.",
	}, suite.Case{
		Variant: "defect/B7", Run: pointerAndObject,
		About: "The pointer of a PTR_AND_OBJ argument is released with its pointee.",
	}, suite.Case{
		Variant: "defect/B8", Run: initialDevice,
		About: "Device -1 is the host, in constructs and in the device routines.",
	}, suite.Case{
		Variant: "defect/B9", Needs: suite.UnifiedMemory, Run: unifiedPresence,
		About: "Under unified memory, present accepts host data in every construct.",
	}, suite.Case{
		Variant: "defect/B11", Needs: suite.Locks, Run: badAssociations,
		About: "An association cannot hide a part of an entry or outlive its failure, and a global cannot be disassociated.",
	}, suite.Case{
		Variant: "defect/B12", Env: []string{"LIBOMPTARGET_INFO=loud"}, Run: func(t *suite.T) { badInfo(t, 1) },
		About: "A LIBOMPTARGET_INFO that is no number gives one warning, and traces nothing.",
	}, suite.Case{
		Variant: "defect/B12:empty", Env: []string{"LIBOMPTARGET_INFO="}, Run: func(t *suite.T) { badInfo(t, 0) },
		About: "An empty LIBOMPTARGET_INFO counts as unset.",
	})
	addInEachMode(suite.Case{
		Variant: "defect/B10", Needs: suite.Locks,
		About: "Mappings, locks and allocations do not use up each other's pins, and a failed lock leaves none.",
	}, pinCounts)
}

func clauseOrder(t *suite.T) {
	y := []int32{1}
	step := func(order string) {
		suite.Counts(t, "y under "+order, &y[0], 1, 0)
		suite.Equal(t, "the device's y under "+order, suite.Peek(t, y), y)
		suite.Poke(t, y, []int32{y[0] + 1})
	}
	//omp:target data map(from: y) map(to: y)
	step("from, to")
	//omp:target data map(to: y) map(from: y)
	step("to, from")
	//omp:target data map(alloc: y) map(tofrom: y)
	step("alloc, tofrom")
	suite.Equal(t, "y after three regions", y, []int32{4})

	//omp:target enter data map(to: y)
	//omp:target enter data map(to: y)
	suite.Poke(t, y, []int32{5})
	//omp:target exit data map(delete: y) map(from: y)
	suite.Equal(t, "y after delete, from", y, []int32{5})

	t.Fails("present after a clause that maps y", target.ErrNotPresent, func() {
		//omp:target enter data map(to: y) map(present, alloc: y)
	})
	suite.Absent(t, "y", &y[0])
}

type parcel struct{ goods []int32 }

//omp:declare mapper(p parcel) map(p, p.goods[:len(p.goods)])

func mapperModifiers(t *suite.T) {
	p := parcel{[]int32{1}}
	gone := func(when string) {
		suite.Absent(t, "the struct "+when, &p)
		suite.Absent(t, "the pointee "+when, &p.goods[0])
	}
	//omp:target enter data map(to: p)
	//omp:target exit data map(from: p)
	gone("after an exit")

	//omp:target enter data map(to: p)
	p.goods[0] = 2
	//omp:target enter data map(always, to: p)
	suite.Equal(t, "the device's pointee after always", suite.Peek(t, p.goods), []int32{2})
	//omp:target exit data map(delete: p)
	gone("after delete")

	t.Fails("present on an absent struct", target.ErrNotPresent, func() {
		//omp:target enter data map(present, to: p)
	})
	gone("after the failure")
}

type labelled struct {
	before [1]int32
	load   *int32
	after  [1]int32
}

func alwaysWithAttachment(t *suite.T) {
	s := labelled{load: new(int32)}
	check := func(form string, v int32) {
		suite.Equal(t, "the device's members, "+form, slices.Concat(suite.Peek(t, s.before[:]), suite.Peek(t, s.after[:])), []int32{v, -v})
		clang.Points(t, "pointer, "+form, &s.load, 0, s.load)
	}
	//omp:target data map(to: s)
	{
		s.before[0], s.after[0] = 1, -1
		//omp:target data map(always, to: s)
		check("by a directive", 1)
	}
	clang.Data(t, clang.Join(clang.Var(target.To, &s), clang.Pointee(target.To, &s.load, 0, 1)), func() {
		s.before[0], s.after[0] = 2, -2
		clang.Data(t, clang.Var(target.Always|target.To, &s), func() { check("as in C", 2) })
	})
}

func reassignedPointer(t *suite.T) {
	s, later := labelled{load: new(int32)}, new(int32)
	//omp:target data map(tofrom: s)
	{
		s.load = later
		suite.Poke(t, s.after[:], []int32{1})
	}
	t.True("a directive has copied the member and not the pointer", s == labelled{load: later, after: [1]int32{1}})

	s.load = new(int32)
	clang.Data(t, clang.Join(clang.Var(target.ToFrom, &s), clang.Pointee(target.To, &s.load, 0, 1)), func() {
		s.load = later
		clang.Update(t, clang.Var(target.From, &s.before))
		t.True("an update of another member has kept the pointer", s.load == later)
		suite.Poke(t, s.after[:], []int32{2})
	})
	t.True("C's arguments have copied the member and not the pointer", s == labelled{load: later, after: [1]int32{2}})
}

func stridedElements(t *suite.T) {
	a, b := make([]int32, 10), make([][4]int32, 4)
	step := len(b) - 1
	_ = step
	//omp:target data map(alloc: a, b)
	{
		suite.Poke(t, a, suite.Iota[int32](len(a)))
		//omp:target update from(a[1:9:2])
		suite.Equal(t, "a[1:9:2]", a, []int32{0, 1, 0, 3, 0, 5, 0, 7, 0, 0})
		clear(a)
		//omp:target update from(a[2:10:step])
		suite.Equal(t, "a[2:10:step]", a, []int32{0, 0, 2, 0, 0, 5, 0, 0, 8, 0})

		suite.Poke(t, b, slices.Repeat([][4]int32{{1, 2, 3, 4}}, len(b)))
		//omp:target update from(b[1:3][1:3])
		suite.Equal(t, "b[1:3][1:3]", b, [][4]int32{{}, {0, 2, 3, 0}, {0, 2, 3, 0}, {}})
	}
}

func implicitOverlap(t *suite.T) {
	a := slices.Repeat([]int32{-1}, 12)
	// The entries share a block, so a copy that ran over would reach the second.
	next := slices.Repeat([]int32{7}, 8)
	//omp:target enter data map(to: a[:8], next)
	copy(a, suite.Iota[int32](len(a)))
	t.Must(t.Dev.Enter(target.Slice(target.Implicit|target.Always|target.To, a)))
	suite.Equal(t, "the device's part", suite.Peek(t, a[:8]), a[:8])
	suite.Equal(t, "the device's other entry", suite.Peek(t, next), next)
	suite.Poke(t, a[:8], make([]int32, 8))
	//omp:target exit data map(release: a[:8])
	t.Must(t.Dev.Exit(target.Slice(target.Implicit|target.From, a)))
	suite.Equal(t, "a", a, []int32{0, 0, 0, 0, 0, 0, 0, 0, 8, 9, 10, 11})
	suite.Absent(t, "a", &a[0])
	//omp:target exit data map(release: next)
}

func pointerAndObject(t *suite.T) {
	p := new(int32)
	clang.Data(t, clang.PtrAndObj(target.ToFrom, &p, 1), func() {
		clang.Points(t, "p", &p, 0, p)
		clang.Poke(t, p, 9)
	})
	suite.Equal(t, "the pointee", *p, 9)
	suite.Absent(t, "the pointee", p)
	suite.Absent(t, "the pointer", &p)
}

func initialDevice(t *suite.T) {
	host, err := t.Runtime.Device(-1)
	t.Must(err)
	t.True("device -1 is the host", host == t.Runtime.Host())
	x, onHost := []int32{1}, false
	//omp:target data device(-1) map(to: x)
	suite.Absent(t, "x, on the default device", &x[0])
	//omp:target device(-1) map(to: x) map(from: onHost)
	x[0], onHost = 2, target.IsInitialDevice()
	t.True("the kernel ran on the host, and on its data", onHost && x[0] == 2)

	t.True("x is present there, as itself", target.IsPresent(host, &x[0]) && target.MappedPtr(host, &x[0]) == &x[0])
	y := suite.Allocate[int32](t, host, target.DeviceMemory, 1)
	t.Must(target.Copy(host, y, host, x))
	suite.Equal(t, "a copy to its memory", y, x)
}

func unifiedPresence(t *suite.T) {
	x := []int32{1}
	t.Is("present in each construct", suite.Catch(func() {
		//omp:target enter data map(present, to: x)
		//omp:target update to(present: x)
		//omp:target update from(present: x)
		//omp:target data map(present, tofrom: x[:0])
		suite.Absent(t, "x, which has no entry", &x[0])
		//omp:target data map(present, close, tofrom: x)
		suite.Present(t, "x under close", &x[0])
		//omp:target exit data map(present, from: x)
	}), nil)
}

func pinCounts(t *suite.T, mode envcfg.LockMode) {
	all := make([]int32, 3000)
	low, high := all[:2000], all[1000:]
	lock := func(s []int32) error {
		_, err := target.Lock(t.Dev, s)
		return err
	}
	t.Must(lock(high))
	t.Is("a lock that runs into another from below", lock(low), target.ErrLockOverlap)
	wantPin(t, "what it had asked for", all[:1000], uses{})
	t.Must(target.Unlock(t.Dev, high))

	//omp:target data map(to: low)
	{
		t.Is("an unlock of what is only mapped", target.Unlock(t.Dev, low), target.ErrNotLocked)
		wantPin(t, "the mapped buffer", low, mappedIn(mode))
		t.Must(lock(low))
	}
	wantPin(t, "a buffer after map, lock and unmap", low, uses{Pinned: true, Locks: 1})
	t.Is("its unlock", target.Unlock(t.Dev, low), nil)

	block := suite.Allocate[int32](t, t.Dev, target.HostMemory, 8)
	t.Is("an unlock of an allocation", target.Unlock(t.Dev, block), target.ErrNotLocked)
	wantPin(t, "the allocation", block, uses{Pinned: true})
}

//omp:declare target
var resident [4]int32

func badAssociations(t *suite.T) {
	a, there := make([]int32, 16), suite.Allocate[int32](t, t.Dev, target.DeviceMemory, 16)
	//omp:target data map(to: a)
	{
		entry := suite.Entry(t, &a[0])
		t.Is("an association inside an entry", target.Associate(t.Dev, a[4:8], there[:4]), target.ErrInUse)
		t.True("the entry is as it was", suite.Entry(t, &a[4]) == entry && suite.Entry(t, &a[15]) == entry)
	}

	// The table has room for this one, and it is the pinned map that refuses.
	_, err := target.Lock(t.Dev, a[:8])
	t.Must(err)
	t.Is("an association that runs out of a lock", target.Associate(t.Dev, a[4:12], there[:8]), target.ErrLockOverlap)
	suite.Absent(t, "what it had asked for", &a[4])
	t.Must(target.Unlock(t.Dev, a[:8]))

	t.Is("disassociating a global", target.Disassociate(t.Dev, resident[:]), target.ErrNotAssociated)
	t.True("the global is still mapped for good", suite.Entry(t, &resident).Infinite)
}

func badInfo(t *suite.T, warnings int) {
	x := []int32{1}
	//omp:target data map(to: x)
	suite.Equal(t, "the device's x", suite.Peek(t, x), x)
	t.Stderr().Count("omptarget warning: ignoring LIBOMPTARGET_INFO", warnings)
	t.Stderr().Lacks(" info: ")
}
