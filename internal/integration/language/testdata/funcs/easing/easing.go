// Package easing makes funcs. It has no directive, and imports no package that has.
package easing

// Scale returns the function that multiplies by k.
func Scale[T ~int | ~float32 | ~float64](k T) func(T) T { return func(x T) T { return k * x } }

// Compose returns the function that applies f and then g.
func Compose[A, B, C any](f func(A) B, g func(B) C) func(A) C { return func(a A) C { return g(f(a)) } }

// Lookup returns the function that indexes table.
func Lookup[T any](table []T) func(int) T { return func(i int) T { return table[i] } }

// Polynomial returns the polynomial with the given coefficients, the highest first.
func Polynomial(coefficients ...float64) func(float64) float64 {
	return func(x float64) (y float64) {
		for _, c := range coefficients {
			y = y*x + c
		}
		return y
	}
}

type step struct{ at float64 }

func (s *step) At(x float64) float64 { return min(x, s.at) }

// Step returns a value of a type that other packages cannot name.
func Step(at float64) *step { return &step{at} }
