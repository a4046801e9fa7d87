//go:build ompgo

package deviceaddr

import (
	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/target"
)

// Kernels that are handed device addresses.
func init() {
	suite.Add(suite.Case{
		Upstream: mappingTests + "is_device_ptr.cpp", Commit: "f83082a8712eb74794461cb502338a18bd06fb3d",
		About: "A method's kernel fills device memory that a field refers to, under is_device_ptr.",
		Needs: suite.Kernels, Run: fillsField((*buffer).fillByPointer),
	}, suite.Case{
		Upstream: mappingTests + "has_device_addr.cpp", Commit: "bdb915191ee9551c7efa6c5f9cd41ace22f3cd5d",
		About: "A method's kernel fills device memory that a field refers to, though has_device_addr names one element.",
		Needs: suite.Kernels, Run: fillsField((*buffer).fillByAddress),
	}, suite.Case{
		Upstream: mappingTests + "target_has_device_addr.c", Commit: "c700bc4e459219be892fa6bb0c68a9aa6566bc10",
		About:   "Sections and elements in has_device_addr reach allocated memory, and what use_device_addr has found.",
		Differs: "A row of a nested slice is named through a variable, and an array that is mapped in part by its section.",
		Needs:   suite.Kernels, Run: hasSections,
	}, suite.Case{
		Upstream: addressTests + "target_use_device_addr.c", Commit: "b6885d0c8cfef46e0d3e14cbc544bf566ecd1266",
		About: "A section in use_device_addr finds the array that a later clause maps, and a kernel writes through it.",
		Needs: suite.Kernels, Run: sectionOfAlias,
	})
}

// unmapped checks that f makes no entry and copies nothing.
func unmapped(t *suite.T, f func()) {
	log := t.Trace(envcfg.InfoMappingChanged|envcfg.InfoTransfers, f)
	log.Lacks("Creating new map entry")
	log.Lacks("Copying data")
}

// fetch returns the contents of device memory.
func fetch[E any](t *suite.T, s []E) []E {
	host := make([]E, len(s))
	t.Must(target.Copy(t.Runtime.Host(), host, t.Dev, s))
	return host
}

type buffer struct{ device []int32 }

func (b *buffer) fillByPointer() {
	//omp:target teams distribute parallel for is_device_ptr(b.device)
	for i := range b.device {
		b.device[i] = int32(i)
	}
}

func (b *buffer) fillByAddress() {
	//omp:target teams distribute parallel for has_device_addr(b.device[0])
	for i := range b.device {
		b.device[i] = int32(i)
	}
}

func fillsField(fill func(*buffer)) func(*suite.T) {
	return func(t *suite.T) {
		b := &buffer{suite.Allocate[int32](t, t.Dev, target.DeviceMemory, 12)}
		t.Must(target.Memset(t.Dev, b.device, 0xff))
		unmapped(t, func() { fill(b) })
		suite.Equal(t, "the device's memory", fetch(t, b.device), suite.Iota[int32](12))
	}
}

func hasSections(t *suite.T) {
	memory := suite.Allocate[int16](t, t.Dev, target.DeviceMemory, 6)
	t.Must(target.Memset(t.Dev, memory, 0))
	unmapped(t, func() {
		//omp:target has_device_addr(memory[2:6])
		memory[0], memory[2] = 1, 2
	})
	suite.Equal(t, "allocated memory, at the same indices", fetch(t, memory), []int16{1, 0, 2, 0, 0, 0})

	s := []int16{1, 2, 3, 4}
	host := s
	//omp:target data map(tofrom: s[0:2]) use_device_addr(s[0:2])
	{
		//omp:target has_device_addr(s[0:2])
		s[1] *= 10
		suite.Equal(t, "the host's slice in the region", host, []int16{1, 2, 3, 4})
	}
	suite.Equal(t, "the slice after a section", s, []int16{1, 20, 3, 4})

	//omp:target data map(tofrom: s[2]) use_device_addr(s[2])
	//omp:target has_device_addr(s[2])
	s[2] *= 10
	suite.Equal(t, "the slice after an element", s, []int16{1, 20, 30, 4})

	rows := [][]int16{nil, s}
	row := rows[1]
	//omp:target data map(tofrom: rows[1][3]) use_device_addr(row[3])
	//omp:target has_device_addr(row[3])
	row[3] *= 10
	suite.Equal(t, "the slice after an element of a row", s, []int16{1, 20, 30, 40})

	a, b := [4]int16{1: 5}, [4]int16{1: 6}
	hostA, hostB := a[:2], b[:2]
	//omp:target data map(to: a[0:2], b[0:2]) use_device_addr(a[0:2], b[0:2])
	{
		//omp:target has_device_addr(a[0:2]) has_device_addr(b[0])
		a[1], b[1] = b[1], a[1]
		suite.Equal(t, "the device's arrays", []int16{suite.Peek(t, hostA)[1], suite.Peek(t, hostB)[1]}, []int16{6, 5})
	}
	suite.Equal(t, "the host's arrays", []int16{a[1], b[1]}, []int16{5, 6})
}

func sectionOfAlias(t *suite.T) {
	array := [8]int16{1: 7}
	alias := array[:]
	//omp:target data use_device_addr(alias[1:4]) map(tofrom: array)
	{
		//omp:target is_device_ptr(alias)
		alias[1] *= 6
		suite.Equal(t, "the host's element in the region", array[1], 7)
	}
	suite.Equal(t, "the array", array, [8]int16{1: 42})
}
