// Package table has variables that nothing changes.
package table

import _ "embed"

type element struct {
	symbol string
	mass   float32
	shells []uint8
}

var (
	elements = []element{{"H", 1.008, []uint8{1}}, 2: {symbol: "Li", mass: 6.94, shells: []uint8{2, 1}}, {"Na", 22.99, []uint8{2, 8, 1}}}
	steps    = [...]func(int) int{double, negate, func(x int) int { return x + 1 }}
	squares  = computeSquares() // Only the host can know these.

	// The linker sets the first, and the others change through an alias.
	version = "none"
	weights = []int{1, 2, 3}
	origin  = &element{mass: 1}
	alias   = weights[1:]

	// An importer changes these.
	Gain    = 1
	Offsets = [2]int{1, 2}

	// An importer changes this through go:linkname.
	bias = 1

	//go:embed word.txt
	word []byte
)

func init() {
	p := origin
	alias[0], p.mass = 20, 30
}

func double(x int) int { return 2 * x }
func negate(x int) int { return -x }

func computeSquares() (s [16]int) {
	for i := range s {
		s[i] = i * i
	}
	return s
}

// Lookup reads every table.
func Lookup(i int) float32 {
	e := &elements[i%len(elements)]
	sum := len(e.symbol) + squares[i%16] + len(version) + weights[i%3] + int(origin.mass) + Gain*Offsets[i%2] + len(word) + bias
	for _, n := range e.shells {
		sum += int(n)
	}
	return e.mass + float32(steps[i%3](sum))
}
