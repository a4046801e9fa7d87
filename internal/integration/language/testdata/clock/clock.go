// Package clock has methods that need the calling thread, for the language tests to call from another package.
package clock

import (
	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/clock/face"
	"github.com/omptarget-go/omptarget/target"
)

type spring struct{ turns int }

// Wind adds n turns for each thread.
func (s *spring) Wind(n int) int {
	s.turns += n * target.NumThreads()
	return s.turns
}

// A Clock has a method from an unexported field, and one from a third package.
type Clock struct {
	spring
	face.Face
}

// Marks is a generic type, one of whose constraints names another parameter.
type Marks[S ~[]E, E int | float64] struct{ Of S }

// Count returns the number of marks plus the number of threads.
func (m Marks[_, _]) Count() int { return len(m.Of) + target.NumThreads() }

// Sum adds the number of threads to the values.
func (*Marks[_, V]) Sum(values ...V) V {
	sum := V(target.NumThreads())
	for _, v := range values {
		sum += v
	}
	return sum
}

type gear[T any] struct{ Teeth T }

// Turn returns the teeth and the number of threads.
func (g gear[T]) Turn() (T, int) { return g.Teeth, target.NumThreads() }

// A Train has a method from an unexported generic field.
type Train[T any] struct{ gear[T] }
