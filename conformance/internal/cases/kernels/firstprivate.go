//go:build ompgo

package kernels

import (
	"slices"

	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/envcfg"
)

// Data that a kernel gets a copy of.
func init() {
	suite.Add(suite.Case{
		Upstream: "offload/test/mapping/firstprivate_aligned.cpp",
		Commit:   "1b6498c15d3db25289d0f816a62792e8c012da12",
		About:    "A firstprivate array of words is intact between arrays of an odd or even number of bytes.",
		Needs:    suite.Kernels, Run: launching(4, wordsAmongBytes),
	}, suite.Case{
		Upstream: "offload/test/mapping/private_mapping.c",
		Commit:   "f24d1f94bf290a9a3476449b849a674ec09f00d5",
		About:    "Every thread of a loop sees all of three firstprivate arrays.",
		Needs:    suite.Kernels, Run: launching(1, privateArrays),
	}, suite.Case{
		Upstream: "offload/test/offloading/firstprivate_packed_buffer_lifetime.c",
		Commit:   "ddfd3779a498788fb14c8061d4b5fd524e7b6bac",
		About:    "Small firstprivate data reaches its kernel intact, even while later launches send theirs.",
		Differs:  "The buffer's life is not traced, so launches that are in flight together show that it is not reused early.",
		Needs:    suite.Kernels, Run: privateInFlight,
	}, suite.Case{
		Upstream: "offload/test/offloading/firstprivate_zero_size.c",
		Commit:   "742e7d4826ad50c6fab4541418e25b6b690e0868",
		About:    "Firstprivate variables without any bytes do not disturb a launch.",
		Needs:    suite.Kernels, Run: launching(1, emptyPrivates),
	})
}

func wordsAmongBytes(t *suite.T) {
	for _, n := range []int{4, 3} {
		front, back := slices.Repeat([]byte{1}, n), slices.Repeat([]byte{2}, n)
		private, mapped := [4]int32{1, 20, 300, 4000}, [4]int32{5, 60, 700, 8000}
		var sums [2]int32
		//omp:target firstprivate(front, private, back) map(to: mapped) map(from: sums)
		sums = [2]int32{total(private), total(mapped)}
		suite.Equal(t, "the sums", sums, [2]int32{4321, 8765})

		sums = [2]int32{}
		var ends [2]byte
		//omp:target firstprivate(front, private, back) map(to: mapped) map(from: sums, ends)
		{
			front[n-1] += 5
			back[0] += 7
			sums = [2]int32{total(private), total(mapped)}
			ends = [2]byte{front[n-1], back[0]}
		}
		suite.Equal(t, "the sums after the neighbours were written", sums, [2]int32{4321, 8765})
		suite.Equal(t, "the kernel's bytes", ends, [2]byte{6, 9})
		suite.Equal(t, "the host's bytes", [2]byte{front[n-1], back[0]}, [2]byte{1, 2})
	}
}

func total(a [4]int32) int32 { return a[0] + a[1] + a[2] + a[3] }

func privateArrays(t *suite.T) {
	ones, tens, hundreds := [3]int32{1, 3, 4}, [3]int32{20, 10, 40}, [3]int32{300, 100, 200}
	sums := suite.Make(16, func(i int) int32 { return 1000 * int32(i) })
	//omp:target teams distribute parallel for map(tofrom: sums) firstprivate(ones, tens, hundreds)
	for i := range sums {
		for j := range 3 {
			sums[i] += ones[j] + tens[j] + hundreds[j]
		}
	}
	suite.Equal(t, "sums", sums, suite.Make(16, func(i int) int32 { return 1000*int32(i) + 678 }))
}

// An array travels among the kernel's arguments, and a slice in a copy of its own.
func privateInFlight(t *suite.T) {
	array, slice := [6]uint64{1, 2, 3, 4, 5, 6}, []uint64{10, 20, 30, 40, 50, 60}
	var seen [6]uint64
	log := t.Trace(envcfg.InfoTransfers, func() {
		//omp:target firstprivate(array, slice) map(from: seen)
		for i := range seen {
			seen[i] = array[i] + slice[i]
		}
	})
	log.Has("Copying data from host to device...Size=48, Name=slice")
	suite.Equal(t, "what the kernel saw", seen, [6]uint64{11, 22, 33, 44, 55, 66})

	launching(32, func(t *suite.T) {
		got, want := make([][6]uint64, 32), make([][6]uint64, 32)
		for k := range got {
			for i := range array {
				array[i], slice[i] = uint64(10*k+i), uint64(10*k+i)<<32
				want[k][i] = array[i] + slice[i]
			}
			mine := &got[k]
			//omp:target firstprivate(array, slice) map(from: mine) nowait
			for i := range mine {
				mine[i] = array[i] + slice[i]
			}
		}
		clear(array[:])
		clear(slice)
		//omp:taskwait
		suite.Equal(t, "what each task saw", got, want)
	})(t)
}

func emptyPrivates(t *suite.T) {
	var none [0]int32
	var empty struct{}
	answer := 0
	//omp:target firstprivate(none, empty) map(from: answer)
	if empty == struct{}{} {
		answer = 42 + len(none[:])
	}
	suite.Equal(t, "the answer", answer, 42)
}
