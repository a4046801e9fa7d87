//go:build ompgo

package mappers

import (
	"slices"

	"github.com/omptarget-go/omptarget/conformance/internal/suite"
)

// A named mapper on each kind of construct, and a default one on arrays.
func init() {
	suite.Add(suite.Case{
		Upstream: "offload/test/mapping/declare_mapper_target.cpp", Commit: "ac2da9516ec2795a259abc880048d888db22a788",
		About: "A named mapper on a kernel maps the section that it names, and nothing else that the struct reaches.",
		Needs: suite.Kernels, Run: onKernel,
	}, suite.Case{
		Upstream: "offload/test/mapping/declare_mapper_target_data.cpp", Commit: "e78de7ea61b2d9be2cd1020f63351039f0aac8cf",
		About: "A kernel in a data region finds the section that the region's mapper has attached.",
		Needs: suite.Kernels, Run: onRegion,
	}, suite.Case{
		Upstream: "offload/test/mapping/declare_mapper_target_data_enter_exit.cpp", Commit: "e3147101654d937f1ccb7369888ee552291f3770",
		About: "A mapper's section goes in with enter data, and comes back with exit data.",
		Needs: suite.Kernels, Run: onEnterAndExit,
	}, suite.Case{
		Upstream: "offload/test/mapping/declare_mapper_target_update.cpp", Commit: "a804e65248c935c91001ae1d18b6544189f0a33d",
		About: "An update with a mapper moves its section in either direction, and nothing else moves it.",
		Needs: suite.Kernels, Run: onUpdate,
	}, suite.Case{
		Upstream: "offload/test/mapping/declare_mapper_target_checks.cpp", Commit: "39412032c70ab568c2f93cc764fa1a005c2c50dc",
		About: "Arrays and sections of structs with a default mapper, at the top or in a field, keep its directions and leave nothing mapped.",
		Needs: suite.Kernels, Run: onArrays,
	})
}

const filled = 1024

// A deep copy of a tray would take its spare too.
type tray struct{ cells, spare []int32 }

//omp:declare mapper(front: v tray) map(v.cells[:filled])

func newTray() tray { return tray{slices.Repeat([]int32{1}, filled), make([]int32, 4)} }

func (v tray) holds(t *suite.T, when string, want int32) {
	suite.Equal(t, "the cells "+when, v.cells, slices.Repeat([]int32{want}, filled))
}

// raise takes what is present of v.
func raise(v *tray) {
	//omp:target teams distribute parallel for
	for i := range filled {
		v.cells[i]++
	}
}

func onKernel(t *suite.T) {
	v, spares := newTray(), -1
	//omp:target teams distribute parallel for map(mapper(front), tofrom: v) map(from: spares)
	for i := range filled {
		if v.cells[i]++; i == 0 {
			spares = len(v.spare)
		}
	}
	v.holds(t, "after the kernel", 2)
	suite.Equal(t, "the length of the device's spare", spares, 0)
}

func onRegion(t *suite.T) {
	v := newTray()
	//omp:target data map(mapper(front), tofrom: v)
	{
		suite.Absent(t, "the spare", &v.spare[0])
		raise(&v)
		v.holds(t, "in the region", 1)
	}
	v.holds(t, "after the region", 2)
}

func onEnterAndExit(t *suite.T) {
	v := newTray()
	//omp:target enter data map(mapper(front), to: v)
	suite.Absent(t, "the spare", &v.spare[0])
	raise(&v)
	v.holds(t, "before the exit", 1)
	//omp:target exit data map(mapper(front), from: v)
	v.holds(t, "after the exit", 2)
}

func onUpdate(t *suite.T) {
	v := newTray()
	//omp:target enter data map(mapper(front), alloc: v)
	suite.Absent(t, "the spare", &v.spare[0])
	//omp:target teams distribute parallel for
	for i := range filled {
		v.cells[i] = -5
	}
	v.holds(t, "before any update", 1)
	//omp:target update from(mapper(front): v)
	v.holds(t, "after an update from the device", -5)

	copy(v.cells, slices.Repeat([]int32{30}, filled))
	//omp:target update to(mapper(front): v)
	raise(&v)
	v.holds(t, "after an update to the device and a kernel", 30)
	//omp:target update from(mapper(front): v)
	v.holds(t, "after the last update", 31)
	//omp:target exit data map(mapper(front), delete: v)
}

type (
	valve     struct{ in, idle, out int32 }
	openValve valve // It has no mapper.
	boxed     struct{ valve valve }
	flanked   struct {
		_     int32
		valve valve
		_     int32
	}
)

//omp:declare mapper(v valve) map(to: v.in) map(from: v.out)

func (v *valve) pass() { v.out, v.in = v.in, -1 }

// checkValves gives a kernel three arrays, of which it passes the first two valves of
// the outer ones.
func checkValves[T any](t *suite.T, what string, wantIn int32, valveOf func(*T) *valve, kernel func(a *[2]T, b *[3]T, c *[4]T)) {
	a, b, c := new([2]T), new([3]T), new([4]T)
	used := []*valve{valveOf(&a[0]), valveOf(&a[1]), valveOf(&c[0]), valveOf(&c[1])}
	for _, v := range used {
		*v = valve{in: 6, idle: 8}
	}
	kernel(a, b, c)
	for _, v := range used {
		suite.Equal(t, "a valve of "+what, [3]int32{v.in, v.idle, v.out}, [3]int32{wantIn, 8, 6})
	}
	for _, element := range []*T{&a[0], &b[1], &c[2]} {
		suite.Absent(t, "an element of "+what, element)
	}
}

func onArrays(t *suite.T) {
	checkValves(t, "arrays without a mapper", -1, func(v *openValve) *valve { return (*valve)(v) }, func(a *[2]openValve, b *[3]openValve, c *[4]openValve) {
		//omp:target map(tofrom: a, b, c)
		for i := range a {
			a[i].out, a[i].in = a[i].in, -1
			c[i].out, c[i].in = c[i].in, -1
		}
	})
	checkValves(t, "arrays with a mapper", 6, func(v *valve) *valve { return v }, func(a *[2]valve, b *[3]valve, c *[4]valve) {
		//omp:target map(tofrom: a, b, c)
		for i := range a {
			a[i].pass()
			c[i].pass()
		}
	})

	inBox := func(v *boxed) *valve { return &v.valve }
	checkValves(t, "boxed sections", 6, inBox, func(a *[2]boxed, b *[3]boxed, c *[4]boxed) {
		//omp:target map(tofrom: a[:2], b[:3], c[:4])
		for i := range 2 {
			a[i].valve.pass()
			c[i].valve.pass()
		}
	})
	checkValves(t, "boxed arrays", 6, inBox, func(a *[2]boxed, b *[3]boxed, c *[4]boxed) {
		//omp:target map(tofrom: a, b, c)
		for i := range a {
			a[i].valve.pass()
			c[i].valve.pass()
		}
	})

	between := func(v *flanked) *valve { return &v.valve }
	checkValves(t, "flanked sections", 6, between, func(a *[2]flanked, b *[3]flanked, c *[4]flanked) {
		//omp:target map(tofrom: a[:2], b[:3], c[:4])
		for i := range 2 {
			a[i].valve.pass()
			c[i].valve.pass()
		}
	})
	checkValves(t, "flanked arrays", 6, between, func(a *[2]flanked, b *[3]flanked, c *[4]flanked) {
		//omp:target map(tofrom: a, b, c)
		for i := range a {
			a[i].valve.pass()
			c[i].valve.pass()
		}
	})
}
