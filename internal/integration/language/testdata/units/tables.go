package units

// This file has no directive, as a library's would not.

// Gain and Levels are for importers to change.
var (
	Gain   = 1
	Levels = []int{1, 2, 3}
)

var (
	cubes  [8]int
	steps  = []int{1, 2, 3}
	lookUp int
)

func init() {
	for i := range cubes {
		cubes[i] = i * i * i
	}
}

// Cube reads a table that init fills, and counts its calls.
func Cube(i int) int {
	lookUp++
	return cubes[i]
}

// LookUps returns the number of calls of Cube.
func LookUps() int { return lookUp }

// Level reads the exported variables.
func Level(i int) int { return Gain * Levels[i] }

// Steps returns an alias of the table that Step reads.
func Steps() []int { return steps }

// Step reads an unexported table.
func Step(i int) int { return steps[i] }
