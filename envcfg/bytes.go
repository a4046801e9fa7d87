package envcfg

import (
	"math"
	"math/bits"
	"strconv"
	"strings"
)

// Bytes is an amount of memory.
type Bytes uint64

// Unlimited is the limit that no size exceeds.
const Unlimited Bytes = math.MaxUint64

const (
	kib Bytes = 1 << (10 * (iota + 1))
	mib
	gib
	tib
)

// unitNames[i] is the name of 1024 to the power i bytes.
var unitNames = [...]string{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"}

// String returns the size for a person to read, rounded to two decimals:
// "64 B", "8 KiB", "1.5 GiB". [Unlimited] is "unlimited".
func (b Bytes) String() string {
	if b == Unlimited {
		return unlimited
	}
	// Stopping short of 1024 keeps 1 MiB less a byte from reading "1024 KiB".
	n, unit := float64(b), 0
	for n >= 1023.995 {
		n /= 1024
		unit++
	}
	return strconv.FormatFloat(math.Round(n*100)/100, 'f', -1, 64) + " " + unitNames[unit]
}

// formatSize writes b so that parseSize returns exactly b.
func formatSize(b Bytes) string {
	if n, ok := parseSize(strings.ToLower(b.String())); ok && n == b {
		return b.String()
	}
	unit := 0
	for b%kib == 0 && unitNames[unit] != "TiB" { // the largest unit that parses
		b /= kib
		unit++
	}
	return strconv.FormatUint(uint64(b), 10) + " " + unitNames[unit]
}

// parseSize reads a number and an optional unit.
func parseSize(s string) (Bytes, bool) {
	s = strings.TrimPrefix(s, "+")
	// The number takes all the digits it can, so "0x1b" is 27 and not 1 B.
	suffix := strings.TrimLeft(s, decimalDigits+".")
	if hex, ok := strings.CutPrefix(s, "0x"); ok {
		suffix = strings.TrimLeft(hex, decimalDigits+"abcdef")
	}
	unit, ok := parseUnit(strings.TrimSpace(suffix))
	if !ok {
		return 0, false
	}

	whole, fraction, hasPoint := strings.Cut(strings.TrimSuffix(s, suffix), ".")
	if whole == "" && hasPoint {
		whole = "0"
	}
	count, ok := parseInteger(whole, 0, Unlimited)
	overflow, size := bits.Mul64(uint64(count), uint64(unit))
	if !ok || overflow != 0 {
		return 0, false
	}
	if !hasPoint {
		return Bytes(size), true
	}
	// The part is less than one unit, so adding it cannot overflow.
	part, ok := parseFraction(fraction, unit)
	return Bytes(size) + part, ok
}

func parseUnit(s string) (Bytes, bool) {
	switch s {
	case "", "b":
		return 1, true
	case "k", "kb", "kib":
		return kib, true
	case "m", "mb", "mib":
		return mib, true
	case "g", "gb", "gib":
		return gib, true
	case "t", "tb", "tib":
		return tib, true
	}
	return 0, false
}

// parseFraction returns the part of unit that the digits after a decimal point
// stand for, rounded down. It refuses a part that is less than a byte but not
// zero: "1.5" has lost its unit, and "0.0001k" must not turn into the special
// value 0.
func parseFraction(digits string, unit Bytes) (Bytes, bool) {
	if digits == "" || strings.Trim(digits, decimalDigits) != "" {
		return 0, false
	}
	// Long multiplication from the last digit is exact for any number of digits.
	var part Bytes
	for i := len(digits) - 1; i >= 0; i-- {
		part = (Bytes(digits[i]-'0')*unit + part) / 10
	}
	return part, part > 0 || strings.Trim(digits, "0") == ""
}

// parseLimit reads a size, or a word for Unlimited.
func parseLimit(s string) (Bytes, bool) {
	if s == "-1" || s == unlimited {
		return Unlimited, true
	}
	return parseSize(s)
}

func formatLimit(b Bytes) string {
	if b == Unlimited {
		return unlimited
	}
	return formatSize(b)
}

// parseCapacity reads a size, or "auto" for 0.
func parseCapacity(s string) (Bytes, bool) {
	if s == auto {
		return 0, true
	}
	return parseSize(s)
}

func formatCapacity(b Bytes) string {
	if b == 0 {
		return auto
	}
	return formatSize(b)
}
