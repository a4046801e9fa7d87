//go:build ompgo

package mappers

import (
	"github.com/omptarget-go/omptarget/conformance/internal/cases/attach/clang"
	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/target"
)

const wholeStruct = "A Go mapper keeps the whole struct present, so that the fields it leaves out are absent is asserted through target.Raw."

// What is present of a struct whose mapper names one field and a pointee.
func init() {
	suite.Add(suite.Case{
		Upstream: "offload/test/mapping/mapper_map_ptee_only.c", Commit: "a1a6afc23f7790530085b809e7bd2e2a3ca3bdea",
		About:   "A mapper maps a field and a pointee, and delete removes both.",
		Differs: wholeStruct, Run: pointeeOnly,
	}, suite.Case{
		Upstream: "offload/test/mapping/mapper_map_ptee_only_2ndlevel.c", Commit: "70d76301f04050fd508ce5d0785ef550152d0567",
		About:   "A mapper maps a field and a pointee of an inner struct, and delete removes both.",
		Differs: wholeStruct, Run: pointeeOfInner,
	}, suite.Case{
		Upstream: "offload/test/mapping/mapper_map_ptee_only_2_ptr_indirections.c", Commit: "1da5b49a72b6614173644240d7aed14205fa741f",
		About:   "Fields and a pointee behind a pointer are mapped, and delete removes them all.",
		Differs: behindPointer, Run: pointeeBehindPointer,
	}, suite.Case{
		Upstream: "offload/test/mapping/mapper_map_ptee_only_2_ptr_indirections_array.c", Commit: "483ffebd67f4be9caf8aef3c7b70c3456e96a16b",
		About:   "Fields and a pointee behind each element's pointer are mapped, and delete removes them all.",
		Differs: behindPointer, Run: pointeesBehindPointers,
	}, suite.Case{
		Upstream: "offload/test/mapping/mapper_map_ptee_only_array.c", Commit: "607393d36915da8937b89a6a9e1777c97cfa15ca",
		About: "An array with a mapper is present as a whole, with each element's pointee, until delete.",
		Needs: suite.Kernels, Run: pointeesOfArray,
	}, suite.Case{
		Upstream: "offload/test/mapping/mapper_map_ptee_only_2ndlevel_array.c", Commit: "a1a6afc23f7790530085b809e7bd2e2a3ca3bdea",
		About: "An array whose mapper names fields of an inner struct is present as a whole, with the pointees, until delete.",
		Run:   pointeesOfInners,
	}, suite.Case{
		Upstream: "offload/test/mapping/mapper_map_ptee_only_always_array.c", Commit: "e3bfa3fa89290ede7c6e544e21d93b4ef21fe249",
		About: "The modifiers always and present reach the fields and pointees that a mapper names in an array.",
		Needs: suite.Kernels, Run: pointeesAlways,
	}, suite.Case{
		Upstream: "offload/test/mapping/mapper_map_ptr_ptee_nomapper_del_ptee.c", Commit: "aedeb6349fdb4839b6d453d6540baad2cf6cedef",
		About:   "Deleting the pointee that a mapper has mapped leaves its pointer present.",
		Differs: "A mapped Go value keeps what it reaches even against delete, so that the pointee goes first is asserted through target.Raw.",
		Run:     deletePointee,
	}, suite.Case{
		Upstream: "offload/test/mapping/mapper_map_ptr_ptee_nomapper_del_ptr.c", Commit: "bd306ce9335f33667bdbdf408c2edf1534375389",
		About:   "Deleting a pointer leaves a pointee present that has a count of its own.",
		Differs: "What a Go mapper reaches has no count of its own and goes with the struct, so that it outlives the pointer is asserted through target.Raw.",
		Run:     deletePointer,
	})
}

const behindPointer = "In Go the type behind the pointer has its own mapper and is present as a whole, so the absent fields are asserted through target.Raw."

type (
	items  = [10]int32
	record struct {
		key, rank int32
		bulk      [1000]int32
		items     *items
	}
	bareRecord   record // It has no mapper.
	rankedRecord record
	folder       struct{ inner bareRecord }
	bookmark     struct {
		at   *rankedRecord
		page int32
	}
)

//omp:declare mapper(r record) map(r.key, r.items)
//omp:declare mapper(f folder) map(f.inner.key, f.inner.items)
//omp:declare mapper(r rankedRecord) map(r.key, r.rank, r.items)
//omp:declare mapper(b bookmark) map(b.page, b.at)

// The same mappers, as clang expands them.

func (r *record) components() clang.Args {
	return clang.Join(clang.Var(target.ToFrom, &r.key), clang.Pointee(target.ToFrom, &r.items, 0, 1))
}

func (f *folder) components() clang.Args { return (*record)(&f.inner).components() }

func (b *bookmark) components() clang.Args {
	return clang.Join(clang.Var(target.ToFrom, &b.page),
		clang.Members(b.at, clang.Var(target.ToFrom, &b.at.key), clang.Var(target.ToFrom, &b.at.rank)), clang.Attach(&b.at, 0),
		clang.Pointee(target.ToFrom, &b.at.items, 0, 1))
}

// A presence says which parts of a record are on the device.
type presence struct{ Key, Rank, Bulk, Pointer, Items bool }

var (
	nothing    = presence{}
	everything = presence{true, true, true, true, true}
	named      = presence{Key: true, Items: true}
)

func checkPresence(t *suite.T, when string, want presence, records ...*record) {
	for _, r := range records {
		d := t.Dev
		suite.Equal(t, "what is present "+when, presence{target.IsPresent(d, &r.key), target.IsPresent(d, &r.rank),
			target.IsPresent(d, &r.bulk), target.IsPresent(d, &r.items), target.IsPresent(d, r.items)}, want)
	}
}

func newRecord(key int32) record { return record{key: key, rank: -key, items: &items{9: key}} }

func pointeeOnly(t *suite.T) {
	r := newRecord(1)
	//omp:target enter data map(alloc: r)
	checkPresence(t, "in Go", everything, &r)
	clang.Points(t, "r.items", &r.items, 0, r.items)
	//omp:target exit data map(delete: r)
	checkPresence(t, "after Go's delete", nothing, &r)

	clang.Enter(t, clang.Mapped(target.Alloc, &r, (*record).components))
	checkPresence(t, "in C", named, &r)
	clang.Exit(t, clang.Mapped(target.Delete, &r, (*record).components))
	checkPresence(t, "after C's delete", nothing, &r)
}

func pointeeOfInner(t *suite.T) {
	f := folder{bareRecord(newRecord(1))}
	r := (*record)(&f.inner)
	//omp:target enter data map(alloc: f)
	checkPresence(t, "in Go", everything, r)
	clang.Points(t, "f.inner.items", &r.items, 0, r.items)
	//omp:target exit data map(delete: f)
	checkPresence(t, "after Go's delete", nothing, r)

	clang.Enter(t, clang.Mapped(target.Alloc, &f, (*folder).components))
	checkPresence(t, "in C", named, r)
	clang.Exit(t, clang.Mapped(target.Delete, &f, (*folder).components))
	checkPresence(t, "after C's delete", nothing, r)
}

func checkBookmarks(t *suite.T, when string, want presence, marks ...*bookmark) {
	for _, b := range marks {
		checkPresence(t, when, want, (*record)(b.at))
		suite.Equal(t, "whether the page is present "+when, target.IsPresent(t.Dev, &b.page), want != nothing)
	}
}

func pointeeBehindPointer(t *suite.T) {
	b := bookmark{at: new(rankedRecord(newRecord(1)))}
	//omp:target enter data map(alloc: b)
	checkBookmarks(t, "in Go", everything, &b)
	clang.Points(t, "b.at", &b.at, 0, b.at)
	clang.Points(t, "b.at.items", &b.at.items, 0, b.at.items)
	//omp:target exit data map(delete: b)
	checkBookmarks(t, "after Go's delete", nothing, &b)

	clang.Enter(t, clang.Mapped(target.Alloc, &b, (*bookmark).components))
	checkBookmarks(t, "in C", presence{Key: true, Rank: true, Items: true}, &b)
	clang.Exit(t, clang.Mapped(target.Delete, &b, (*bookmark).components))
	checkBookmarks(t, "after C's delete", nothing, &b)
}

func pointeesBehindPointers(t *suite.T) {
	records := [2]rankedRecord{rankedRecord(newRecord(1)), rankedRecord(newRecord(2))}
	marks := [2]bookmark{{at: &records[0]}, {at: &records[1]}}
	//omp:target enter data map(alloc: marks)
	checkBookmarks(t, "in Go", everything, &marks[0], &marks[1])
	//omp:target exit data map(delete: marks)
	checkBookmarks(t, "after Go's delete", nothing, &marks[0], &marks[1])

	clang.Enter(t, clang.MappedArray(target.Alloc, marks[:], (*bookmark).components))
	checkBookmarks(t, "in C", presence{Key: true, Rank: true, Items: true}, &marks[0], &marks[1])
	clang.Exit(t, clang.MappedArray(target.Delete, marks[:], (*bookmark).components))
	checkBookmarks(t, "after C's delete", nothing, &marks[0], &marks[1])
}

func pointeesOfArray(t *suite.T) {
	records := [2]record{newRecord(3), newRecord(4)}
	look := func(language string) {
		checkPresence(t, "in "+language, everything, &records[0], &records[1])
		var seen [2][2]int32
		//omp:target map(present, alloc: records) map(from: seen)
		for i := range records {
			seen[i] = [2]int32{records[i].key, records[i].items[9]}
		}
		suite.Equal(t, "the keys and items that a kernel sees in "+language, seen, [2][2]int32{{3, 3}, {4, 4}})
	}
	//omp:target enter data map(to: records)
	look("Go")
	suite.Equal(t, "the device's rank, which the mapper leaves out", clang.Peek(t, &records[1].rank), 0)
	//omp:target exit data map(delete: records)
	checkPresence(t, "after Go's delete", nothing, &records[0], &records[1])

	clang.Enter(t, clang.MappedArray(target.To, records[:], (*record).components))
	look("C")
	clang.Exit(t, clang.MappedArray(target.Delete, records[:], (*record).components))
	checkPresence(t, "after C's delete", nothing, &records[0], &records[1])
}

func pointeesOfInners(t *suite.T) {
	folders := [2]folder{{bareRecord(newRecord(3))}, {bareRecord(newRecord(4))}}
	records := []*record{(*record)(&folders[0].inner), (*record)(&folders[1].inner)}
	look := func(language string) {
		checkPresence(t, "in "+language, everything, records...)
		for _, r := range records {
			suite.Equal(t, "a key and an item on the device in "+language, [2]int32{clang.Peek(t, &r.key), clang.Peek(t, &r.items[9])}, [2]int32{r.key, r.key})
			clang.Points(t, "items", &r.items, 0, r.items)
		}
	}
	//omp:target enter data map(to: folders)
	look("Go")
	suite.Equal(t, "the device's rank, which the mapper leaves out", clang.Peek(t, &records[1].rank), 0)
	//omp:target exit data map(delete: folders)
	checkPresence(t, "after Go's delete", nothing, records...)

	clang.Enter(t, clang.MappedArray(target.To, folders[:], (*folder).components))
	look("C")
	clang.Exit(t, clang.MappedArray(target.Delete, folders[:], (*folder).components))
	checkPresence(t, "after C's delete", nothing, records...)
}

func stamp(records *[2]record, v int32) {
	for i := range records {
		records[i].key, records[i].rank, *records[i].items = v, v, items{v}
	}
}

func pointeesAlways(t *suite.T) {
	records := [2]record{newRecord(1), newRecord(1)}
	check := func(language string, want int32) {
		checkPresence(t, "after the kernel in "+language, everything, &records[0], &records[1])
		for i := range records {
			r := &records[i]
			suite.Equal(t, "the key, the rank and the first item in "+language, [3]int32{r.key, r.rank, r.items[0]}, [3]int32{want, -1, want})
		}
	}
	//omp:target enter data map(alloc: records)
	//omp:target map(always, present, from: records)
	stamp(&records, 50)
	check("Go", 50)
	//omp:target exit data map(delete: records)
	checkPresence(t, "after Go's delete", nothing, &records[0], &records[1])

	clang.Enter(t, clang.MappedArray(target.Alloc, records[:], (*record).components))
	clang.Data(t, clang.MappedArray(target.Always|target.Present|target.From, records[:], (*record).components), func() {
		//omp:target map(present, alloc: records)
		stamp(&records, 60)
	})
	check("C", 60)
	clang.Exit(t, clang.MappedArray(target.Delete, records[:], (*record).components))
	checkPresence(t, "after C's delete", nothing, &records[0], &records[1])
}

type handle struct{ items *items }

//omp:declare mapper(h handle) map(h, h.items)

func (h *handle) components() clang.Args {
	return clang.Join(clang.Var(target.ToFrom, &h.items), clang.Pointee(target.ToFrom, &h.items, 0, 1))
}

func (h *handle) check(t *suite.T, when string, want presence) {
	suite.Equal(t, "what is present "+when, presence{Pointer: target.IsPresent(t.Dev, &h.items), Items: target.IsPresent(t.Dev, h.items)}, want)
}

func deletePointee(t *suite.T) {
	h := handle{new(items)}
	//omp:target enter data map(alloc: h)
	//omp:target exit data map(delete: h.items)
	h.check(t, "after Go's delete of the pointee", presence{Pointer: true, Items: true})
	//omp:target exit data map(delete: h)
	h.check(t, "after Go's delete of the struct", nothing)

	clang.Enter(t, clang.Mapped(target.Alloc, &h, (*handle).components))
	h.check(t, "in C", presence{Pointer: true, Items: true})
	clang.Exit(t, clang.Pointee(target.Delete, &h.items, 0, 1))
	h.check(t, "after C's delete of the pointee", presence{Pointer: true})
	clang.Exit(t, clang.Var(target.Delete, &h.items))
	h.check(t, "after C's delete of the pointer", nothing)
}

func deletePointer(t *suite.T) {
	h := handle{new(items)}
	//omp:target enter data map(alloc: h)
	h.check(t, "in Go", presence{Pointer: true, Items: true})
	//omp:target exit data map(delete: h)
	h.check(t, "after Go's delete of the struct", nothing)
	//omp:target enter data map(alloc: h, h.items)
	//omp:target exit data map(delete: h)
	h.check(t, "after that, if a clause has named the pointee", presence{Items: true})
	//omp:target exit data map(delete: h.items)

	clang.Enter(t, clang.Mapped(target.Alloc, &h, (*handle).components))
	h.check(t, "in C", presence{Pointer: true, Items: true})
	clang.Exit(t, clang.Var(target.Delete, &h.items))
	h.check(t, "after C's delete of the pointer", presence{Items: true})
	clang.Exit(t, clang.Pointee(target.Delete, &h.items, 0, 1))
	h.check(t, "after C's delete of the pointee", nothing)
}
