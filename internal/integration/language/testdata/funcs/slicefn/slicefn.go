// Package slicefn offers kernels that call their callers' funcs.
package slicefn

// Apply replaces each element by what f makes of it.
func Apply(xs []float64, f func(float64) float64) {
	//omp:target teams distribute parallel for
	for i, x := range xs {
		xs[i] = f(x)
	}
}

// Map returns what f makes of each element.
func Map[T, U any](xs []T, f func(T) U) []U {
	out := make([]U, len(xs))
	//omp:target teams distribute parallel for
	for i, x := range xs {
		out[i] = f(x)
	}
	return out
}

// Update calls f with the address of each element.
func Update[T any](xs []T, f func(*T)) {
	//omp:target teams distribute parallel for
	for i := range xs {
		f(&xs[i])
	}
}

// For calls body with each number below n.
func For(n int, body func(i int)) {
	//omp:target teams distribute parallel for
	for i := range n {
		body(i)
	}
}

// A Filter is a function with its reach.
type Filter struct {
	Support float64
	Kernel  func(float64) float64
}

// Tent is a Filter whose literal lies in an initialiser.
var Tent = Filter{Support: 2, Kernel: func(x float64) float64 { return max(0, 2-x) }}

// Weigh returns the sum of the filter's weights at 0, 1 and so on.
func Weigh(filter Filter) (sum float64) {
	//omp:target teams distribute parallel for reduction(+: sum)
	for i := range int(filter.Support) {
		sum += filter.Kernel(float64(i))
	}
	return sum
}
