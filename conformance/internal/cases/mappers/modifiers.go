//go:build ompgo

package mappers

import (
	"reflect"
	"slices"

	"github.com/omptarget-go/omptarget/conformance/internal/cases/attach/clang"
	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/target"
)

const needsWhole = "A Go mapper needs the whole struct present, so upstream's struct of which only a field is mapped is asserted through target.Raw."

// The modifiers of a clause reach what its mapper names.
func init() {
	suite.Add(suite.Case{
		Upstream: "offload/test/mapping/mapper_map_always_from.c", Commit: "8ebef91d9cabdf80bca47554d3d80bc97fed8dca",
		About:   "With always, the field that a mapper names comes back although it stays mapped.",
		Differs: needsWhole, Needs: suite.Kernels, Run: alwaysFrom,
	}, suite.Case{
		Upstream: "offload/test/mapping/mapper_map_always_to_enter_data.c", Commit: "d9af5b774ef31e2a81cd384ba765d17fd03ab703",
		About:   "With always, the field that a mapper names goes in although it is present.",
		Differs: needsWhole, Run: alwaysTo,
	}, suite.Case{
		Upstream: "offload/test/mapping/mapper_map_mbr_ptee_then_present_mbr_ptee.c", Commit: "70d76301f04050fd508ce5d0785ef550152d0567",
		About:   "The present modifier passes if all that a mapper needs is there, and one delete then removes it.",
		Differs: needsWhole, Run: presentWithBoth,
	}, suite.Case{
		Upstream: "offload/test/mapping/mapper_map_mbr_then_present_mbr_ptee.c", Commit: "081bc254251709bb726b6de83630097911d992c2",
		About:   "The present modifier fails if a mapper's field is there and its pointee is not.",
		Differs: "In Go the error names the struct, which must be present as a whole; that it names the pointee is asserted through target.Raw.",
		Run:     presentWithoutPointee,
	}, suite.Case{
		Upstream: "offload/test/mapping/mapper_map_ptee_then_present_absent_mbr.c", Commit: "3e61018b4e50673f13686481d35254eed4b4df95",
		About: "The present modifier fails if a mapper's pointee is there and its field is not.",
		Run:   presentWithoutField,
	}, suite.Case{
		Upstream: "offload/test/mapping/mapper_enter_data_always_present_ptee.c", Commit: "64dd373486ff68ca31af4f0b23cbbf695bf4d0f0",
		Variant: "within", About: "An enter data with always and present sends a mapper's field and its section of a present array.",
		Differs: needsWhole, Needs: suite.Kernels, Run: enterWithin,
	}, suite.Case{
		Upstream: "offload/test/mapping/mapper_enter_data_always_present_ptee.c", Commit: "64dd373486ff68ca31af4f0b23cbbf695bf4d0f0",
		Variant: "beyond", About: "An enter data with always and present fails if a mapper's section runs past what is mapped.",
		Differs: needsWhole, Run: enterBeyond,
	}, suite.Case{
		Upstream: "offload/test/mapping/mapper_target_update_present_ptee.c", Commit: "abc30b4ba292d1a7b4b8b0b078a7c6728f62908d",
		Variant: "within", About: "An update with present sends a mapper's field and its section of a present array.",
		Differs: needsWhole, Needs: suite.Kernels, Run: updateWithin,
	}, suite.Case{
		Upstream: "offload/test/mapping/mapper_target_update_present_ptee.c", Commit: "abc30b4ba292d1a7b4b8b0b078a7c6728f62908d",
		Variant: "beyond", About: "An update with present does not copy past what is mapped when a mapper's section has grown.",
		Differs: "An update in Go follows the section that was mapped; the failure that upstream calls right and does not yet check is asserted through target.Raw.",
		Run:     updateBeyond,
	}, suite.Case{
		Upstream: "offload/test/mapping/mapper_map_present_ptee.c", Commit: "e9eb81b436dcf056ac3207331a4356ca9760bc33",
		About:   "A present modifier on one of a mapper's components holds for that section alone.",
		Differs: "The clauses of a Go mapper take no modifiers, so this is asserted through target.Raw.",
		Needs:   suite.Kernels, Run: presentInComponents,
	})
}

type triple struct{ Low, Middle, High int32 }

//omp:declare mapper(default: v triple) map(tofrom: v.Middle)

func (v *triple) components() clang.Args { return clang.Var(target.ToFrom, &v.Middle) }

func alwaysFrom(t *suite.T) {
	var v triple
	//omp:target enter data map(alloc: v)
	//omp:target map(from: v)
	v.Middle = 4
	suite.Equal(t, "v without always", v, triple{})
	//omp:target map(always, from: v)
	v = triple{5, 6, 7}
	suite.Equal(t, "v in Go", v, triple{Middle: 6})
	//omp:target exit data map(delete: v)

	//omp:target enter data map(alloc: v.Middle)
	t.Fails("a Go mapper on a struct that is mapped in part", target.ErrOverlap, func() {
		//omp:target map(always, from: v)
		v.Middle = 8
	})
	clang.Data(t, clang.Mapped(target.Always|target.From, &v, (*triple).components), func() {
		//omp:target map(present, alloc: v.Middle)
		v.Middle = 9
	})
	suite.Equal(t, "v in C", v, triple{Middle: 9})
	suite.Counts(t, "v.Middle", &v.Middle, 1, 0)
	//omp:target exit data map(delete: v.Middle)
}

func alwaysTo(t *suite.T) {
	v := triple{1, 2, 3}
	//omp:target enter data map(alloc: v)
	clang.Poke(t, &v.Low, -1)
	clang.Poke(t, &v.Middle, -2)
	//omp:target enter data map(to: v)
	suite.Equal(t, "the device's field without always", clang.Peek(t, &v.Middle), -2)
	//omp:target enter data map(always, to: v)
	suite.Equal(t, "a field that the mapper leaves out, and its own", [2]int32{clang.Peek(t, &v.Low), clang.Peek(t, &v.Middle)}, [2]int32{-1, 2})
	//omp:target exit data map(delete: v)

	//omp:target enter data map(alloc: v.Middle)
	clang.Poke(t, &v.Middle, -2)
	t.Fails("a Go mapper on a struct that is mapped in part", target.ErrOverlap, func() {
		//omp:target enter data map(always, to: v)
	})
	clang.Enter(t, clang.Mapped(target.Always|target.To, &v, (*triple).components))
	suite.Equal(t, "the device's field in C", clang.Peek(t, &v.Middle), 2)
	//omp:target exit data map(delete: v.Middle)
}

// missing checks that err is about size bytes at p, which are not present.
func missing[E any](t *suite.T, what string, err error, p *E, size uintptr) {
	e := t.Is(what, err, target.ErrNotPresent)
	suite.Equal(t, "the address and size in the error of "+what, [2]uintptr{e.Host, e.Size}, [2]uintptr{suite.Address(p), size})
}

func requireInGo(r *record) error {
	return suite.Catch(func() {
		//omp:target enter data map(present, alloc: r)
	})
}

func requireInC(t *suite.T, r *record) error {
	return t.Dev.Enter(clang.Clause(clang.Mapped(target.Present, r, (*record).components)))
}

var recordSize = reflect.TypeFor[record]().Size()

func presentWithBoth(t *suite.T) {
	r := newRecord(1)
	//omp:target enter data map(alloc: r)
	t.Must(requireInGo(&r))
	suite.Counts(t, "r", &r, 2, 0)
	//omp:target exit data map(delete: r)
	checkPresence(t, "after Go's delete", nothing, &r)

	//omp:target enter data map(alloc: r.key, r.items)
	checkPresence(t, "after a map of the parts", named, &r)
	missing(t, "Go's mapper", requireInGo(&r), &r, recordSize)
	t.Must(requireInC(t, &r))
	suite.Counts(t, "the key", &r.key, 2, 0)
	suite.Counts(t, "the items", r.items, 2, 0)
	clang.Exit(t, clang.Mapped(target.Delete, &r, (*record).components))
	checkPresence(t, "after C's delete", nothing, &r)
}

func presentWithoutPointee(t *suite.T) {
	r := newRecord(1)
	//omp:target data map(alloc: r.key)
	{
		missing(t, "Go's mapper", requireInGo(&r), &r, recordSize)
		missing(t, "C's mapper", requireInC(t, &r), r.items, 40)
		checkPresence(t, "after the failures", presence{Key: true}, &r)
	}
}

func presentWithoutField(t *suite.T) {
	r := newRecord(1)
	//omp:target data map(alloc: r.items)
	{
		missing(t, "Go's mapper", requireInGo(&r), &r, recordSize)
		missing(t, "C's mapper", requireInC(t, &r), &r.key, 4)
		checkPresence(t, "after the failures", presence{Items: true}, &r)
	}
}

// A window is the first Width of some numbers, of which the cases map ten.
type window struct {
	Mark  int32
	Width int
	Data  []int32
	first *int32 // C's pointer
}

//omp:declare mapper(w window) map(w.Mark, w.Data[:w.Width])

func newWindow() *window {
	data := suite.Make(20, func(i int) int32 { return int32(100 + i) })
	return &window{7, 2, data, &data[0]}
}

func (w *window) components() clang.Args { return w.componentsWith(0) }

func (w *window) componentsWith(modifier target.MapType) clang.Args {
	return clang.Join(clang.Var(target.ToFrom, &w.Mark), clang.Pointee(target.ToFrom|modifier, &w.first, 0, uintptr(w.Width)))
}

// inGo calls body while a new window, and ten of its numbers, are mapped and hold -1.
func inGo(t *suite.T, body func(w *window)) *window {
	w := newWindow()
	ten := w.Data[:10]
	//omp:target data map(from: ten, w)
	{
		w.blank(t, ten)
		body(w)
	}
	return w
}

// inC is inGo with no more of the window than its mark.
func inC(t *suite.T, body func(w *window)) *window {
	w := newWindow()
	ten := w.Data[:10]
	//omp:target data map(from: ten, w.Mark)
	{
		w.blank(t, ten)
		body(w)
	}
	return w
}

func (w *window) blank(t *suite.T, mapped []int32) {
	clang.Poke(t, &w.Mark, -1)
	suite.Poke(t, mapped, slices.Repeat([]int32{-1}, len(mapped)))
}

// double works on the device's addresses of the mark and the first number.
func (w *window) double() {
	mark, first := &w.Mark, &w.Data[0]
	//omp:target data use_device_addr(mark, first)
	//omp:target has_device_addr(mark, first)
	*mark, *first = 2**mark, 2**first
}

func (w *window) check(t *suite.T, language string, want ...int32) {
	suite.Equal(t, "the mark and the first numbers in "+language, append([]int32{w.Mark}, w.Data[:3]...), want)
}

func enterWithin(t *suite.T) {
	inGo(t, func(w *window) {
		//omp:target enter data map(always, present, to: w)
		w.double()
		//omp:target exit data map(release: w)
	}).check(t, "Go", 14, 200, 101, -1)
	inC(t, func(w *window) {
		clang.Enter(t, clang.Mapped(target.Always|target.Present|target.To, w, (*window).components))
		w.double()
		clang.Exit(t, clang.Mapped(target.Release, w, (*window).components))
	}).check(t, "C", 14, 200, 101, -1)
}

func enterBeyond(t *suite.T) {
	inGo(t, func(w *window) {
		w.Width = 20
		e := t.Fails("Go's mapper", target.ErrOverlap, func() {
			//omp:target enter data map(always, present, to: w)
		})
		suite.Equal(t, "the address and size in its error", [2]uintptr{e.Host, e.Size}, [2]uintptr{suite.Address(w.first), 80})
	}).check(t, "Go", -1, -1, -1, -1)
	inC(t, func(w *window) {
		w.Width = 20
		err := t.Dev.Enter(clang.Clause(clang.Mapped(target.Always|target.Present|target.To, w, (*window).components)))
		t.Is("C's mapper", err, target.ErrOverlap)
		missing(t, "C's mapper", err, w.first, 80)
	}).check(t, "C", -1, -1, -1, -1)
}

func updateWithin(t *suite.T) {
	inGo(t, func(w *window) {
		//omp:target update to(present: w)
		w.double()
	}).check(t, "Go", 14, 200, 101, -1)
	inC(t, func(w *window) {
		clang.Update(t, clang.Mapped(target.Present|target.To, w, (*window).components))
		w.double()
	}).check(t, "C", 14, 200, 101, -1)
}

func updateBeyond(t *suite.T) {
	inGo(t, func(w *window) {
		w.Width = 20
		//omp:target update to(present: w)
	}).check(t, "Go", 7, 100, 101, -1)
	inC(t, func(w *window) {
		w.Width = 20
		missing(t, "C's mapper", t.Dev.Update(clang.Clause(clang.Mapped(target.Present|target.To, w, (*window).components))), w.first, 80)
	}).check(t, "C", -1, -1, -1, -1)
}

func presentInComponents(t *suite.T) {
	strict := func(w *window) clang.Args { return w.componentsWith(target.Present) }
	inC(t, func(w *window) {
		clang.Update(t, clang.Mapped(target.To, w, strict))
		w.double()
		w.Width = 20
		missing(t, "a section past the mapping", t.Dev.Update(clang.Clause(clang.Mapped(target.To, w, strict))), w.first, 80)
	}).check(t, "C", 14, 200, 101, -1)
}
