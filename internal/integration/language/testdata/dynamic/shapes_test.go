// Package dynamic tests kernels that use the host's interface values. Each test compares a kernel with
// the same loop without a directive.
package dynamic

import (
	"sync"
	"sync/atomic"
)

type Shape interface{ Dist(x float64) float64 }

type (
	Ball  struct{ R float64 }
	Union struct{ A, B Shape }
	Group []Shape
	Level uint8 // Go keeps such a value in a table that is shared and read-only.
	Empty struct{}
	// Table has a pointer receiver, which may be nil.
	Table struct {
		Name string
		At   []float64
	}
	// Scaled is one pointer, so an interface holds it without a box.
	Scaled struct{ by *float64 }
	// Wrapped has its method from the interface in it.
	Wrapped struct {
		Shape
		err error // No kernel uses it.
	}
	Offset[T float32 | int] struct {
		By    T
		Inner Shape
	}
	// Ring leads back to itself.
	Ring struct {
		Next Shape
		Gain float64
	}
	// Counted writes its receiver, and Tallied a package variable.
	Counted struct{ Calls int64 }
	Tallied struct{ Weight int64 }
)

var tally int64

func (b Ball) Dist(x float64) float64      { return x - b.R }
func (u Union) Dist(x float64) float64     { return min(u.A.Dist(x), u.B.Dist(x)) }
func (l Level) Dist(x float64) float64     { return float64(l) }
func (Empty) Dist(x float64) float64       { return 1000 }
func (s Scaled) Dist(x float64) float64    { return x * *s.by }
func (o Offset[T]) Dist(x float64) float64 { return o.Inner.Dist(x + float64(o.By)) }

func (g Group) Dist(x float64) (sum float64) {
	for _, s := range g {
		if s != nil {
			sum += s.Dist(x)
		}
	}
	return sum
}

func (t *Table) Dist(x float64) float64 {
	if t == nil {
		return -1
	}
	return t.At[int(x)%len(t.At)] + float64(len(t.Name))
}

func (r *Ring) Dist(x float64) float64 {
	if x < 1 {
		return r.Gain
	}
	return r.Gain + r.Next.Dist(x/4)
}

func (c *Counted) Dist(x float64) float64 {
	atomic.AddInt64(&c.Calls, 1)
	return x
}

func (t Tallied) Dist(x float64) float64 {
	//omp:atomic
	tally += t.Weight
	return x
}

// The methods of these types need the host's own memory.
type (
	Mapped struct{ At map[int]float64 }
	Locked struct {
		mu    sync.Mutex
		Calls int
	}
	Noting struct{ Notes []string }
	Leaky  struct{ At []float64 }
)

var leaked []float64

func (m Mapped) Dist(x float64) float64 { return m.At[int(x)] }

func (l *Locked) Dist(x float64) float64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.Calls++
	return x
}

func (n *Noting) Dist(x float64) float64 {
	n.Notes[int(x)] = "seen"
	return x
}

func (l Leaky) Dist(x float64) float64 {
	if x == 0 {
		leaked = l.At
	}
	return x
}

const n = 12

// scene returns a value of each type that a device can work with, and that writes nothing.
func scene() []Shape {
	by, ring := 3.0, &Ring{Gain: 2}
	ring.Next = &Ring{Next: ring, Gain: 5}
	table := &Table{"table", []float64{7, 8, 9}}
	return []Shape{Ball{1}, &Ball{2}, Union{Ball{3}, Union{table, Level(200)}}, Group{table, nil, Empty{}, Level(0), Ball{}}, (*Table)(nil), Scaled{&by},
		Wrapped{Shape: Wrapped{Shape: table}}, Offset[int]{2, Offset[float32]{0.5, Ball{4}}}, ring, Group(nil), Level(7), Empty{}}
}

// serial returns what a kernel should get from shapes.
func serial(shapes ...Shape) []float64 {
	out := make([]float64, n)
	for i := range out {
		out[i] = shapes[i%len(shapes)].Dist(float64(i))
	}
	return out
}

func distances(shapes ...Shape) []float64 {
	out := make([]float64, n)
	//omp:target teams distribute parallel for
	for i := range out {
		out[i] = shapes[i%len(shapes)].Dist(float64(i))
	}
	return out
}

func distancesUnderClause(shapes ...Shape) []float64 {
	out := make([]float64, n)
	//omp:target teams distribute parallel for map(shapes) map(from: out)
	for i := range out {
		out[i] = shapes[i%len(shapes)].Dist(float64(i))
	}
	return out
}

var current Shape

func currentAt(x float64) float64 { return current.Dist(x) }

func distancesOfVariable(s Shape) []float64 {
	current = s
	out := make([]float64, n)
	//omp:target teams distribute parallel for
	for i := range out {
		out[i] = currentAt(float64(i))
	}
	return out
}
