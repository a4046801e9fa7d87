package subset

import (
	"flag"
	"math"
	"math/rand/v2"
	"testing"
)

var samples = flag.Int("samples", 2000, "how many arguments each function of package math gets")

var functions = [...]string{
	"Acos", "Acosh", "Asin", "Asinh", "Atan", "Atan2", "Atanh", "Cbrt", "Cos", "Cosh", "Dim", "Erf",
	"Erfc", "Erfinv", "Exp", "Exp2", "Expm1", "Frexp", "Gamma", "Hypot", "J0", "J1", "Jn", "Lgamma",
	"Log", "Log10", "Log1p", "Log2", "Logb", "Mod", "Modf", "Pow", "Remainder", "Round", "Sin", "Sincos",
	"Sinh", "Tan", "Tanh", "Y0", "Y1",
}

func product(x float64, n int) float64 { return x * float64(n) }
func difference(x, y float64) float64  { return x - y }

func evaluate(x, y float64) [len(functions)]float64 {
	return [...]float64{
		math.Acos(x), math.Acosh(x), math.Asin(x), math.Asinh(x), math.Atan(x), math.Atan2(x, y),
		math.Atanh(x), math.Cbrt(x), math.Cos(x), math.Cosh(x), math.Dim(x, y), math.Erf(x),
		math.Erfc(x), math.Erfinv(x), math.Exp(x), math.Exp2(x), math.Expm1(x), product(math.Frexp(x)),
		math.Gamma(x), math.Hypot(x, y), math.J0(x), math.J1(x), math.Jn(3, x), product(math.Lgamma(x)),
		math.Log(x), math.Log10(x), math.Log1p(x), math.Log2(x), math.Logb(x), math.Mod(x, y),
		difference(math.Modf(x)), math.Pow(x, y), math.Remainder(x, y), math.Round(x), math.Sin(x), difference(math.Sincos(x)),
		math.Sinh(x), math.Tan(x), math.Tanh(x), math.Y0(x), math.Y1(x),
	}
}

// Kernels run the Go source of package math, and so get gc's bits. On amd64 gc has assembly for
// Exp. These are the units in the last place by which that and its callers differ.
var allowed = map[string]uint64{"Cosh": 2, "Erf": 1, "Erfc": 3, "Exp": 2, "Gamma": 10, "Pow": 4, "Sinh": 3, "Tanh": 2}

// distance counts the floats from a to b.
func distance(a, b float64) uint64 {
	if a != a && b != b {
		return 0
	}
	return max(math.Float64bits(a), math.Float64bits(b)) - min(math.Float64bits(a), math.Float64bits(b))
}

func TestMathAgreesWithGo(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	special := []float64{0, math.Copysign(0, -1), 1, -1, 0.5, 3, math.Inf(1), math.Inf(-1), math.NaN(), 3e-308, math.MaxFloat64}
	var x, y []float64
	for _, a := range special {
		for _, b := range special {
			x, y = append(x, a), append(y, b)
		}
	}
	for i := range *samples {
		scale := []float64{1, 10, 200, math.Ldexp(1, r.IntN(200)-100)}[i%4]
		if a := scale * r.NormFloat64(); math.Abs(math.Abs(a)-710) > 1 {
			x, y = append(x, a), append(y, 5*r.NormFloat64())
		}
	}
	got := make([][len(functions)]float64, len(x))
	// The number of teams keeps this out of lanes, for which it takes long to compile.
	//omp:target teams distribute parallel for num_teams(8)
	for i := range got {
		got[i] = evaluate(x[i], y[i])
	}
	var worst [len(functions)]struct {
		units uint64
		x, y  float64
	}
	for i := range got {
		for f, want := range evaluate(x[i], y[i]) {
			if units := distance(got[i][f], want); units > worst[f].units {
				worst[f].units, worst[f].x, worst[f].y = units, x[i], y[i]
			}
		}
	}
	for f, name := range functions {
		if w := worst[f]; w.units > allowed[name] {
			t.Errorf("%s is off by %d units in the last place at %v, %v; want at most %d", name, w.units, w.x, w.y, allowed[name])
		} else if w.units > 0 {
			t.Logf("%s is off by up to %d units in the last place", name, w.units)
		}
	}
}

// Here gc's assembly is wrong, with -709.09 and +Inf, so the test above stays away.
func TestMathAtTheEndsOfTheRange(t *testing.T) {
	x := []float64{5e-324, 709.5}
	//omp:target
	x[0], x[1] = math.Log(x[0]), math.Exp(x[1])
	if distance(x[0], -1074*math.Ln2) > 1 || math.Abs(x[1]/math.Exp(708.5)-math.E) > 1e-14 {
		t.Errorf("the logarithm of the least float is %v, and e to the 709.5 is %v", x[0], x[1])
	}
}
