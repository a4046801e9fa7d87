package lang

import (
	"fmt"
	"testing"

	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/check"
	"github.com/omptarget-go/omptarget/target"
)

func TestMapTypes(t *testing.T) {
	check.Clean(t)
	to, from, both, bare, scratch := []int{1}, []int{2}, []int{3}, []int{4}, []int{5}
	//omp:target map(to: to) map(from: from) map(tofrom: both) map(bare) map(alloc: scratch)
	{
		scratch[0] = 10
		to[0] += scratch[0]
		from[0] = to[0]
		both[0] += scratch[0]
		bare[0] += scratch[0]
	}
	check.List(t, "slices", []int{to[0], from[0], both[0], bare[0], scratch[0]}, 1, 11, 13, 14, 5)

	in, out, array, point, p := 1, 2, [2]int{3, 4}, vec{5, 6}, &vec{7, 8}
	//omp:target map(to: in, point) map(from: out) map(array, p)
	{
		in, point.x = in+10, point.x+10
		out, array[1], p.y = in, array[0], point.x
	}
	check.List(t, "variables", []int{in, out, array[1], int(point.x), int(p.y)}, 1, 11, 3, 5, 15)
}

func TestMapOfFields(t *testing.T) {
	check.Clean(t)
	s := &struct {
		a, b    int
		in, out []int
	}{1, 2, []int{3}, []int{4}}
	//omp:target map(to: s.a, s.in) map(tofrom: s.b) map(from: s.out)
	{
		s.a, s.in[0] = s.a+10, s.in[0]+10
		s.b, s.out[0] = s.b+s.a, s.in[0]
	}
	check.List(t, "fields", []int{s.a, s.b, s.in[0], s.out[0]}, 1, 13, 3, 13)
}

func TestMapOfAReferenceBehindAPointer(t *testing.T) {
	check.Clean(t)
	in, both, cut, cell := &[]int{1}, &[]int{2}, &[]int{3, 4}, new(new(5))
	//omp:target map(to: *in, *cell, (*cut)[1:2]) map(tofrom: *both)
	{
		(*in)[0], (*cut)[1], **cell = (*in)[0]+10, (*cut)[1]+10, **cell+10
		(*both)[0] += (*in)[0] + (*cut)[1] + **cell
	}
	check.List(t, "values", []int{(*in)[0], (*cut)[1], **cell, (*both)[0]}, 1, 4, 5, 42)
}

func TestReferenceCounts(t *testing.T) {
	check.Clean(t)
	s := []int{1}
	//omp:target enter data map(to: s)
	s[0] = 2
	//omp:target enter data map(to: s)
	//omp:target map(tofrom: s)
	s[0] += 10
	check.List(t, "host and device", []int{s[0], check.Fetch(s)[0]}, 2, 11)
	//omp:target exit data map(from: s)
	check.Same(t, "after the first exit", s[0], 2)
	//omp:target exit data map(from: s)
	check.Same(t, "after the last", s[0], 11)

	//omp:target enter data map(alloc: s)
	//omp:target enter data map(alloc: s)
	//omp:target enter data map(alloc: s)
	//omp:target exit data map(release: s)
	check.Same(t, "present after release", check.Present(&s[0]), true)
	//omp:target exit data map(delete: s)
	check.Same(t, "present after delete", check.Present(&s[0]), false)
	check.Same(t, "the host's", s[0], 11)
}

func TestMapModifiers(t *testing.T) {
	check.Clean(t)
	s := []int{1}
	//omp:target data map(close, to: s)
	{
		s[0] = 2
		//omp:target map(always, to: s)
		s[0] *= 10
		check.Same(t, "after always to", s[0], 2)
		//omp:target map(always, present, from: s)
		s[0]++
		check.Same(t, "after always from", s[0], 21)
	}
	//omp:target data map(ompx_hold, tofrom: s)
	{
		//omp:target exit data map(delete: s)
		check.Same(t, "present while held", check.Present(&s[0]), true)
	}
	missing := []int{1}
	check.Fails(t, func() {
		//omp:target map(s) map(present, to: missing)
		s[0] = missing[0]
	}, target.ErrNotPresent, "missing")
	check.Same(t, "after the failure", s[0], 21)
}

func TestDefaultmap(t *testing.T) {
	check.Clean(t)
	n, array, p := 1, [1]int{1}, new(1)
	state := func() []int { return []int{n, array[0], *p} }
	//omp:target defaultmap(tofrom: scalar)
	n, array[0], *p = n+1, array[0]+1, *p+1
	check.List(t, "tofrom: scalar", state(), 2, 2, 2)
	//omp:target defaultmap(to: aggregate) defaultmap(from: scalar)
	{
		array[0] += 5
		n = array[0]
	}
	check.List(t, "to: aggregate", state(), 7, 2, 2)
	//omp:target defaultmap(firstprivate: aggregate) defaultmap(default: pointer)
	{
		array[0]++
		*p += array[0]
	}
	check.List(t, "firstprivate: aggregate", state(), 7, 2, 5)
	//omp:target defaultmap(alloc) map(p)
	{
		n, array[0] = 20, 30
		*p = n + array[0]
	}
	check.List(t, "alloc", state(), 7, 2, 50)
	//omp:target defaultmap(none) map(array) firstprivate(n)
	array[0] = n
	check.List(t, "none", state(), 7, 7, 50)
	check.Fails(t, func() {
		//omp:target defaultmap(present: aggregate)
		array[0]++
	}, target.ErrNotPresent, "array")
}

func TestDevices(t *testing.T) {
	check.Clean(t)
	s, got := []int{1}, make([]int, 4)
	//omp:target enter data map(to: s) device(1)
	s[0] = 2
	for i, d := range []int8{0, 1, target.InitialDevice, int8(target.Default().NumDevices())} {
		_ = d
		//omp:target device(d) map(to: s)
		{
			got[i] = s[0]
			if target.IsInitialDevice() {
				got[i] += 100
			}
		}
	}
	check.List(t, "got", got, 2, 1, 102, 102)

	check.Same(t, "SetDefaultDevice", target.Default().SetDefaultDevice(1), nil)
	defer target.Default().SetDefaultDevice(0)
	//omp:target exit data map(from: s)
	check.List(t, "from the new default", s, 1)
	check.Fails(t, func() {
		//omp:target device(99)
		s[0]++
	}, target.ErrNoDevice, "99")
}

func TestFalseIfMapsNothing(t *testing.T) {
	check.Clean(t)
	s, no := []int{1}, false
	_ = no
	//omp:target enter data map(to: s) if(no)
	//omp:target data map(to: s) if(no) device(99)
	check.Same(t, "present", check.Present(&s[0]), false)
	//omp:target data map(to: s)
	{
		//omp:target map(to: s) if(no)
		s[0] = 2
		//omp:target update to(s) if(no)
		//omp:target exit data map(delete: s) if(target exit data: no)
		check.Same(t, "host and device", [][]int{s, check.Fetch(s)}, [][]int{{2}, {1}})
	}
}

func TestCapacityIsLengthOnlyUnderAClause(t *testing.T) {
	check.Clean(t)
	s := make([]int, 2, 10)
	//omp:target map(s)
	s[0], s[1] = len(s), cap(s)
	check.List(t, "with a clause", s, 2, 2)
	//omp:target
	s[0], s[1] = len(s), cap(s)
	check.List(t, "without", s, 2, 10)
}

func TestUpdate(t *testing.T) {
	check.Clean(t)
	s, n, absent := make([]int, 6), 0, []int{1}
	//omp:target data map(to: s, n)
	{
		copy(s, check.Count(1, 6))
		n = 100
		//omp:target update to(s[1:3], n, absent)
		check.List(t, "a section", check.Fetch(s), 0, 2, 3, 0, 0, 0)
		//omp:target update to(present: s[3::2])
		check.List(t, "a stride", check.Fetch(s), 0, 2, 3, 4, 0, 6)
		//omp:target map(alloc: n)
		for i := range s {
			s[i] += n
			n++
		}
		//omp:target update from(s[0:5:2], s[5]) from(n)
		check.List(t, "back", append(s[:6:6], n), 100, 2, 105, 4, 104, 111, 106)
	}
	check.Fails(t, func() {
		//omp:target update from(present: absent)
	}, target.ErrNotPresent, "absent")
	check.List(t, "absent", absent, 1)
}

func TestUpdateOfAColumn(t *testing.T) {
	check.Clean(t)
	rows, array := make([][3]int, 3), [2][4]int{}
	//omp:target data map(to: rows, array)
	{
		//omp:target
		{
			rows[0], rows[1], rows[2] = [3]int{1, 2, 3}, [3]int{4, 5, 6}, [3]int{7, 8, 9}
			array = [2][4]int{{1, 2, 3, 4}, {5, 6, 7, 8}}
		}
		//omp:target update from(rows[:][1], array[1:][0:4:2])
	}
	check.Same(t, "rows", rows, [][3]int{{0, 2, 0}, {0, 5, 0}, {0, 8, 0}})
	check.Same(t, "array", array, [2][4]int{{}, {5, 0, 7, 0}})
}

func TestDeviceAddresses(t *testing.T) {
	check.Clean(t)
	s, p := []int{1, 2}, &vec{1, 2}
	hostS, hostP := s, p
	//omp:target data map(s, p)
	{
		//omp:target data use_device_addr(s) use_device_ptr(p)
		{
			check.Same(t, "s is the device's", &s[0] == target.MappedPtr(check.Device(0), &hostS[0]), true)
			check.Same(t, "p is the device's", p == target.MappedPtr(check.Device(0), hostP), true)
			//omp:target has_device_addr(s) is_device_ptr(p)
			s[1], p.y = s[0]+10, p.x+20
		}
		check.Same(t, "the variables are the host's again", &s[0] == &hostS[0] && p == hostP, true)
		check.List(t, "the host's, meanwhile", s, 1, 2)
	}
	check.List(t, "afterwards", []int{s[1], int(p.y)}, 11, 21)

	//omp:target data map(s) use_device_addr(s)
	//omp:target has_device_addr(s)
	s[0] = 5
	check.List(t, "mapped and translated at once", s, 5, 11)

	memory, err := target.Allocate[int](check.Device(0), target.DeviceMemory, 2)
	if err != nil {
		t.Fatal(err)
	}
	defer target.Free(check.Device(0), memory)
	//omp:target parallel for is_device_ptr(memory)
	for i := range memory {
		memory[i] = i + 7
	}
	//omp:target has_device_addr(memory)
	copy(s, memory)
	check.List(t, "through allocated memory", s, 7, 8)

	rows := [][]int{{1}, {2}}
	//omp:target data map(rows, p) use_device_ptr(rows, p)
	//omp:target
	rows[1][0], p.x = memory[1], p.y
	check.List(t, "without a clause", []int{rows[1][0], int(p.x)}, 8, 21)
}

func TestDeviceAddressesOfSections(t *testing.T) {
	check.Clean(t)
	type samples []int
	s, array, v := samples{0, 1, 2, 3, 4, 5}, [4]int{}, &struct{ cells []int }{make([]int, 5)}
	host, pointer := s, &[3]int{}
	//omp:target data map(s[2:5], array[1:3], v.cells[3:], pointer) use_device_addr(s[3:4], array[1], v.cells[3:], pointer[1:])
	{
		check.Same(t, "s keeps its indices", &s[2] == target.MappedPtr(check.Device(0), &host[2]), true)
		check.Same(t, "and its length", len(s), 6)
		var part samples = s[3:5]
		check.Same(t, "a part of it", &part[0] == &s[3], true)
		//omp:target teams distribute parallel for has_device_addr(s[3], array[1:3], v.cells[3:], pointer)
		for i := range 2 {
			array[1+i], v.cells[3+i], pointer[1+i] = s[2+i], s[3+i], len(s)
		}
		//omp:target
		s[4], v.cells[4] = 40, 10*v.cells[4]
		//omp:target data use_device_addr(s[2:4])
		check.Same(t, "a second region changes nothing", &s[3] == &part[0], true)

		check.List(t, "the host's, meanwhile", host, 0, 1, 2, 3, 4, 5)
		func() {
			defer func() {
				check.Same(t, "an index outside", fmt.Sprint(recover()), "index [1] is outside the mapped section [2:5] of a slice with length 6")
			}()
			_ = &s[1]
		}()
	}
	check.List(t, "s", s, 0, 1, 2, 3, 40, 5)
	check.List(t, "array", array[:], 0, 2, 3, 0)
	check.List(t, "cells", v.cells, 0, 0, 0, 3, 40)
	check.List(t, "pointer", pointer[:], 0, 6, 6)

	//omp:target data use_device_addr(s[2:4], v.cells[1])
	{
		check.Same(t, "absent data stays the host's", &s[0] == &host[0], true)
		//omp:target
		{
			alias := v.cells
			s[0], alias[0] = 7, 8
		}
	}
	check.List(t, "and a kernel maps it", []int{s[0], v.cells[0]}, 7, 8)
}

func TestFallbackOfDevicePointers(t *testing.T) {
	check.Clean(t)
	s, p := []int{1}, &vec{}
	hostS, hostP := s, p
	//omp:target data use_device_ptr(fb_nullify: s, p)
	check.Same(t, "absent, with fb_nullify", s == nil && p == nil, true)
	//omp:target data use_device_ptr(fb_preserve: s, p)
	check.Same(t, "absent, with fb_preserve", &s[0] == &hostS[0] && p == hostP, true)
	//omp:target data use_device_ptr(fb_nullify: s, p) if(false)
	check.Same(t, "on the host", &s[0] == &hostS[0] && p == hostP, true)
	//omp:target data map(p) use_device_ptr(fb_nullify: s, p)
	check.Same(t, "one of two is mapped", s == nil && p == target.MappedPtr(check.Device(0), hostP), true)
}

func TestFieldsInClausesAndMethodsInTheKernel(t *testing.T) {
	check.Clean(t)
	s := newSolver()
	//omp:target teams distribute parallel for map(to: s.cur, s.rate) map(from: s.next)
	for i := range s.next {
		s.next[i] = s.at(i)
	}
	check.List(t, "next", s.next, 2, 6)
}

func TestRowsNamedOneByOne(t *testing.T) {
	check.Clean(t)
	rows := [][]int{{1}, {2}}
	//omp:target map(to: rows[0]) map(tofrom: rows[1])
	rows[1][0] += rows[0][0]
	check.Same(t, "rows", rows, [][]int{{1}, {3}})
}

func TestFieldAssignedAfterItsStructIsMapped(t *testing.T) {
	check.Clean(t)
	s := &solver{rate: 3}
	//omp:target enter data map(to: s)
	s.cur = []int{1, 2}
	//omp:target enter data map(to: s.cur)
	//omp:target parallel for
	for i := range s.cur {
		s.cur[i] = s.at(i)
	}
	//omp:target exit data map(from: s.cur)
	//omp:target exit data map(release: s)
	check.List(t, "cur", s.cur, 3, 6)
}

func TestStandAloneDirectivesInCases(t *testing.T) {
	check.Clean(t)
	s := []int{1}
	for step := range 3 {
		switch step {
		case 0:
			//omp:target enter data map(to: s)
		case 1:
			s[0] = 5
			//omp:target update to(s)
			fallthrough
		case 9:
			bump(s)
		default:
			select {
			default:
				//omp:target exit data map(from: s)
			}
		}
	}
	check.List(t, "s", s, 6)
}

func (s *solver) scribble() { s.cur[0], s.next[0], s.rate = 7, 7, 7 }

func TestClausesOutrankWhatAMethodWrites(t *testing.T) {
	check.Clean(t)
	s := newSolver()
	//omp:target map(to: s.cur, s.rate)
	s.scribble()
	check.List(t, "values", []int{s.cur[0], s.next[0], s.rate}, 1, 7, 2)
}
