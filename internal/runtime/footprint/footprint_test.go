package footprint

import (
	"fmt"
	"math"
	"reflect"
	"sync"
	"testing"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/raw"
)

// Package loopnest tests the evaluation of whole kernels.

type view struct {
	part    []int32
	lo, len int
}

type params struct {
	y    view
	p    *int
	n, m int
}

const clearY = "param 0;load r0;len r1;share int64 < 0 r2 1;within r3 r2;need r4;index r1 r3;write r6;end"

func compile(t *testing.T, description string) *Program {
	t.Helper()
	p, err := Compile(description, reflect.TypeFor[params]())
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func evaluate(t *testing.T, description string, args *params) (f Footprint) {
	t.Helper()
	compile(t, description).Evaluate(unsafe.Pointer(args), Deep, &f)
	return f
}

func TestAViewIsKnownOnlyIfItIsWhole(t *testing.T) {
	y := make([]int32, 10)
	got := evaluate(t, clearY, &params{y: view{y, 0, 10}})
	want := Footprint{CannotPanic: true, KnownReads: 0b1111, KnownWrites: 0b1111,
		Regions: []Region{{Begin: raw.Address(y), RowBytes: 40, Rows: 1, Pitch: 40, Write: true, Exact: true}}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	for _, part := range []view{{y, 0, 11}, {y, 1, 10}} {
		if f := evaluate(t, clearY+";need 1", &params{y: part}); f.KnownWrites.Has(0) || len(f.Regions) > 0 {
			t.Errorf("a part of a slice has the footprint %+v", f)
		}
	}
}

func TestWithoutADescriptionNothingIsKnown(t *testing.T) {
	if f := evaluate(t, "", new(params)); !reflect.DeepEqual(f, Footprint{}) {
		t.Errorf("got %+v", f)
	}
}

func TestBadDescriptionsAreRefused(t *testing.T) {
	for _, description := range []string{
		"jump 3", "param", "param 4", "param -1", "load r0", "load 5", "param 2;field r0 0", "param 2;index r0 0", "param 2;add r0 1",
		"param 2;write r0", "param 0;load r0;write r1", "param 0;load r0;load r1", "any float", "maybe", "end", "store word",
		"maybe;any bool;end;need r1", "for int64 != 0 1 1;end", "any bool;yield r0 1", "need 1;", "param 0;len r0",
	} {
		if _, err := Compile(description, reflect.TypeFor[params]()); err == nil {
			t.Errorf("%q is accepted", description)
		}
	}
}

func TestLoopsThatCannotBeCountedPanic(t *testing.T) {
	for _, c := range []struct {
		loops  string
		panics bool
	}{
		{"share uint8 < 0 250 100;end", true},
		{"for uint8 < 0 250 100;end", false},
		{"share uint8 < 0 150 100;end", false},
		{"share int64 < 0 10 0;end", true},
		{"share int64 < 0 10 -1;end", true},
		{"share int64 < 10 10 -1;end", false},
		{"share int64 > 10 0 1;end", true},
		{"share uint64 < 0 -1 1;end", true},
		{fmt.Sprintf("share int64 < -2 %d 1;end", int64(math.MaxInt64)), true},
		{"share int64 < 0 4294967296 1;share int64 < 0 4294967296 1;end;end", true},
	} {
		if f := evaluate(t, c.loops, new(params)); f.CannotPanic == c.panics {
			t.Errorf("%s: CannotPanic is %v", c.loops, f.CannotPanic)
		}
	}
}

const needP = "param 1;load r0;load r1;need r2"

func TestLoadsAreReported(t *testing.T) {
	if f := evaluate(t, needP, &params{p: new(1)}); !f.CannotPanic || f.Loaded != 0b10 {
		t.Errorf("got %+v", f)
	}
	if f := evaluate(t, needP, new(params)); f.CannotPanic || f.Loaded != 0 {
		t.Errorf("with a nil pointer, got %+v", f)
	}
}

func TestAFaultLeavesNothingKnown(t *testing.T) {
	var torn struct { // It has the layout of params.
		y    view
		p    uintptr
		n, m int
	}
	torn.p = 8192
	f := Footprint{CannotPanic: true}
	compile(t, needP).Evaluate(unsafe.Pointer(&torn), Deep, &f)
	if !reflect.DeepEqual(f, Footprint{}) {
		t.Errorf("got %+v", f)
	}
}

// The race detector fails this test if it sees the loads.
func TestLoadsTolerateAWriter(t *testing.T) {
	args := &params{p: new(1)}
	var group sync.WaitGroup
	group.Go(func() { *args.p = 2 })
	if f := evaluate(t, needP, args); !f.CannotPanic {
		t.Errorf("got %+v", f)
	}
	group.Wait()
}

func TestAnEvaluationDoesNotAllocate(t *testing.T) {
	// A pool drops machines at random under the race detector, so the test keeps its own.
	m := newMachine(compile(t, clearY+";param 1;load r9;load r10;need r11"))
	m.params = unsafe.Pointer(&params{y: view{make([]int32, 10), 0, 10}, p: new(1)})
	var f Footprint
	allocations := testing.AllocsPerRun(10, func() {
		f.Regions, m.complete = f.Regions[:0], false
		m.evaluateGuarded(&f)
	})
	if allocations > 0 || !f.CannotPanic {
		t.Errorf("got %v allocations and %+v", allocations, f)
	}
}

func TestBoundsHoldAllResults(t *testing.T) {
	edges := []int64{math.MinInt64, math.MinInt64 + 1, -1 << 32, -7, -1, 0, 1, 2, 7, 62, 63, 64, 1 << 32, math.MaxInt64 - 1, math.MaxInt64}
	var runs [][]int64
	for i := range edges {
		for j := i; j < len(edges); j++ {
			runs = append(runs, edges[i:j+1])
		}
	}
	for op := opAdd; op <= opMax; op++ {
		in := &instruction{op: op}
		for _, xs := range runs {
			for _, ys := range runs {
				x, y := span{xs[0], xs[len(xs)-1]}, span{ys[0], ys[len(ys)-1]}
				s := bound(in, x, y)
				for _, a := range xs {
					for _, b := range ys {
						if result, ok := fold(in, a, b); ok && !s.holds(span{result, result}) {
							t.Fatalf("operation %d on %v and %v is bounded by %v, but gives %d for %d and %d", op, x, y, s, result, a, b)
						}
					}
				}
			}
		}
	}
}
