package omprt

import (
	"golang.org/x/exp/constraints"

	"github.com/omptarget-go/omptarget/internal/base/atomics"
)

// Scalar is what an atomic directive works on.
type Scalar interface {
	constraints.Integer | constraints.Float | constraints.Complex | ~bool
}

// Load reads *p atomically.
func Load[T Scalar](p *T) T { return atomics.Load(p) }

// Swap is a compare-and-swap: it stores next in *p if *p still has the bits of old, and reports
// whether it did. If next equals old it succeeds without looking at *p, because the Load that
// returned old has then done the whole atomic operation.
func Swap[T Scalar](p *T, old, next T) bool { return atomics.Swap(p, old, next) }

// Add adds to an integer atomically.
func Add[T constraints.Integer](p *T, delta T) { atomics.Add(p, delta) }
