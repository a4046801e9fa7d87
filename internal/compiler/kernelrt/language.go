package kernelrt

import (
	"math"
	"unicode/utf8"

	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
)

// The compiler calls these functions for the operations of Go that take more than a few instructions.

// CompareStrings returns a number with the sign of a - b.
func CompareStrings(a, b string) int {
	role(intrinsic.CompareStrings)
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] {
			return int(a[i]) - int(b[i])
		}
	}
	return len(a) - len(b)
}

// EqualStrings is a == b.
func EqualStrings(a, b string) bool {
	role(intrinsic.EqualStrings)
	return len(a) == len(b) && CompareStrings(a, b) == 0
}

// NextRune is one step of a range loop over s. *next is the offset of the next rune.
func NextRune(s string, next *int) (ok bool, index int, r rune) {
	role(intrinsic.NextRune)
	index = *next
	if index >= len(s) {
		return false, 0, 0
	}
	r, size := utf8.DecodeRuneInString(s[index:])
	*next += size
	return true, index, r
}

// DivideComplex is n / d. It scales by the larger part of d, as Smith's method does, and
// treats infinities and zeros as C99's annex G says.
func DivideComplex(n, d complex128) complex128 {
	role(intrinsic.DivideComplex)
	a, b, c, e := real(n), imag(n), real(d), imag(d)
	var re, im float64
	if math.Abs(c) >= math.Abs(e) {
		ratio := e / c
		scale := c + ratio*e
		re, im = (a+b*ratio)/scale, (b-a*ratio)/scale
	} else {
		ratio := c / e
		scale := e + ratio*c
		re, im = (a*ratio+b)/scale, (b*ratio-a)/scale
	}
	if !math.IsNaN(re) || !math.IsNaN(im) {
		return complex(re, im)
	}
	switch infinity := math.Inf(1); {
	case d == 0 && !(math.IsNaN(a) && math.IsNaN(b)):
		infinity = math.Copysign(infinity, c)
		return complex(infinity*a, infinity*b)
	case isInfinite(n) && isFinite(d):
		return along(direction(n), d, infinity)
	case isInfinite(d) && isFinite(n):
		return along(n, direction(d), 0)
	}
	return complex(re, im)
}

func isInfinite(z complex128) bool { return math.IsInf(real(z), 0) || math.IsInf(imag(z), 0) }
func isFinite(z complex128) bool   { return real(z)-real(z) == 0 && imag(z)-imag(z) == 0 }

// direction replaces each infinite part of z by 1 and any other part by 0, and keeps their signs.
func direction(z complex128) complex128 {
	unit := func(x float64) float64 {
		if math.IsInf(x, 0) {
			return math.Copysign(1, x)
		}
		return math.Copysign(0, x)
	}
	return complex(unit(real(z)), unit(imag(z)))
}

// along returns a number of the given size in the direction of n / d.
func along(n, d complex128, size float64) complex128 {
	return complex(size*(real(n)*real(d)+imag(n)*imag(d)), size*(imag(n)*real(d)-real(n)*imag(d)))
}

// Literal marks the function literal that calls it as one whose closures a kernel may get from the host. variables
// has the names of their free variables in order, with spaces between them.
func Literal(name, variables string) { role(intrinsic.Literal) }
