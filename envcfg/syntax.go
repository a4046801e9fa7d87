package envcfg

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/exp/constraints"
)

// Words that stand for special values.
const (
	auto      = "auto"
	unlimited = "unlimited"
)

const decimalDigits = "0123456789"

// normalize removes the blanks and the pair of quotes that an env file may
// leave around a value, and lowers its case. Every parser in this package
// expects its input in this form.
func normalize(raw string) string { return strings.ToLower(unwrap(raw)) }

// unwrap is normalize for a value whose case matters.
func unwrap(raw string) string {
	s := strings.TrimSpace(raw)
	if n := len(s); n >= 2 && s[0] == s[n-1] && (s[0] == '"' || s[0] == '\'') {
		s = strings.TrimSpace(s[1 : n-1])
	}
	return s
}

// parseInteger reads a decimal or hexadecimal number from lo to hi, neither of
// which may be negative. It picks the base itself because strconv would read
// "010" as octal.
func parseInteger[T constraints.Integer](s string, lo, hi T) (T, bool) {
	s, base := strings.TrimPrefix(s, "+"), 10
	if hex, ok := strings.CutPrefix(s, "0x"); ok {
		s, base = hex, 16
	}
	n, err := strconv.ParseUint(s, base, 64)
	if err != nil || n < uint64(lo) || n > uint64(hi) {
		return 0, false
	}
	return T(n), true
}

func parseBool(s string) (value, ok bool) {
	switch s {
	case "1", "on", "true", "yes":
		return true, true
	case "0", "off", "false", "no":
		return false, true
	}
	return false, false
}

// maxCInt bounds the numbers that OpenMP's routines return as a C int.
const maxCInt = math.MaxInt32

// parseCount reads a positive number, or "auto" for 0.
func parseCount(s string) (int, bool) {
	if s == auto {
		return 0, true
	}
	return parseInteger(s, 1, maxCInt)
}

func formatCount(n int) string {
	if n == 0 {
		return auto
	}
	return strconv.Itoa(n)
}

// initialDevice is OpenMP's number for the host.
const initialDevice = -1

func parseDevice(s string) (int, bool) {
	if s == "-1" || s == "initial" {
		return initialDevice, true
	}
	return parseInteger(s, 0, maxCInt)
}

func formatDevice(n int) string {
	if n == initialDevice {
		return "initial"
	}
	return strconv.Itoa(n)
}

// parsePlugins reads a comma-separated list. It drops empty items, which a
// script such as LIST="$LIST,cuda" leaves behind, and repeated names.
func parsePlugins(s string) ([]string, bool) {
	var names []string
	for item := range strings.SplitSeq(s, ",") {
		name := strings.TrimSpace(item)
		if strings.Trim(name, "abcdefghijklmnopqrstuvwxyz"+decimalDigits+"._-") != "" {
			return nil, false
		}
		if name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if slices.Contains(names, "all") {
		return nil, len(names) == 1
	}
	return names, len(names) > 0
}

func formatPlugins(names []string) string {
	if names == nil {
		return "all"
	}
	return strings.Join(names, ",")
}

const noFile = "none"

// parseFile reads a file's name, or "none" for the empty name.
func parseFile(s string) (string, bool) {
	if normalize(s) == noFile {
		return "", true
	}
	return s, s == unwrap(s) && !strings.Contains(s, "\x00")
}

func formatFile(name string) string {
	if name == "" {
		return noFile
	}
	return name
}
