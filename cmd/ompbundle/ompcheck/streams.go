package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/target"
)

const (
	triadWork = "directive: triad"
	dotWork   = "directive: dot"
)

func triad(out, x, y []float64, scalar float64) {
	//omp:target teams distribute parallel for
	for i := range out {
		out[i] = x[i] + scalar*y[i]
	}
}

func dot(x, y []float64) (sum float64) {
	//omp:target teams distribute parallel for reduction(+: sum)
	for i := range x {
		sum += x[i] * y[i]
	}
	return sum
}

// failureOf calls a function with a directive, and returns the error that the
// directive panics with, or nil.
func failureOf(directive func()) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err, _ = value.(error)
			if err == nil {
				panic(value)
			}
		}
	}()
	directive()
	return nil
}

// streams is the parameter of the kernels in streams.c.
type streams struct {
	out, x, y uintptr
	scalar    float64
	pairs     int
}

// directives compares loops that ompgo has compiled with kernels that were
// written by hand in C. Both are launched by the default runtime, as directives
// are, and work on the same data, which is already present on the device.
func (r *harness) directives() {
	const threads, scalar = 256, 3
	r.runtimes = append(r.runtimes, target.Default())
	d, err := target.Default().Device(0)
	r.check(err)
	if err != nil {
		return
	}
	n := int(min(1<<25, d.Info().Memory/64)) &^ 1 // far larger than any cache
	if r.short {
		n = 3000
	}
	out, x, y, wantDot := make([]float64, n), make([]float64, n), make([]float64, n), 0.0
	for i := range x {
		x[i], y[i] = float64(i%7), float64(i%5+1) // Sums of small integers are exact in any order.
		wantDot += x[i] * y[i]
	}
	teams := (n/2 + threads - 1) / threads
	sums := allocate[float64](r, d, target.HostMemory, min(teams, d.Info().Teams))
	r.check(d.Enter(target.Slice(target.To, out), target.Slice(target.To, x), target.Slice(target.To, y)))
	if r.err != nil {
		return
	}
	if err := failureOf(func() { dot(x, y) }); errors.Is(err, target.ErrWrongImage) {
		r.check(message{Reason: "skipped, as the directives have no code for " + d.Info().Arch}.send())
		return
	}
	there := func(s []float64) uintptr { return raw.Address(target.MappedSlice(d, s)) }
	byHand := func(name string, out uintptr, teams int) func() error {
		kernel := target.ImageKernel[streams](r.image, name)
		p := streams{out, there(x), there(y), scalar, n / 2}
		return func() error { return kernel.Launch(d, p, target.Teams(teams), target.Threads(threads)) }
	}

	triads := [...]timer{
		r.repeat(func() error { return failureOf(func() { triad(out, x, y, scalar) }) }),
		r.repeat(byHand("hand_triad", there(out), teams)),
	}
	for _, do := range triads {
		clear(out)
		r.check(d.Update(target.Slice(target.To, out)))
		do(1)
		if slices.Max(out) != 0 {
			r.check(errors.New("the triad has run on the host; was ompcheck built by ompgo?"))
		}
		r.check(d.Update(target.Slice(target.From, out)))
		for i := 0; i < n && r.err == nil; i++ {
			if want := x[i] + scalar*y[i]; out[i] != want {
				r.err = fmt.Errorf("element %d of a triad is %v, want %v", i, out[i], want)
			}
		}
	}
	r.compare(triadWork, 3*8*n, triads[0], triads[1])

	checkDot := func(how string, got float64, err error) error {
		if err == nil && got != wantDot {
			return fmt.Errorf("the dot product %s is %v, want %v", how, got, wantDot)
		}
		return err
	}
	handDot := byHand("hand_dot", raw.Address(sums), len(sums))
	r.compare(dotWork, 2*8*n,
		r.repeat(func() error {
			var sum float64
			err := failureOf(func() { sum = dot(x, y) })
			return checkDot("with a directive", sum, err)
		}),
		r.repeat(func() error {
			err, sum := handDot(), 0.0
			for _, part := range sums {
				sum += part
			}
			return checkDot("by hand", sum, err)
		}))
}
