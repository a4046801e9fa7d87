package target_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/target"
)

// exampleDevice returns a device that the environment has no say in. A program
// would call target.Default().DefaultDevice() instead.
func exampleDevice() *target.Device {
	rt, err := target.New(target.Config{Config: envcfg.Default()})
	check(err)
	dev, err := rt.DefaultDevice()
	check(err)
	return dev
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	type params struct {
		a    float32
		x, y []float32
	}
	saxpy := target.NewKernel("saxpy", func(t *target.Thread, p *params) {
		lo, hi := t.Share(len(p.y))
		for i := lo; i < hi; i++ {
			p.y[i] += p.a * p.x[i]
		}
	})

	x, y := []float32{1, 2, 3}, []float32{10, 20, 30}
	check(saxpy.Launch(exampleDevice(), params{2, x, y}, target.Loop(len(y)),
		target.Slice(target.To, x), target.Slice(target.ToFrom, y)))
	fmt.Println(y)
	// Output: [12 24 36]
}

// Data stays on the device between the kernels of a region.
func ExampleDevice_Data() {
	dev, x := exampleDevice(), []int{1}
	double := target.NewKernel("double", func(_ *target.Thread, x *[]int) { (*x)[0] *= 2 })

	region, err := dev.Data(target.Slice(target.ToFrom, x))
	check(err)
	for range 10 {
		check(double.Launch(dev, x))
	}
	fmt.Println("inside:", x)
	check(region.End())
	fmt.Println("after:", x)
	// Output:
	// inside: [1]
	// after: [1024]
}

func ExampleReduce() {
	squares := target.NewKernel("squares", func(t *target.Thread, sum **int) {
		own := 0
		for i, hi := t.Share(100); i < hi; i++ {
			own += i * i
		}
		target.Reduce(t, *sum, own, target.Sum)
	})

	sum := 0
	check(squares.Launch(exampleDevice(), &sum, target.Loop(100)))
	fmt.Println(sum)
	// Output: 328350
}

// Only the section is on the device, and the kernel uses the indices of the whole.
func ExampleSection() {
	mark := target.NewKernel("mark", func(_ *target.Thread, a *target.View[int]) {
		for i := 2; i < 4; i++ {
			*a.At(i) = i
		}
	})

	a := make([]int, 6)
	check(mark.Launch(exampleDevice(), target.ViewOf(a), target.Section(target.From, a, 2, 4)))
	fmt.Println(a)
	// Output: [0 0 2 3 0 0]
}

func ExampleMapper() {
	type stack struct {
		depth int
		slots []int
	}
	used := target.NewMapper(func(s *stack, parts *target.Parts) {
		parts.Map(target.Var(target.To, &s.depth), target.Attach(target.ToFrom, &s.slots, 0, s.depth))
	})
	show := target.NewKernel("show", func(_ *target.Thread, s **stack) { fmt.Println((*s).slots) })

	s := &stack{depth: 2, slots: []int{7, 8, 0, 0, 0, 0}}
	check(show.Launch(exampleDevice(), s, used.Apply(target.Var(target.To, s))))
	// Output: [7 8]
}

func ExampleGroup() {
	dev, x := exampleDevice(), []int{3}
	square := target.NewKernel("square", func(_ *target.Thread, x *[]int) { (*x)[0] *= (*x)[0] })

	var g target.Group
	for range 2 {
		check(square.Launch(dev, x, target.NoWait(&g), target.Depend(target.InOut, x)))
	}
	check(g.Go(func() error { _, err := fmt.Println(x); return err }, target.Depend(target.In, x)))
	check(g.Wait(context.Background()))
	// Output: [81]
}

func ExampleError() {
	dev, a := exampleDevice(), make([]int32, 8)
	check(dev.Enter(target.Slice(target.To, a[:4]).Named("head")))

	err := dev.Enter(target.Slice(target.To, a).Named("a"))
	if e, ok := errors.AsType[*target.Error](err); ok && errors.Is(err, target.ErrOverlap) {
		fmt.Printf("%s (%d bytes) overlaps %s (%d bytes)\n", e.Name, e.Size, e.Conflict.Name, e.Conflict.Size)
	}
	// Output: a (32 bytes) overlaps head (16 bytes)
}

// A runtime of its own shares nothing with the rest of the program, and ignores the environment.
func ExampleNew() {
	settings := envcfg.Default()
	settings.Plugins, settings.GenericDevices = []string{"generic"}, 2
	rt, err := target.New(target.Config{Config: settings})
	check(err)
	fmt.Println(rt.NumDevices())
	check(rt.Close())
	// Output: 2
}

// Data that is entered twice stays until it has been exited twice.
func ExampleDevice_Enter() {
	dev, x := exampleDevice(), []float64{1, 2, 3}
	check(dev.Enter(target.Slice(target.To, x).Named("x")))
	check(dev.Enter(target.Slice(target.To, x)))
	for _, m := range dev.Mappings() {
		fmt.Printf("%s: %d bytes, count %d\n", m.Name, m.Size, m.Dynamic)
	}
	for range 2 {
		check(dev.Exit(target.Slice(target.Release, x)))
		fmt.Println(target.IsPresent(dev, &x[0]))
	}
	// Output:
	// x: 24 bytes, count 2
	// true
	// false
}

// Only the middle column is copied back.
func ExampleDevice_Update() {
	dev, grid := exampleDevice(), [][3]int{{1, 2, 3}, {4, 5, 6}}
	check(dev.Enter(target.Slice(target.To, grid)))
	clear(grid)
	check(dev.Update(target.Strided(target.From, grid, target.Range{Hi: 2}, target.Range{Lo: 1, Hi: 2})))
	fmt.Println(grid)
	// Output: [[0 2 0] [0 5 0]]
}

// Device memory needs no map clause, and is filled and read by copies.
func ExampleAllocate() {
	rt, err := target.New(target.Config{Config: envcfg.Default()})
	check(err)
	dev, err := rt.DefaultDevice()
	check(err)
	swap := target.NewKernel("swap", func(_ *target.Thread, s *[]int32) { (*s)[0], (*s)[1] = (*s)[1], (*s)[0] })

	here := []int32{1, 2}
	there, err := target.Allocate[int32](dev, target.DeviceMemory, len(here))
	check(err)
	check(target.Copy(dev, there, rt.Host(), here))
	check(swap.Launch(dev, there))
	check(target.Copy(rt.Host(), here, dev, there))
	check(target.Free(dev, there))
	fmt.Println(here)
	// Output: [2 1]
}

// A kernel's panic is an error, and nothing is copied back.
func ExamplePanicError() {
	overrun := target.NewKernel("overrun", func(_ *target.Thread, x *[]int) {
		for i := range 3 {
			(*x)[i] = 1
		}
	})

	x := make([]int, 2)
	if p, ok := errors.AsType[*target.PanicError](overrun.Launch(exampleDevice(), x)); ok {
		fmt.Println(p.Value, x)
	}
	// Output: runtime error: index out of range [2] with length 2 [0 0]
}
