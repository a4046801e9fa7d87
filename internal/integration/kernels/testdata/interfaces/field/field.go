// Package field is a library with a kernel, whose importer has more types for it.
package field

// A Field has a value at each point of a line.
type Field interface{ At(x int) int }

// A Ramp rises by its value from each point to the next.
type Ramp int

func (r Ramp) At(x int) int { return int(r) * x }

type sum struct{ a, b Field }

func (s *sum) At(x int) int { return s.a.At(x) + s.b.At(x) }

// Sum returns the sum of two fields.
func Sum(a, b Field) Field { return &sum{a, b} }

// Sample returns the first n values of a field.
func Sample(f Field, n int) []int {
	values := make([]int, n)
	//omp:target teams distribute parallel for
	for x := range values {
		values[x] = f.At(x)
	}
	return values
}
