// Package programs has kernels that use nothing but a *Data named d. The go command ignores their directives, so a
// call from the test gives the result that a kernel must have.
package programs

import (
	"math"
	"math/bits"
	"sync/atomic"
	"unicode/utf8"
)

// Data has no pointers, so the test can copy and compare its bytes.
type Data struct {
	N, Shift, Divisor int
	In, Out           [24]int64
	X, Y              [24]float64
	Narrow            [24]float32
	Sum               int64
}

// Kernels has each function that starts with a directive, by name.
var Kernels = map[string]func(*Data){
	"Arithmetic": Arithmetic, "Conversions": Conversions, "Floats": Floats, "Window": Window, "Matrix": Matrix,
	"Unrolled": Unrolled, "Conditions": Conditions, "Closures": Closures, "Interfaces": Interfaces, "Recursion": Recursion,
	"Aggregates": Aggregates, "Strings": Strings, "Tables": Tables, "Deferred": Deferred, "Unwinding": Unwinding, "Lanes": Lanes,
	"Scale": Scale, "Reduction": Reduction, "Regions": Regions, "Panics": Panics, "Long": Long, "Scratch": Scratch,
}

func mix[T int8 | uint8 | int16 | uint32 | int64 | uint64](x, y T, shift, divisor int) int64 {
	return int64(x*y+x>>shift-y<<shift) ^ int64(x/T(divisor)) ^ int64(y%T(divisor))<<8 ^ int64(max(x, y)&^min(x, y)|^x)
}

func Arithmetic(d *Data) {
	//omp:target
	for i := range 4 {
		x, y, out := d.In[i], d.In[i+4], d.Out[6*i:]
		out[0] = mix(int8(x), int8(y), d.Shift, d.Divisor) + mix(uint8(x), uint8(y), d.Shift, d.Divisor)
		out[1] = mix(int16(x), int16(y), d.Shift, d.Divisor) + mix(uint32(x), uint32(y), d.Shift, d.Divisor)
		out[2] = mix(x, y, d.Shift, d.Divisor) + mix(uint64(x), uint64(y), d.Shift, d.Divisor)
		high, low := bits.Mul64(uint64(x), uint64(y))
		out[3] = int64(high ^ low)
		out[4] = int64(bits.Len32(uint32(x)) + 100*bits.TrailingZeros64(uint64(y)) + 10000*bits.OnesCount64(uint64(x)))
		out[5] = (x + 3 - 1) * 2 * 5
	}
}

func Conversions(d *Data) {
	//omp:target
	for i, x := range d.X {
		d.Out[i] = int64(x) + int64(int32(float32(x))) + int64(uint16(math.Abs(x))) + int64(int8(d.In[i]))
		d.Y[i] = float64(d.In[i]) + float64(uint64(d.In[i]))
		d.Narrow[i] = float32(d.In[i]) - float32(uint64(d.In[i]))
	}
}

func Floats(d *Data) {
	//omp:target
	for i, x := range d.X {
		z := complex(x, 2) / complex(3, x)
		d.Y[i] = math.FMA(math.Floor(x), math.Ceil(x), math.Sqrt(math.Abs(x))) - math.RoundToEven(x) + min(math.Trunc(x), -x)
		d.Narrow[i] = float32(float32(x)*1.1) / float32(1+i)
		d.X[i] = imag(z)
	}
}

func Window(d *Data) {
	//omp:target
	{
		in, out := d.In[:d.N], d.Out[:d.N]
		for i := 0; i < d.N-3; i++ {
			out[i] = in[i] - in[i+d.Shift]
		}
	}
}

func Matrix(d *Data) {
	//omp:target
	{
		in, columns := d.In[:d.N], d.Shift
		for i := range d.N / 5 {
			for j := range columns {
				d.Out[i] += in[i*columns+j]
			}
		}
	}
}

func Unrolled(d *Data) {
	//omp:target
	{
		var local [4]int64
		for i := range local {
			local[i] = d.In[i] - int64(i)
		}
		for i := range 3 {
			local[i], local[i+1] = local[i+1], local[i]
		}
		d.Sum = local[0] - 2*local[1] + 3*local[2] - 4*local[3]
	}
}

func Conditions(d *Data) {
	//omp:target
	for i, x := range d.In {
		chosen := x > 0 && x&1 == 0 || i < d.Shift
		if chosen {
			d.Out[i] = x - d.Sum
		} else if x > 0 {
			d.Sum = d.Out[i] + 1
		}
	}
}

func double(x int64) int64 { return 2 * x }

func Closures(d *Data) {
	//omp:target
	{
		total, offset := int64(0), d.In[0]
		steps := [...]func(int64) int64{double, func(x int64) int64 { total += x; return total - offset }}
		for i, x := range d.In {
			d.Out[i] = steps[x&1](x)
		}
	}
}

type shape interface{ area() int64 }
type square int64
type rectangle struct{ width, height int64 }

func (s square) area() int64     { return int64(s * s) }
func (r *rectangle) area() int64 { return r.width * r.height }

func Interfaces(d *Data) {
	//omp:target
	for i, x := range d.In {
		var s shape = square(x)
		if x > 0 {
			s = &rectangle{x, int64(i)}
		}
		_, isSquare := s.(square)
		d.Out[i] = s.area()
		if isSquare {
			d.Sum++
		}
	}
}

func fibonacci(n int) (a, b int64) {
	if n <= 0 {
		return 0, 1
	}
	a, b = fibonacci(n - 1)
	return b, a + b
}

func Recursion(d *Data) {
	//omp:target
	{
		d.Out[0], d.Out[1] = fibonacci(d.N)
	}
}

type large struct {
	words [40]int32
	flag  bool
}

func changed(l large, i int) large {
	l.words[i]++
	return l
}

func Aggregates(d *Data) {
	//omp:target
	{
		var a large
		a.words[d.N] = int32(d.In[0])
		b := changed(a, d.Shift)
		if a != b {
			d.Sum = int64(b.words[d.N] + b.words[d.Shift])
		}
		copy(d.In[1:], d.In[:d.N])
		clear(d.X[d.N/2 : d.N])
	}
}

func Strings(d *Data) {
	//omp:target
	{
		text := "naïve 世界, twice over: 世界"[d.N:]
		for i, r := range text {
			d.Out[i%24] += int64(r) + int64(utf8.RuneLen(r))
		}
		if text < "v" && text != "" {
			d.Sum++
		}
	}
}

var primes = [...]int64{2, 3, 5, 7, 11, 13, 17, 19}

func Tables(d *Data) {
	//omp:target
	for i, x := range d.In {
		digits := [64]uint8{3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3, 2, 3, 8, 4, 6, 2, 6, 4, 3, 3, 8, 3, 2, 7, 9, 5,
			1, 2, 8, 8, 4, 1, 9, 7, 1, 6, 9, 3, 9, 9, 3, 7, 5, 1, 1, 5, 8, 2, 1, 9, 7, 4, 9, 4, 4, 5, 9, 2}
		d.Out[i] = primes[x&7] * int64(digits[x&63]+bits.Reverse8(uint8(x)))
	}
}

func guarded(d *Data, x int64) (result int64) {
	defer func() { result *= 3 }()
	if x > 0 {
		defer func(old int64) { d.Sum += old }(x)
	}
	return x + 1
}

func Deferred(d *Data) {
	//omp:target
	for i, x := range d.In {
		d.Out[i] = guarded(d, x)
	}
}

func recovering(d *Data, i int) (result int64) {
	defer func() {
		if i%2 == 0 && recover() != nil {
			result = -result
		}
	}()
	defer func() { d.Sum += result }()
	result = int64(i)
	return d.In[i] << d.Shift / int64(d.Divisor)
}

func Unwinding(d *Data) {
	//omp:target
	for i := range d.N {
		d.Out[i] = recovering(d, i)
	}
}

func Lanes(d *Data) {
	//omp:target teams distribute parallel for
	for i := range d.N {
		steps := int64(0)
		for x := d.In[i] & 0xff; x > 1; x /= 3 {
			steps++
		}
		d.Out[i] = steps
	}
}

func Scale(d *Data) {
	//omp:target teams distribute parallel for
	for i := range d.N {
		x := d.X[i]
		d.Y[i] = float64(float64(x*x)-3) * x / (float64(x*0.5) + 2)
	}
}

func Reduction(d *Data) {
	//omp:target
	{
		sum := d.Sum
		//omp:parallel for reduction(+: sum)
		for i := range d.N {
			sum += d.In[i]
		}
		d.Sum = sum
	}
}

func Regions(d *Data) {
	//omp:target teams distribute parallel for
	for i := range d.N {
		atomic.AddInt64(&d.Sum, d.In[i])
		atomic.CompareAndSwapInt64(&d.Out[1], 0, 7)
		atomic.OrInt64(&d.Out[2], 1<<i)
		//omp:critical
		{
			d.Out[0] ^= d.In[i]
		}
	}
}

func Panics(d *Data) {
	//omp:target
	{
		var p *int64
		if d.Divisor != 0 {
			p = &d.Sum
		}
		if *p = 1; d.Divisor < 0 {
			panic("a negative divisor")
		}
		d.Out[0] = int64(len(d.In[d.Shift:d.N]))
	}
}

// Long has so many loops, once its calls are inlined, that the compiler splits it.
func Long(d *Data) {
	//omp:target
	{
		x, n := d.In[0], d.N%3
		d.Out[0] = stir16(stir16(x, n), n)
		d.Out[d.Shift] = stir16(stir16(d.Out[0], n), n) + x
	}
}

func stir16(x int64, n int) int64 { return stir4(stir4(stir4(stir4(x, n), n), n), n) }
func stir4(x int64, n int) int64  { return stir(stir(stir(stir(x, n), n), n), n) }

func stir(x int64, n int) int64 {
	for range n {
		x ^= x * 5
	}
	return x
}

// Scratch has memory that an iteration releases, that the next one gets, and that a recursion returns.
func Scratch(d *Data) {
	//omp:target
	{
		var kept []int64
		text := ""
		for i := range d.N % 5 {
			row := make([]int64, i+d.Shift%3+1)
			row[0] += d.In[i]
			kept = append(kept, row...)
			text += string(rune('a' + i))
			d.Out[i] = kept[0] + countdown(i)[0] + int64(text[0])
		}
	}
}

func countdown(n int) []int64 {
	if n == 0 {
		return []int64{7}
	}
	return append(countdown(n-1), int64(n))
}
