//go:build ompgo

package deviceaddr

import (
	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/envcfg"
)

const (
	byName = "A slice in a clause stands for its elements, so a struct that holds one takes the place of the C pointer that is mapped by itself."
	missed = "A miss keeps the host's address, as OpenMP 5.1 and the test's own note ask, rather than giving null. "
	byRow  = "A row of a nested array is named through a slice of it."
)

// use_device_addr.
func init() {
	const prefix = addressTests + "target_data_use_device_addr_"
	suite.Add(suite.Case{
		Upstream: prefix + "var_existing.cpp", Commit: "bbcb63354816bc9494a28ec311e0edd9bf428569",
		About:   "A number, an array, a slice's header and a field that are mapped have their device addresses in the region.",
		Differs: byName, Run: mappedVariables,
	}, suite.Case{
		Upstream: prefix + "var_not_existing.cpp", Commit: "9dc4a6b4a61136c49c88d03b271e5215f330a090",
		About:   "A variable has its device address if the same construct maps it, but not if that maps only what it refers to.",
		Differs: missed + byName, Run: absentVariables,
	}, suite.Case{
		Upstream: prefix + "var_fallback.c", Commit: "47679e8071cb63e9b2fa73f89b122e22267caea6",
		About: "An absent variable keeps its host address.",
		Run:   variableFallback,
	}, suite.Case{
		Upstream: prefix + "arrsec_existing.cpp", Commit: "5abef40fd87fcc392bc816039caf6b4b447b9dd1",
		About:   "A section finds an earlier mapping from inside it or from before it, and keeps its indices.",
		Differs: byRow, Run: mappedSections,
	}, suite.Case{
		Upstream: prefix + "arrsec_not_existing.cpp", Commit: "c3b8eb60b635137af3adf9fbb40f659515a11709",
		About:   "A section has its device address if the same construct maps elements of its array, and otherwise the host's.",
		Differs: missed + byRow, Run: absentSections,
	}, suite.Case{
		Upstream: prefix + "arrsec_fallback.c", Commit: "e9cc39b4cbde911d685f54e8ac40e78e34d60607",
		About: "An absent element of an array or slice keeps its host address.",
		Run:   sectionFallback,
	}, suite.Case{
		Upstream: addressTests + "target_wrong_use_device_addr.c", Commit: "230bb9d6878d51bb3b1830e914bc9320760a16c2",
		About:   "Asking for the address of a header whose elements alone are mapped finds nothing, and the trace says so.",
		Differs: "The miss keeps the host's address, where upstream expects the program to fail. " + byName, Run: headerNotMapped,
	})
}

// A table is a struct whose array field holds pointers, of which [0][2] is not nil.
type table struct{ cells [4][8]*int32 }

func newTable() *table {
	v := new(table)
	v.cells[0][2] = new(int32)
	return v
}

// A header is like C's pointer: mapping it does not map what it refers to.
type header struct {
	elements []int32 `omp:"-"`
	length   int
}

func newHeader() header { return header{make([]int32, 10), 10} }

func mappedVariables(t *suite.T) {
	number, array, h, v := int32(0), [10]int32{}, newHeader(), newTable()
	hostNumber, hostArray, hostH, hostCells := &number, &array, &h, &v.cells
	//omp:target enter data map(to: number, array, h, v.cells)

	//omp:target data use_device_addr(number)
	translated(t, "a number", &number, hostNumber)
	//omp:target data use_device_addr(array)
	translated(t, "an array", &array, hostArray)
	//omp:target data use_device_addr(h)
	translated(t, "a header", &h, hostH)
	//omp:target data map(hostH.elements[1:3]) use_device_addr(h)
	translated(t, "a header, beside a map of its elements", &h, hostH)
	//omp:target data use_device_addr(v.cells)
	translated(t, "a field", &v.cells, hostCells)
	//omp:target data map(v.cells[0][2:3]) use_device_addr(v.cells)
	translated(t, "a field, beside a map of an element", &v.cells, hostCells)
	//omp:target data map(v.cells[0][2]) use_device_addr(v.cells)
	translated(t, "a field, beside a map of a pointee", &v.cells, hostCells)

	suite.Counts(t, "the field", hostCells, 1, 0)
	//omp:target exit data map(release: number, array, h, v.cells)
}

func absentVariables(t *suite.T) {
	number, array, h, v := int32(0), [10]int32{}, newHeader(), newTable()
	hostNumber, hostArray, hostH, hostCells := &number, &array, &h, &v.cells

	//omp:target data use_device_addr(number)
	kept(t, "a number", &number, hostNumber)
	//omp:target data map(number) use_device_addr(number)
	translated(t, "a number", &number, hostNumber)

	//omp:target data use_device_addr(array)
	kept(t, "an array", &array, hostArray)
	//omp:target data map(array) use_device_addr(array)
	translated(t, "an array", &array, hostArray)

	//omp:target data use_device_addr(h)
	kept(t, "a header", &h, hostH)
	//omp:target data map(h) use_device_addr(h)
	translated(t, "a header", &h, hostH)
	//omp:target data map(h.elements[0:1]) use_device_addr(h)
	kept(t, "a header whose elements alone are mapped", &h, hostH)
	//omp:target data map(h.elements[0:1]) map(h) use_device_addr(h)
	translated(t, "a header that is mapped with its elements", &h, hostH)

	//omp:target data use_device_addr(v.cells)
	kept(t, "a field", &v.cells, hostCells)
	//omp:target data map(v.cells[0][2]) use_device_addr(v.cells)
	kept(t, "a field whose pointee alone is mapped", &v.cells, hostCells)
	//omp:target data map(v.cells) use_device_addr(v.cells)
	translated(t, "a field", &v.cells, hostCells)
	//omp:target data map(v.cells[0][2]) map(v.cells) use_device_addr(v.cells)
	translated(t, "a field that is mapped with its pointee", &v.cells, hostCells)
}

func variableFallback(t *suite.T) {
	var x int32
	host := &x
	//omp:target data use_device_addr(x)
	kept(t, "x", &x, host)
}

func mappedSections(t *suite.T) {
	h, v := newHeader(), newTable()
	s, row := h.elements, v.cells[0][:]
	third, second := &s[3], &row[2]
	//omp:target enter data map(to: s[3:7], v.cells[0][2:7])

	//omp:target data use_device_addr(s[3:7])
	translated(t, "s[3], by its section", &s[3], third)
	//omp:target data use_device_addr(s[2])
	translated(t, "s[3], by the absent element before it", &s[3], third)
	//omp:target data map(s[3:5]) use_device_addr(s[4:5])
	translated(t, "s[3], by the element after it", &s[3], third)
	//omp:target data map(h) use_device_addr(h.elements[3:7])
	translated(t, "s[3], beside a map of the header", &h.elements[3], third)

	//omp:target data use_device_addr(row[0:])
	translated(t, "a cell, by its whole row", &row[2], second)
	//omp:target data map(v.cells[0][3:4]) use_device_addr(row[2:3])
	translated(t, "a cell, beside a map of the next", &row[2], second)
	//omp:target data map(v.cells[0][2]) use_device_addr(row[2:3])
	translated(t, "a cell, beside a map of its pointee", &row[2], second)

	suite.Counts(t, "the section", third, 1, 0)
	suite.Counts(t, "the cells", second, 1, 0)
	//omp:target exit data map(release: s[3:7], v.cells[0][2:7])
}

func absentSections(t *suite.T) {
	h, v := newHeader(), newTable()
	s, row := h.elements, v.cells[0][:]
	hostS, hostRow := s, row

	//omp:target data use_device_addr(s[3:7])
	kept(t, "s[3]", &s[3], &hostS[3])
	//omp:target data map(s[2:5]) use_device_addr(s[3:4])
	translated(t, "s[4], by the element before it", &s[4], &hostS[4])
	//omp:target data map(h) use_device_addr(h.elements[3:7])
	kept(t, "s[3], whose header alone is mapped", &h.elements[3], &hostS[3])
	//omp:target data map(h) map(h.elements[2:7]) use_device_addr(h.elements[3:7])
	translated(t, "s[3], which is mapped with its header", &h.elements[3], &hostS[3])

	//omp:target data use_device_addr(v.cells[0])
	kept(t, "a cell", &v.cells[0][2], &hostRow[2])
	//omp:target data map(v.cells) use_device_addr(v.cells[0])
	translated(t, "a cell of a mapped field", &v.cells[0][2], &hostRow[2])
	//omp:target data map(v.cells[0][4:5]) use_device_addr(row[0:])
	translated(t, "the only mapped cell of a row", &row[4], &hostRow[4])
	//omp:target data map(v.cells[0][2]) use_device_addr(v.cells[0])
	{
		suite.Present(t, "a pointee", hostRow[2])
		kept(t, "the row whose pointee alone is mapped", &v.cells[0][0], &hostRow[0])
	}
	//omp:target data map(v.cells[0][2]) map(v.cells[0]) use_device_addr(row[2:3])
	translated(t, "a cell that is mapped with its pointee", &row[2], &hostRow[2])
}

func sectionFallback(t *suite.T) {
	var array [10]int32
	slice, host := array[:], &array[2]
	//omp:target data use_device_addr(array[2])
	kept(t, "an array's element", &array[2], host)
	//omp:target data use_device_addr(slice[2])
	kept(t, "a slice's element", &slice[2], host)
}

func headerNotMapped(t *suite.T) {
	h := newHeader()
	host := &h
	//omp:target data map(to: h.elements[0:10])
	t.Trace(envcfg.InfoEmptyMapping, func() {
		//omp:target data use_device_addr(h)
		kept(t, "the header", &h, host)
	}).Has("info: variable h does not have a valid device counterpart")
}
