// Nbody lets a cloud of stars collapse under its own gravity, and checks the result
// against serial Go. Its kernels work on structs, and call ordinary functions and methods.
//
//	go run ./cmd/ompgo run ./examples/nbody
package main

import (
	"flag"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	dt        = 0.02 // The length of a step.
	softening = 0.1  // Gravity fades within this distance, so that a near miss stays finite.

	// A compiler may fuse a multiplication and an addition in one loop and not in the
	// other, so a position or velocity may differ by this much.
	tolerance = 1e-9
)

// A Vec is a vector in space.
type Vec struct{ X, Y, Z float64 }

func (v Vec) Add(w Vec) Vec       { return Vec{v.X + w.X, v.Y + w.Y, v.Z + w.Z} }
func (v Vec) Sub(w Vec) Vec       { return Vec{v.X - w.X, v.Y - w.Y, v.Z - w.Z} }
func (v Vec) Scale(s float64) Vec { return Vec{s * v.X, s * v.Y, s * v.Z} }
func (v Vec) Dot(w Vec) float64   { return v.X*w.X + v.Y*w.Y + v.Z*w.Z }
func (v Vec) Len() float64        { return math.Sqrt(v.Dot(v)) }

// A Body is a star.
type Body struct {
	Pos, Vel Vec
	Mass     float64
}

// gravity returns the acceleration that the bodies cause at a point.
func gravity(bodies []Body, at Vec) (acc Vec) {
	for i := range bodies {
		d := bodies[i].Pos.Sub(at)
		r2 := d.Dot(d) + softening*softening
		acc = acc.Add(d.Scale(bodies[i].Mass / (r2 * math.Sqrt(r2))))
	}
	return acc
}

// simulate moves the bodies on. All feel the others' pull before any of them moves.
func simulate(bodies []Body, steps int) {
	//omp:target data map(tofrom: bodies)
	for range steps {
		//omp:target teams distribute parallel for
		for i := range bodies {
			b := &bodies[i]
			b.Vel = b.Vel.Add(gravity(bodies, b.Pos).Scale(dt))
		}
		//omp:target teams distribute parallel for
		for i, b := range bodies {
			bodies[i].Pos = b.Pos.Add(b.Vel.Scale(dt))
		}
	}
}

func simulateSerially(bodies []Body, steps int) {
	for range steps {
		for i := range bodies {
			b := &bodies[i]
			b.Vel = b.Vel.Add(gravity(bodies, b.Pos).Scale(dt))
		}
		for i, b := range bodies {
			bodies[i].Pos = b.Pos.Add(b.Vel.Scale(dt))
		}
	}
}

// newCloud returns n bodies at rest around the origin, whose masses add up to 1.
func newCloud(n int) []Body {
	random := rand.New(rand.NewPCG(1, 2))
	bodies := make([]Body, n)
	for i := range bodies {
		pos := Vec{random.NormFloat64(), random.NormFloat64(), random.NormFloat64()}
		bodies[i] = Body{Pos: pos, Mass: 1 / float64(n)}
	}
	return bodies
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("nbody: ")
	n := flag.Int("n", 2048, "number of bodies")
	steps := flag.Int("steps", 16, "number of time steps")
	flag.Parse()
	if *n < 1 || *steps < 1 || flag.NArg() > 0 {
		log.Fatal("-n and -steps must be positive, and there are no other arguments")
	}
	got := newCloud(*n)
	want := slices.Clone(got)

	start := time.Now()
	simulate(got, *steps)
	took := time.Since(start)

	start = time.Now()
	simulateSerially(want, *steps)
	serial := time.Since(start)

	energy := 0.0
	for i, b := range got {
		off := max(b.Pos.Sub(want[i].Pos).Len(), b.Vel.Sub(want[i].Vel).Len())
		if !(off <= tolerance) { // A NaN fails too.
			log.Fatalf("body %d is %+v, and %+v in serial Go", i, b, want[i])
		}
		energy += b.Mass * b.Vel.Dot(b.Vel) / 2
	}
	fmt.Printf("nbody: %d bodies, %d steps, kinetic energy %.4g: correct to %g in %.3fs (serial Go %.3fs)\n",
		*n, *steps, energy, tolerance, took.Seconds(), serial.Seconds())
}
