//go:build ompgo

package attach

import (
	"github.com/omptarget-go/omptarget/conformance/internal/cases/attach/clang"
	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/target"
)

// The life of an attachment.
func init() {
	suite.Add(suite.Case{
		Upstream: "offload/test/mapping/device_ptr_update.c", Commit: "7d2ea051224e4943369d2c1e883cf3943f6b4a72",
		About:   "Mapping a field's section again does not write the attached pointer again.",
		Differs: "A slice's header travels as a kernel argument, so the pointer that is written once is asserted through target.Raw.",
		Needs:   suite.Kernels, Run: attachedOnce,
	}, suite.Case{
		Upstream: "offload/test/mapping/ptr_and_obj_motion.c", Commit: "fff3e27bf157fcc47cf5d8b382a40633cef30d58",
		About: "Mapping present data through a new pointer copies it neither way.",
		Needs: suite.Kernels, Run: presentThroughNewPointer,
	}, suite.Case{
		Upstream: "offload/test/mapping/map_both_pointer_pointee.c", Commit: "33200b53a733e1d6d82c03fb5af127a808f33bbf",
		About:   "A pointer and parts of its pointee are mapped in one construct, for a declare target variable and for a local.",
		Differs: "Naming a Go slice maps all its elements, so a pointer beside a part of its pointee is asserted through target.Raw.",
		Needs:   suite.Kernels, Run: pointerAndPointee,
	}, suite.Case{
		Upstream: "offload/test/mapping/map_ptr_then_ptee_then_attach.c", Commit: "34af8c80470afbf9b643e7b618179f90412e0b6d",
		About: "With attach(auto) treated as always, a present pointer is attached to a pointee that is present too.",
		Needs: suite.Kernels, Env: []string{"LIBOMPTARGET_TREAT_ATTACH_AUTO_AS_ALWAYS=1"},
		Run: func(t *suite.T) { attachLate(t, true) },
	}, suite.Case{
		Upstream: "offload/test/mapping/map_ptr_then_ptee_then_attach.c", Commit: "34af8c80470afbf9b643e7b618179f90412e0b6d",
		Variant: "auto", About: "By default, a pointer is not attached when neither it nor its pointee is new.",
		Needs: suite.Kernels, Env: []string{"LIBOMPTARGET_TREAT_ATTACH_AUTO_AS_ALWAYS=0"},
		Run: func(t *suite.T) { attachLate(t, false) },
	}, suite.Case{
		Upstream: "offload/test/offloading/bug53727.cpp", Commit: "5ab9a703f3ebe245420176246ed8ea13348bceed",
		About: "An inner struct's slice stays attached through updates of its elements in both directions.",
		Needs: suite.Kernels, Run: attachedThroughUpdates,
	}, suite.Case{
		Upstream: "offload/test/offloading/struct_mapping_with_pointers.cpp", Commit: "d11bb30fffceb871e2c20947208b19cd64a4bd43",
		About: "A struct that is named after its pointees is copied once, and does not overwrite their attachments.",
		Needs: suite.Kernels, Run: structAfterPointees,
	}, suite.Case{
		Upstream: "offload/test/mapping/attach_ptr_update_to_restore.c", Commit: "46f6544ca2b49a172e66b6c8d40319d58e2f2f1a",
		About: "An attached pointer survives an update to the device, whether or not that covers it.",
		Needs: suite.Kernels, Run: func(t *suite.T) { updateAroundPointer(t) },
	}, suite.Case{
		Upstream: "offload/test/mapping/attach_ptr_update_to_restore_info.c", Commit: "27cb3547cb42d7540d620b4fd9abea22cb66f612",
		About:   "A traced update of a struct with an attached pointer prints the struct's copy.",
		Differs: "The device's pointer goes in with the struct's copy, so there is no line for restoring it.",
		Needs:   suite.Kernels, Run: tracedUpdateAroundPointer,
	})
}

// A holder gives a pointer storage that a Go clause can name.
type holder[T any] struct{ p *T }

func attachedOnce(t *suite.T) {
	s := series{Values: make([]int32, 10)}
	//omp:target enter data map(alloc: s.Values[:10])
	log := t.Trace(envcfg.InfoMappingChanged|envcfg.InfoTransfers, func() {
		//omp:target map(alloc: s.Values[:10])
		for i := range 10 {
			s.Values[i] = int32(i)
		}
	})
	log.Lacks("omptarget")
	suite.Equal(t, "the values before the exit", s.Values, make([]int32, 10))
	//omp:target exit data map(from: s.Values[:10])
	suite.Equal(t, "the values", s.Values, suite.Iota[int32](10))

	h := holder[int32]{&s.Values[0]}
	field := func(m target.MapType) clang.Args {
		return clang.Within(clang.Var(target.Alloc, &h), clang.PtrAndObj(m, &h.p, 10))
	}
	clang.Enter(t, field(target.Alloc))
	clang.Points(t, "h.p", &h.p, 0, h.p)
	suite.Poke(t, clang.Word(&h.p), []uintptr{0}) // A second write would undo this.
	clang.Data(t, field(target.Alloc), func() { suite.Poke(t, s.Values, make([]int32, 10)) })
	suite.Equal(t, "the device's pointer after a second map", suite.Peek(t, clang.Word(&h.p)), []uintptr{0})
	clang.Exit(t, field(target.From))
	suite.Equal(t, "the values in C", s.Values, make([]int32, 10))
	t.True("the host's pointer is as it was", h.p == &s.Values[0])
}

func presentThroughNewPointer(t *suite.T) {
	type descriptor struct {
		data []float64
		_, _ int32
	}
	heights := make([]float64, 100)
	heights[60] = 8
	d := &descriptor{data: heights}
	//omp:target enter data map(to: heights[:100])
	//omp:target map(heights[:100])
	heights[60] *= 2
	//omp:target map(d.data[:100]) map(alloc: d.data)
	d.data[60]++
	//omp:target map(d)
	d.data[60] *= 3
	suite.Equal(t, "the height before the exit", heights[60], 8)
	//omp:target exit data map(from: heights[:100])
	suite.Equal(t, "the height", heights[60], 51)
}

//omp:declare target
var shelf []int32

func pointerAndPointee(t *suite.T) {
	shelf = make([]int32, 100)
	local := make([]int32, 100)
	//omp:target map(shelf, shelf[:100])
	shelf[1] = 11
	suite.Equal(t, "shelf[1]", shelf[1], 11)
	//omp:target data map(shelf[:5])
	{
		//omp:target map(shelf[2], shelf[3]) map(local, local[2])
		shelf[2], shelf[3], local[2] = 12, 13, 22
		suite.Equal(t, "shelf[2] in the region", shelf[2], 0)
		t.Fails("naming all of a slice of which a part is mapped", target.ErrOverlap, func() {
			//omp:target map(shelf[2], shelf)
			shelf[2] = -1
		})
	}
	//omp:target map(local, local[:100])
	local[1] = 21
	suite.Equal(t, "the elements", [][]int32{shelf[:5], local[:5]}, [][]int32{{0, 11, 12, 13, 0}, {0, 21, 22, 0, 0}})

	middle, seen := local[1:4], int32(0)
	//omp:target data map(to: middle)
	//omp:target data use_device_addr(middle)
	//omp:target has_device_addr(middle) map(from: seen)
	{
		middle[0] *= 2
		seen = middle[0]
	}
	suite.Equal(t, "the device's element, and the host's", [2]int32{seen, local[1]}, [2]int32{42, 21})

	old, fresh := holder[int32]{&shelf[0]}, holder[int32]{&local[0]}
	clang.Data(t, clang.Join(clang.Var(target.To, &old.p), clang.Pointee(target.ToFrom, &old.p, 0, 5)), func() {
		clang.Data(t, clang.Join(clang.Pointee(target.ToFrom, &old.p, 2, 1), clang.Var(target.ToFrom, &old.p), clang.Pointee(target.ToFrom, &old.p, 3, 1),
			clang.Var(target.ToFrom, &fresh.p), clang.Pointee(target.ToFrom, &fresh.p, 2, 1)), func() {
			clang.Points(t, "the older pointer", &old.p, 3, &shelf[3])
			clang.Points(t, "the new pointer", &fresh.p, 2, &local[2])
			suite.Absent(t, "the element that the new pointer points to", &local[0])
			suite.Poke(t, shelf[2:4], []int32{32, 33})
			suite.Poke(t, local[2:3], []int32{42})
		})
	})
	suite.Equal(t, "the elements in C", [][]int32{shelf[:5], local[:5]}, [][]int32{{0, 11, 32, 33, 0}, {0, 21, 42, 0, 0}})
	t.True("the host's pointers are as they were", old.p == &shelf[0] && fresh.p == &local[0])
}

func attachLate(t *suite.T, wantAttached bool) {
	x := new([10]int32)
	var h holder[[10]int32]
	try := func(language string, attach func()) {
		h.p = nil
		//omp:target enter data map(to: h)
		//omp:target enter data map(to: x)
		h.p = x
		attach()
		var attached, isNil bool
		//omp:target map(present, alloc: h, x) map(from: attached, isNil)
		attached, isNil = h.p == x, h.p == nil
		suite.Equal(t, "whether the device's pointer is attached, or nil, in "+language, [2]bool{attached, isNil}, [2]bool{wantAttached, !wantAttached})
		if wantAttached {
			clang.Points(t, "h.p", &h.p, 0, x)
		}
		//omp:target exit data map(delete: x, h)
	}
	try("Go", func() {
		//omp:target enter data map(to: h.p)
	})
	try("C", func() { clang.Enter(t, clang.Pointee(target.To, &h.p, 0, 0)) })
}

func attachedThroughUpdates(t *suite.T) {
	const n = 10
	var outer struct {
		id    int32
		inner series
	}
	values := suite.Iota[int32](n)
	outer.inner.Values = values
	check := func(when string, factor int) {
		suite.Equal(t, "the values "+when, outer.inner.Values, suite.Make(n, func(i int) int32 { return int32(factor * i) }))
	}
	triple := func() {
		//omp:target
		for i := range n {
			outer.inner.Values[i] *= 3
		}
	}
	//omp:target enter data map(to: outer, outer.inner.Values[:n])
	triple()
	check("before the update", 1)
	//omp:target update from(outer.inner.Values[:n])
	check("after the update", 3)
	for i := range values {
		values[i] *= 2
	}
	//omp:target update to(outer.inner.Values[:n])
	triple()
	check("before the exit", 6)
	//omp:target exit data map(from: outer, outer.inner.Values[:n])
	check("after the exit", 18)
	t.True("the host's slice is as it was", &outer.inner.Values[0] == &values[0])
}

// A ledger has 288 bytes.
type ledger struct {
	small                *[10]int32
	_                    int64
	large                *[20]int32
	stamp                int32
	fromSmall, fromLarge int32
	index                [1][30]int64
	indexed              int32
}

func (l *ledger) post() {
	l.stamp++
	l.small[6]++
	l.large[16]++
	l.small[l.index[0][0]] = l.stamp
	l.fromSmall, l.fromLarge, l.indexed = l.small[6], l.large[16], l.small[l.index[0][0]]
}

func structAfterPointees(t *suite.T) {
	check := func(language string, enter, exit func(l *ledger)) {
		small, large := &[10]int32{6: 60}, &[20]int32{16: 160}
		l := &ledger{small: small, large: large, stamp: 8, index: [1][30]int64{{2}}}
		const flags = envcfg.InfoMappingChanged | envcfg.InfoMappingExists | envcfg.InfoTransfers
		log := t.Trace(flags, func() { enter(l) })
		log.Has(clang.Created(l, 288)+" DynRefCount=1, HoldRefCount=0", clang.CopiedIn(l, 288))
		log.Has(clang.Created(small, 40), clang.CopiedIn(small, 40))
		log.Has(clang.Created(large, 80), clang.CopiedIn(large, 80))
		log.Count("Creating new map entry", 3)
		log.Count(clang.CopiedIn(l, 288), 1)
		suite.Counts(t, "the small pointee", small, 1, 0)
		suite.Counts(t, "the large pointee", large, 1, 0)

		exists := "with HstPtrBegin=" + suite.Hex(l) + ", ...Size=288, DynRefCount="
		t.Trace(flags, func() {
			//omp:target
			l.post()
		}).Has("Mapping exists (implicit) "+exists+"2 (incremented)", "Mapping exists "+exists+"1 (decremented)")
		t.Trace(flags, func() { exit(l) }).Has("Mapping exists "+exists+"0 (decremented, delayed deletion)", clang.CopiedBack(l, 288))

		suite.Equal(t, "the ledger's fields in "+language, [4]int32{l.stamp, l.fromSmall, l.fromLarge, l.indexed}, [4]int32{9, 61, 161, 9})
		t.True("the host's pointers are as they were", l.small == small && l.large == large)
		suite.Equal(t, "the small pointee, which is still mapped", *small, [10]int32{6: 60})
		//omp:target exit data map(from: small, large)
		suite.Equal(t, "the small pointee after its own exit", *small, [10]int32{2: 9, 6: 61})
	}
	check("Go", func(l *ledger) {
		//omp:target enter data map(to: l.small) map(to: l.large) map(to: l)
	}, func(l *ledger) {
		//omp:target exit data map(from: l)
	})
	check("C", func(l *ledger) {
		clang.Enter(t, clang.Within(clang.Var(target.Alloc, l), clang.Var(target.To, l),
			clang.PtrAndObj(target.To, &l.small, 1), clang.PtrAndObj(target.To, &l.large, 1)))
	}, func(l *ledger) { clang.Exit(t, clang.Var(target.From, l)) })
}

type tagged struct {
	p   *int32
	tag int32
}

// An updateLog is the copies that updates of s have printed.
type updateLog struct {
	s            *tagged
	field, whole suite.Log
}

func updateAroundPointer(t *suite.T) (logs []updateLog) {
	check := func(language string, s *tagged, field, whole func()) {
		look := func(when string, tag int32) {
			var seen [2]int32
			//omp:target map(from: seen)
			seen[0], seen[1] = *s.p, s.tag
			suite.Equal(t, "the pointee and the tag on the device "+when+" in "+language, seen, [2]int32{5, tag})
			clang.Points(t, "s.p", &s.p, 0, s.p)
		}
		log := updateLog{s: s}
		s.tag = 10
		log.field = t.Trace(envcfg.InfoTransfers, field)
		look("after an update of the field", 10)
		s.tag = 20
		log.whole = t.Trace(envcfg.InfoTransfers, whole)
		s.tag = 30
		look("after an update of the struct", 20)
		logs = append(logs, log)
		//omp:target exit data map(delete: s) map(release: s.p)
	}
	s := &tagged{p: new(int32(5))}
	//omp:target enter data map(to: s, s.p)
	check("Go", s, func() {
		//omp:target update to(s.tag)
	}, func() {
		//omp:target update to(s)
	})

	s = &tagged{p: new(int32(5))}
	clang.Enter(t, clang.Var(target.To, s), clang.Pointee(target.To, &s.p, 0, 1))
	check("C", s, func() { clang.Update(t, clang.Var(target.To, &s.tag)) }, func() { clang.Update(t, clang.Var(target.To, s)) })
	return logs
}

func tracedUpdateAroundPointer(t *suite.T) {
	for _, log := range updateAroundPointer(t) {
		log.field.Has(clang.CopiedIn(&log.s.tag, 4))
		log.field.Count("Copying data", 1)
		log.whole.Has(clang.CopiedIn(log.s, 16))
		log.whole.Lacks("Size=8,")
	}
}
