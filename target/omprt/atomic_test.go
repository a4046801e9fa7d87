package omprt_test

import (
	"math"
	"sync"
	"testing"

	"golang.org/x/exp/constraints"

	"github.com/omptarget-go/omptarget/target/omprt"
)

const workers, turns = 4, 501

// contend has goroutines call step on neighbouring elements, which may share a word.
func contend[T omprt.Scalar](t *testing.T, s []T, step func(*T), serial func(T) T) {
	t.Helper()
	var want T
	for range workers * turns {
		want = serial(want)
	}
	var group sync.WaitGroup
	for range workers {
		group.Go(func() {
			for i := range turns * len(s) {
				step(&s[i%len(s)])
			}
		})
	}
	group.Wait()
	for i, got := range s {
		if got != want {
			t.Errorf("element %d of a %T is %v, want %v", i, s, got, want)
		}
	}
}

func swapAll[T omprt.Scalar](t *testing.T, s []T, next func(T) T) {
	t.Helper()
	contend(t, s, func(p *T) {
		for old := omprt.Load(p); !omprt.Swap(p, old, next(old)); {
			old = omprt.Load(p)
		}
	}, next)
}

func plusOne[T constraints.Integer | constraints.Float | constraints.Complex](v T) T { return v + 1 }

func TestLoadAndSwap(t *testing.T) {
	swapAll(t, make([]bool, 3), func(b bool) bool { return !b })
	swapAll(t, make([]int8, 3), plusOne)
	swapAll(t, make([]uint16, 3), plusOne)
	swapAll(t, make([]float32, 3), plusOne)
	swapAll(t, make([]float64, 3), plusOne)
	swapAll(t, make([]complex128, 3), func(c complex128) complex128 { return c + 1 - 2i })

	// One of these is not aligned to 8 bytes.
	var v struct {
		a [1]complex64
		_ float32
		b [1]complex64
	}
	swapAll(t, v.a[:], plusOne)
	swapAll(t, v.b[:], plusOne)
}

func addAll[T constraints.Integer](t *testing.T, delta T) {
	t.Helper()
	contend(t, make([]T, 3), func(p *T) { omprt.Add(p, delta) }, func(v T) T { return v + delta })
}

func TestAdd(t *testing.T) {
	type named int16
	addAll[uint8](t, 3)
	addAll[named](t, -100)
	addAll[int32](t, -1)
	addAll[uint32](t, math.MaxUint32/3)
	addAll[int64](t, -1<<40)
	addAll[uintptr](t, 5)
}

func swapsBits[T constraints.Float | constraints.Complex](t *testing.T, nan, negativeZero T) {
	t.Helper()
	if v := nan; !omprt.Swap(&v, omprt.Load(&v), 1) || v != 1 {
		t.Errorf("a %T that is NaN cannot be replaced", v)
	}
	if v := negativeZero; omprt.Swap(&v, 0, 1) || v != 0 {
		t.Errorf("a %T that is -0 is taken for 0", v)
	}
}

func TestSwapComparesBits(t *testing.T) {
	nan, zero := math.NaN(), math.Copysign(0, -1)
	swapsBits(t, nan, zero)
	swapsBits(t, float32(nan), float32(zero))
	swapsBits(t, complex(0, nan), complex(0, zero))
}
