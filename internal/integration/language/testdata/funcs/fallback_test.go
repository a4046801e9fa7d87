package funcs

import (
	"flag"
	"fmt"
	"reflect"
	"sync"
	"testing"

	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/check"
	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/funcs/easing"
	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/funcs/slicefn"
	"github.com/omptarget-go/omptarget/target"
)

var copies = flag.Bool("copies", false, "the device never uses the host's memory in place")

// inPlaceOnly runs f, which must fail with the given words unless the device uses the host's memory.
func inPlaceOnly(t *testing.T, f func(), words ...string) {
	t.Helper()
	if *copies {
		check.Fails(t, f, nil, words...)
	} else {
		f()
	}
}

func TestFallbackForFuncsThatNeedTheHost(t *testing.T) {
	inPlaceOnly(t, func() {
		known := map[float64]float64{2: 5}
		agrees(t, "a map", func(x float64) float64 { return known[x] })
	}, "TestFallbackForFuncsThatNeedTheHost.func", "fallback_test.go:", "known, which is a map")
	inPlaceOnly(t, func() {
		var mu sync.Mutex
		var all []int
		slicefn.For(n, func(i int) {
			mu.Lock()
			defer mu.Unlock()
			all = append(all, i)
		})
		check.Same(t, "appended", len(all), n)
	}, "mu, which is a sync.Mutex")
	inPlaceOnly(t, func() {
		xs, rows := ramp(), make([][]float64, n)
		slicefn.For(n, func(i int) { rows[i] = xs[i:] })
		check.Same(t, "the stored slice is the host's", &rows[3][0] == &xs[3], true)
	}, "it stores a slice in rows[i]")
	inPlaceOnly(t, func() {
		known := map[float64]float64{2: 5}
		check.List(t, "in an interface value", atTwo(curveFunc(func(x float64) float64 { return known[x] })), 5)
	}, "known, which is a map")
}

func TestFallbackForWhatATypeParameterHides(t *testing.T) {
	tables := []table{{values: ramp(), names: map[int]string{0: "zero"}}}
	inPlaceOnly(t, func() {
		slicefn.Update(tables, func(t *table) { t.values[0] = float64(len(t.names)) })
		check.Same(t, "the length of a map", tables[0].values[0], 1)
	}, "that is a map")
	inPlaceOnly(t, func() {
		slicefn.Update(tables, func(t *table) { t.values = t.values[1:] })
		check.Same(t, "a stored slice", len(tables[0].values), n-1)
	}, "it may store a reference")
}

func TestFallbackForUnknownFuncs(t *testing.T) {
	inPlaceOnly(t, func() {
		same := func(args []reflect.Value) []reflect.Value { return args }
		agrees(t, "made by reflection", reflect.MakeFunc(reflect.TypeOf(square), same).Interface().(func(float64) float64))
	}, "reflect.makeFuncStub", "cannot recognise it")
	inPlaceOnly(t, func() {
		type metres int
		type feet int
		makers := []any{easing.Scale[metres], easing.Scale[feet]}
		f, g := makers[0].(func(metres) func(metres) metres)(2), makers[1].(func(feet) func(feet) feet)(3)
		mapAgrees(t, "one instance", []metres{1, 2}, f)
		mapAgrees(t, "another with its code", []feet{1, 2}, g)
	}, "the same for several type arguments")
}

func TestFallbackForFuncsThatDoNotCompile(t *testing.T) {
	run := func() { agrees(t, "digits", func(x float64) float64 { return float64(len(fmt.Sprint(x))) }) }
	if check.Device(0).Info().RunsGo {
		run()
	} else {
		check.Fails(t, run, target.ErrWrongImage, "TestFallbackForFuncsThatDoNotCompile.func", "fmt.Sprint")
	}
}

func TestFallbackBesideAClause(t *testing.T) {
	xs, offsets := ramp(), map[int]float64{1: 5}
	run := func(f func(int) float64) {
		//omp:target teams distribute parallel for map(tofrom: xs)
		for i := range xs {
			xs[i] = 1
			xs[i] += f(i)
		}
	}
	inPlaceOnly(t, func() {
		run(func(i int) float64 { return offsets[i] })
		check.List(t, "a closure over other data", xs[:3], 1, 6, 1)
		check.Fails(t, func() { run(func(i int) float64 { return offsets[i] + xs[i] }) }, target.ErrInvalid, "xs", "may use the host's")
	}, "offsets, which is a map")
}
