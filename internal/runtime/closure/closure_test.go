package closure

import (
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unsafe"
)

const pkg = "github.com/omptarget-go/omptarget/internal/runtime/closure"

func pointerOf[F any](f F) unsafe.Pointer { return *(*unsafe.Pointer)(unsafe.Pointer(&f)) }

func lookUp[F any](f F) *Func { return Of(*(*uintptr)(pointerOf(f)), reflect.TypeFor[F]()) }

func described[F any](name string, typeArgs reflect.Type, f F, variables ...any) F {
	DescribeLiteral(name, pointerOf(f), typeArgs, variables)
	return f
}

// captured returns the capture i of f, read as its description says.
func captured[F any](f F, i int) any {
	return reflect.NewAt(lookUp(f).Type, pointerOf(f)).Elem().Field(1 + i).Interface()
}

func affine(a float64, b []float64) func(float64) float64 {
	return described("affine", nil, func(x float64) float64 { _, _ = &a, &b; return b[0] + a*x }, &a, &b)
}

func scale[T ~int8 | ~int16](k T) func(T) T {
	return described("scale", reflect.TypeFor[func(T)](), func(x T) T { _ = &k; return k * x }, &k)
}

func identity[T any](x T) T { return x }

type line struct{ a, b float64 }

func (l line) At(x float64) float64 { return l.a*x + l.b }
func (l *line) Move(x float64)      { l.b += x }

type curve interface{ At(float64) float64 }

func TestDeclaredFunctionsAreKnownByName(t *testing.T) {
	type step func(int) int
	for want, f := range map[string]*Func{
		"math.Sqrt":                        lookUp(math.Sqrt),
		pkg + ".line.At":                   lookUp(line.At),
		pkg + ".(*line).Move":              lookUp((*line).Move),
		pkg + ".identity[...]func(int)int": lookUp(step(identity[int])),
	} {
		if f.Name != want || f.Type.NumField() != 1 {
			t.Errorf("%v has the name %q and the type %v, want %q and no captures", f, f.Name, f.Type, want)
		}
	}
}

func TestEveryInlinedCopyOfALiteralIsKnown(t *testing.T) {
	for i, f := range []func(float64) float64{affine(0, []float64{5}), affine(1, []float64{5})} {
		if lookUp(f).Name != "affine" || *captured(f, 0).(*float64) != float64(i) || !slices.Equal(*captured(f, 1).(*[]float64), []float64{5}) {
			t.Errorf("closure %d is described as %+v", i, *lookUp(f))
		}
	}
}

func TestAWrongDescriptionIsNotBelieved(t *testing.T) {
	a, b := 1, 2
	f := described("swapped", nil, func() int { _, _ = &a, &b; return a - b }, &b, &a)
	if got := lookUp(f); got.Name != "" || got.Type.NumField() != 1 {
		t.Errorf("the closure is described as %+v", *got)
	}
}

func TestInstantiationsThatShareCodeAreNotKnown(t *testing.T) {
	type other int16
	// These calls are not inlined, which would give each its own code.
	makers := struct {
		int8  func(int8) func(int8) int8
		int16 func(int16) func(int16) int16
		other func(other) func(other) other
	}{scale[int8], scale[int16], scale[other]}
	if f := identity(&makers).int8(3); lookUp(f).Name != "scalefunc(int8)" || *captured(f, 0).(*int8) != 3 {
		t.Errorf("the closure is described as %+v", *lookUp(f))
	}
	f, g := makers.int16(2), makers.other(2)
	if isShared := *(*uintptr)(pointerOf(f)) == *(*uintptr)(pointerOf(g)); isShared {
		if got := lookUp(f); got.Name != "" || !strings.Contains(got.String(), "several type arguments") {
			t.Errorf("shared code is described as %+v", *got)
		}
	} else if lookUp(f).Name != "scalefunc(int16)" || lookUp(g).Name != "scalefunc("+pkg+".other)" {
		t.Errorf("the names are %q and %q", lookUp(f).Name, lookUp(g).Name)
	}
}

func TestMethodValuesHoldTheirReceivers(t *testing.T) {
	DescribeMethod("At", func(r line) any { return r.At })
	DescribeMethod("Move", func(r *line) any { return r.Move })
	DescribeMethod("curve", func(r curve) any { return r.At })
	l := line{2, 3}
	c := identity[curve](l)
	if lookUp(l.At).Name != "At"+pkg+".line" || captured(l.At, 0) != l || captured(l.Move, 0) != &l || captured(c.At, 0) != c {
		t.Errorf("the receivers are %v, %v and %v", captured(l.At, 0), captured(l.Move, 0), captured(c.At, 0))
	}
}

func TestDescribingKeepsAClosureOnTheStack(t *testing.T) {
	sum := 0
	if n := testing.AllocsPerRun(10, func() {
		k := sum + 1
		sum += described("stack", nil, func() int { _ = &k; return k }, &k)()
	}); n != 0 {
		t.Errorf("making a closure allocates %v times", n)
	}
}
