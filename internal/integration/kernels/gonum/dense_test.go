package gonum

import (
	"errors"
	"fmt"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/omptarget-go/omptarget/target"
)

func counting(rows, columns int) *mat.Dense {
	m := mat.NewDense(rows, columns, nil)
	m.Apply(func(i, j int, _ float64) float64 { return float64(3*i - j) }, m)
	return m
}

func TestProductByAtAndSet(t *testing.T) {
	a, b, c := counting(13, 7), counting(9, 40).Slice(1, 8, 2, 39).(*mat.Dense), mat.NewDense(13, 37, nil)
	//omp:target teams distribute parallel for collapse(2)
	for i := range 13 {
		for j := range 37 {
			_, inner := a.Dims()
			sum := 0.0
			for k := range inner {
				sum += a.At(i, k) * b.At(k, j)
			}
			c.Set(i, j, sum)
		}
	}
	var want mat.Dense
	want.Mul(a, b)
	if !mat.Equal(c, &want) {
		t.Errorf("got\n%v\nwant\n%v", mat.Formatted(c), mat.Formatted(&want))
	}
}

func trace(m mat.Matrix, n int) (sum float64) {
	for i := range n {
		sum += m.At(i, i)
	}
	return sum
}

func TestAtThroughTheInterfaceAndItsPanic(t *testing.T) {
	a := counting(5, 6)
	launch := func(n int) (sum float64) {
		//omp:target map(from: sum) map(to: a)
		sum = trace(a, n)
		return sum
	}
	if got := launch(5); got != 20 {
		t.Errorf("the trace is %v, want 20", got)
	}
	defer func() {
		err, _ := recover().(error)
		p, ok := errors.AsType[*target.PanicError](err)
		if !ok || fmt.Sprint(p.Value) != mat.ErrRowAccess.Error() {
			t.Errorf("got the panic %v, want %v", err, mat.ErrRowAccess)
		}
	}()
	launch(6)
}
