package subset

import "testing"

// These literals are long enough to become constant data.

func fromTables(i int) (r [5]int) {
	read := [...]uint8{
		35, 146, 217, 206, 196, 17, 66, 31, 127, 195, 116, 121, 167, 98, 202, 54,
		25, 125, 8, 229, 214, 100, 111, 156, 196, 197, 1, 179, 115, 69, 185, 206,
		59, 152, 242, 27, 231, 82, 8, 6, 7, 167, 139, 3, 241, 226, 98, 176,
		56, 249, 109, 186, 8, 136, 57, 196, 113, 241, 127, 142, 60, 89, 60, 174,
	}
	r[0] = int(read[i%len(read)])

	written := read
	written[i%7]++
	r[1] = int(written[i%5]) + int(read[i%7])

	mixed := []int16{
		int16(i), -1,
		57, 195, 118, 244, 75, 238, 6, 107, 215, 235, 143, 237, 165, 26, 48, 162,
		186, 221, 76, 31, 191, 86, 230, 185, 183, 129, 240, 248, 109, 130, 213, 234,
		172, 49, 78, 73, 151, 226, 128, 217, 241, 130, 101, 151, 219, 9, 123, 63,
		191, 205, 104, 107, 171, 45, 94, 141, 226, 180, 199, 173, 189, 96, 23, 113,
	}
	mixed[2] = mixed[1] // This must not be overtaken by the next store.
	mixed[1] = 9
	r[2] = int(mixed[i%len(mixed)])

	entries := [...]struct {
		name string
		f    func(int) int
	}{
		{"a", twice}, {"bb", thrice}, {"ccc", twice}, {"d", thrice}, {"ee", twice}, {"fff", thrice},
		{"g", twice}, {"hh", thrice}, {"iii", twice}, {"j", thrice}, {"kk", twice}, {"lll", thrice},
		{"m", twice}, {"nn", thrice}, {"ooo", twice}, {"p", thrice}, {"qq", twice}, {"rrr", thrice},
		{"s", twice}, {"tt", thrice}, {"uuu", twice}, {"v", thrice}, {"ww", twice}, {"xxx", thrice},
	}
	e := entries[i%len(entries)]
	r[3] = e.f(len(e.name)) + int(e.name[0])

	for range 2 { // Each iteration starts with a new table.
		fresh := read
		fresh[i%3] += 100
		r[4] += int(fresh[i%2])
	}
	return r
}

func twice(n int) int  { return 2 * n }
func thrice(n int) int { return 3 * n }

func TestLocalTables(t *testing.T) {
	got := make([][5]int, 80)
	//omp:target teams distribute parallel for
	for i := range got {
		got[i] = fromTables(i)
	}
	agree(t, got, fromTables)
}
