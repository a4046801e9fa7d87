package main

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"math"
)

// What the grammar's rules call.

type (
	point struct {
		ok    bool
		x     float64
		k     int16
		tag   [3]uint8
		fixed uint8 // No kernel writes it.
		y     float32
	}
	vec [4]float32
	big [40]int32 // too large to be taken apart into values
	box struct {
		p point
		b big
		z complex64
	}
	celsius int16
	circle  struct{ r float64 }
	overlap struct{ a, b shape }
	shape   interface{ area() float64 }
	curve   func(float64) float64
	scaler  interface{ scaled(by float64) float64 }

	pair[A, B any] struct {
		first  A
		second B
	}
	number interface {
		~int8 | ~int16 | ~int32 | ~int64 | ~int | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uint | ~uintptr |
			~float32 | ~float64 | ~complex64 | ~complex128
	}
)

var (
	primes      = [...]int32{2, 3, 5, 7, 11, 13, 17}
	names       = []string{"", "go", "größer", "\xff世界"}
	corners     = [2]point{{x: -1.5, k: 7}, {ok: true, tag: [3]uint8{2: 9}, y: 0.1}}
	errNegative = errors.New("100% negative")
)

func (p point) area() float64   { return p.x * float64(p.k) }
func (c *circle) area() float64 { return 3 * c.r * c.r }
func (c celsius) area() float64 { return float64(c) }
func (o overlap) area() float64 { return o.a.area() - o.b.area()/2 }

func (c *circle) scaled(by float64) float64 { return c.r * by }
func (o overlap) scaled(by float64) float64 { return o.a.area() * by }

func (p point) moved(by float32) point {
	p.y += by
	p.ok = !p.ok
	return p
}

func (p *point) grow(by int16)           { p.k += by; p.tag[1]++ }
func (c celsius) warmer(by int8) celsius { return c + celsius(by) }
func (p pair[A, B]) swapped() pair[B, A] { return pair[B, A]{p.second, p.first} }

func (v vec) dot(w vec) (sum float32) {
	for i, x := range v {
		sum += x * w[i]
	}
	return sum
}

func (v vec) scaled(by float32) vec { return vec{v[0] * by, v[1] * by, v[2] * by, v[3] * by} }

func (b big) rotated(by uint8) (r big) {
	n := copy(r[:], b[by%40:])
	copy(r[n:], b[:])
	return r
}

func pairOf[A, B any](a A, b B) pair[A, B] { return pair[A, B]{a, b} }

func choose[T any](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}

func sum[T number](terms ...T) (total T) {
	for _, x := range terms {
		total += x
	}
	return total
}

// A stack is a generic type whose methods have pointer receivers.
type stack[T any] struct {
	items [4]T
	n     int
}

func (s *stack[T]) push(x T) { s.items[s.n&3] = x; s.n++ }
func (s *stack[T]) pop() T   { s.n--; return s.items[s.n&3] }

// pushAll calls a method through its type parameter.
func pushAll[T any, S interface{ push(T) }](s S, list ...T) {
	for _, x := range list {
		s.push(x)
	}
}

// assignBoth returns y if p and q are the same, and otherwise x.
func assignBoth[T any](p, q *T, x, y T) T {
	*p = x
	*q = y
	return *p
}

func assign[T any](p *T, x T)            { *p = x }
func square[T number](x T) T             { return x * x }
func clamp[T cmp.Ordered](x, lo, hi T) T { return min(max(x, lo), hi) }
func exchange[T any](a, b *T)            { *a, *b = *b, *a }
func split[A, B any](a A, b B) (B, A)    { return b, a }
func at[T any](s []T, i uint) T          { return s[i] }
func both(a, b uint64) uint64            { return 3*a + b }
func bump(h *uint64, by uint8)           { *h += uint64(by) }
func tail(s string, n uint8) string      { return s[min(int(n), len(s)):] }

func depth(n uint8) int {
	if n < 2 {
		return int(n)
	}
	return depth(n/2) + 2*depth(n/3) + 1
}

// tame replaces a NaN, whose bits Go leaves open.
func tame[F float32 | float64](x F) F {
	if x != x {
		return 42
	}
	return x
}

func upTo(n int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := 0; i < n && yield(i); i++ {
		}
	}
}

func values[T any](list ...T) iter.Seq2[int, T] {
	return func(yield func(int, T) bool) {
		for i, v := range list {
			if !yield(i, v) {
				return
			}
		}
	}
}

func digest[T point | vec | big | box | string](v *T) (h uint64) {
	switch v := any(v).(type) {
	case *point:
		return v.digest()
	case *vec:
		for _, x := range v {
			h = h*7 + uint64(math.Float32bits(tame(x)))
		}
	case *big:
		return v.digest()
	case *box:
		return v.p.digest() + v.b.digest() + uint64(math.Float32bits(tame(imag(v.z))))
	case *string:
		for i := range len(*v) {
			h = h*7 + uint64((*v)[i])
		}
	}
	return h
}

func (p *point) digest() uint64 {
	return math.Float64bits(tame(p.x)) + uint64(p.k)<<8 + uint64(p.tag[1]) + choose[uint64](p.ok, 3, 0) + uint64(math.Float32bits(tame(p.y)))<<24
}

func (b *big) digest() (h uint64) {
	for _, x := range b {
		h = h*7 + uint64(x)
	}
	return h
}

// unending is a context that could end, so that a launch watches it, but never does.
var unending, endUnending = context.WithCancel(context.Background())

// repeated returns memory from a call that is not inlined.
func repeated[T any](v T, n uint8) []T {
	if n == 0 {
		return nil
	}
	return append(repeated(v, n-1), v)
}
