//go:build ompgo

package api

import (
	"fmt"
	"slices"
	"strings"

	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/target"
)

const noDebug = "There is no debug build with a LIBOMPTARGET_DEBUG, so LIBOMPTARGET_INFO is what is switched."

// What the runtime prints.
func init() {
	suite.Add(suite.Case{
		Upstream: "offload/test/env/omp_target_debug.c",
		Commit:   "1f57705b4c3f656181c200f11f23958c59a5793a",
		Variant:  "on", About: "With tracing on, a construct prints lines with the runtime's name.",
		Differs: noDebug, Env: []string{"LIBOMPTARGET_INFO=1"}, Needs: suite.Kernels, Run: talkative,
	}, suite.Case{
		Upstream: "offload/test/env/omp_target_debug.c",
		Commit:   "1f57705b4c3f656181c200f11f23958c59a5793a",
		Variant:  "off", About: "With tracing off, a construct prints nothing.",
		Differs: noDebug, Env: []string{"LIBOMPTARGET_INFO=0"}, Needs: suite.Kernels, Run: silent,
	}, suite.Case{
		Upstream: "offload/test/offloading/info.c",
		Commit:   "a82ad27afa302005a1e6a08cb6b7b8ce5bdcb2f2",
		About:    "LIBOMPTARGET_INFO=63 prints arguments, entries, copies, tables and launches, until the program turns it off.",
		Differs:  "A scalar is not listed among a kernel's arguments, and a table gives the line of the construct that made an entry.",
		Env:      []string{"LIBOMPTARGET_INFO=63"}, Needs: suite.Kernels, Run: wholeTrace,
	}, suite.Case{
		Upstream: "openmp/libomptarget/test/api/ompx_dump_mapping_tables.cpp",
		Commit:   "37401569b5f2a3ba29fea961cc12d2ed6ef46555",
		About:    "A dump of the tables has a row for each entry, and loses it when the entry goes.",
		Run:      dumpedTables,
	})
}

// prefix is how the device's lines start.
func prefix(t *suite.T) string { return fmt.Sprintf("omptarget device %d info: ", t.Dev.Num()) }

func talkative(t *suite.T) {
	t.True("the kernel ran on the device", !ranOnHost())
	t.Stderr().Has(prefix(t) + "Entering OpenMP kernel at ")
}

func silent(t *suite.T) {
	t.True("the kernel ran on the device", !ranOnHost())
	t.Stderr().Lacks("...")
}

//omp:declare target
var resident int32

const (
	tableHeading = "OpenMP Host-Device pointer mappings after block at "
	tableColumns = "Host Ptr Target Ptr Size (B) DynRefCount HoldRefCount Declaration"
)

// squeezed returns the lines without the blanks that align columns.
func squeezed(t *suite.T, lines []string) suite.Log {
	return t.Text(strings.Join(suite.Make(len(lines), func(i int) string { return strings.Join(strings.Fields(lines[i]), " ") }), "\n"))
}

// addresses spells where *p is on the host and on the device.
func addresses[E any](t *suite.T, p *E) (host, device string) {
	return suite.Hex(p), suite.Hex(target.MappedPtr(t.Dev, p))
}

func wholeTrace(t *suite.T) {
	// A table is sorted by address, and one array gives the three a known order.
	all := new([3][64]int32)
	a, b, c := all[0][:], all[1][:], all[2][:]
	var host, device [3]string
	word, step := []int32{1}, int32(2)
	//omp:target data map(alloc: a[0:64]) map(ompx_hold, tofrom: b[0:64]) map(to: c[0:64])
	{
		//omp:target firstprivate(word, step)
		word[0] += step
		for i, s := range [][]int32{a, b, c} {
			host[i], device[i] = addresses(t, &s[0])
		}
	}
	suite.Equal(t, "the firstprivate word", word[0], 1)
	before := t.Stderr().Lines

	// line spells a line about one of the three, with <H>, <D> and <N> for its addresses and name.
	line := func(i int, text string) string {
		name := fmt.Sprintf("%c[0:64]", 'a'+i)
		return prefix(t) + strings.NewReplacer("<H>", host[i], "<D>", device[i], "<N>", name).Replace(text)
	}
	const (
		at      = "info.go:...:..."
		created = "Creating new map entry with HstPtrBase=<H>, HstPtrBegin=<H>, TgtAllocBegin=<D>, TgtPtrBegin=<D>, Size=256, "
		sent    = "Copying data from host to device, HstPtr=<H>, TgtPtr=<D>, Size=256, Name=<N>"
		fetched = "Copying data from device to host, TgtPtr=<D>, HstPtr=<H>, Size=256, Name=<N>"
		removed = "Removing map entry with HstPtrBegin=<H>, TgtPtrBegin=<D>, Size=256, Name=<N>"
	)
	arguments := []string{line(0, "alloc(<N>)[256]"), line(1, "tofrom(<N>)[256]"), line(2, "to(<N>)[256]")}
	heading := []string{prefix(t) + tableHeading + at + ":", prefix(t) + tableColumns}
	table := slices.Concat(heading, []string{
		line(0, "<H> <D> 256 1 0 <N> at "+at), line(1, "<H> <D> 256 0 1 <N> at "+at), line(2, "<H> <D> 256 1 0 <N> at "+at),
	})
	t.Runtime.SetInfo(0)
	globalHost, globalDevice := addresses(t, &resident)
	log := squeezed(t, before)
	log.Has(slices.Concat(
		[]string{prefix(t) + "Entering OpenMP data region with being_mapper at " + at + " with 3 arguments:"},
		arguments,
		[]string{
			line(0, created+"DynRefCount=1, HoldRefCount=0, Name=<N>"),
			line(1, created+"DynRefCount=0, HoldRefCount=1, Name=<N>"), line(1, sent),
			line(2, created+"DynRefCount=1, HoldRefCount=0, Name=<N>"), line(2, sent),
		},
		table,
		[]string{
			prefix(t) + "Entering OpenMP kernel at " + at + " with 1 arguments:", prefix(t) + "firstprivate(word)[4]",
			fmt.Sprintf("device %d info: Launching kernel ...wholeTrace... with [1,1,1] blocks and [...,1,1] threads in Generic mode", t.Dev.Num()),
		},
		table,
		[]string{prefix(t) + "Exiting OpenMP data region with end_mapper at " + at + " with 3 arguments:"},
		arguments,
		[]string{line(1, fetched), line(2, removed), line(1, removed), line(0, removed)},
		heading,
		[]string{prefix(t) + globalHost + " " + globalDevice + " 4 INF 0 resident at "},
	)...)
	log.Count("Copying data from host to device...[0:64]", 2)
	log.Count("Copying data from device to host", 1)
	log.Count(" 256 ...[0:64] at ", 6)

	t.True("the last kernel ran on the device", !ranOnHost())
	suite.Equal(t, "the number of lines after tracing was turned off", len(t.Stderr().Lines), len(before))
}

func dumpedTables(t *suite.T) {
	a, b := make([]int32, 10), make([]int32, 20)
	// dump returns the tables, with a check that the device's has a row for each entry.
	dump := func() suite.Log {
		var text strings.Builder
		t.Must(t.Runtime.DumpTables(&text))
		log := squeezed(t, t.Text(text.String()).Lines)
		log.Count(prefix(t)+"0x", len(t.Dev.Mappings()))
		return log
	}
	row := func(s []int32, rest string) string {
		host, device := addresses(t, &s[0])
		return prefix(t) + host + " " + device + rest
	}
	//omp:target enter data map(to: a)
	//omp:target enter data map(to: b)
	rowA, rowB := row(a, " 40 1 0 a at "), row(b, " 80 1 0 b at ")
	both := dump()
	both.Has(prefix(t)+tableHeading, prefix(t)+tableColumns, rowA)
	both.Has(prefix(t)+tableHeading, prefix(t)+tableColumns, rowB)

	//omp:target exit data map(release: a)
	one := dump()
	one.Has(prefix(t)+tableHeading, prefix(t)+tableColumns, rowB)
	one.Lacks(suite.Hex(&a[0]))
	//omp:target exit data map(release: b)
}
