// Saxpy computes y += a*x on the default device, checks the result, and prints the
// memory bandwidth that the kernel reached.
package main

import (
	"flag"
	"fmt"
	"os"
	"time"

	"github.com/omptarget-go/omptarget/target"
)

type params struct {
	a    float32
	x, y []float32
}

var saxpy = target.NewKernel("saxpy", func(t *target.Thread, p *params) {
	lo, hi := t.Share(len(p.y))
	a, x, y := p.a, p.x[lo:hi], p.y[lo:hi]
	for i := range y {
		y[i] += a * x[i]
	}
})

func main() {
	// The default keeps both slices within the 8 MiB that an ordinary user may lock.
	n := flag.Int("n", 1<<19, "number of elements")
	steps := flag.Int("steps", 1000, "number of launches")
	flag.Parse()
	if *n < 1 || *steps < 1 || flag.NArg() > 0 {
		fmt.Fprintln(os.Stderr, "saxpy: -n and -steps must be positive, and there are no other arguments")
		os.Exit(2)
	}
	if err := run(*n, *steps); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(n, steps int) error {
	dev, err := target.Default().DefaultDevice()
	if err != nil {
		return err
	}
	const a, period = 2, 16
	x, y := make([]float32, n), make([]float32, n)
	for i := range x {
		x[i], y[i] = float32(i%period), 1
	}

	// Inside the region the slices stay on the device, so a launch copies nothing.
	region, err := dev.Data(target.Slice(target.To, x).Named("x"), target.Slice(target.ToFrom, y).Named("y"))
	if err != nil {
		return err
	}
	defer region.End()
	start := time.Now()
	for range steps {
		if err := saxpy.Launch(dev, params{a, x, y}, target.Loop(n)); err != nil {
			return err
		}
	}
	took := time.Since(start)
	if err := region.End(); err != nil {
		return err
	}

	var want [period]float32
	for i := range want {
		want[i] = 1
		for range steps {
			want[i] += a * float32(i)
		}
	}
	for i := range y {
		if y[i] != want[i%period] {
			return fmt.Errorf("saxpy: y[%d] is %v, want %v", i, y[i], want[i%period])
		}
	}
	bytes := 3 * 4 * float64(n) * float64(steps) // two reads and a write of each element
	fmt.Printf("saxpy: %d elements, %d launches on device %d (%s, %d cores): correct, %.1f GB/s\n",
		n, steps, dev.Num(), dev.Info().Name, dev.Info().Cores, bytes/took.Seconds()/1e9)
	return nil
}
