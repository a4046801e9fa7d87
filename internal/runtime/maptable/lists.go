package maptable

import "slices"

// isOversized reports whether a list has a large capacity, of which its last use needed little.
// Only such a list is dropped. Other large lists are reused, because a large construct is often
// repeated, and allocating its lists again costs more than filling them.
func isOversized[T any](s []T) bool { return cap(s) > 1<<14 && len(s) < cap(s)/4 }

// withRoom returns s with room for n more elements. It at least doubles the capacity, where
// append's smaller steps would copy a list of millions five times over.
func withRoom[T any](s []T, n int) []T {
	if n > cap(s)-len(s) {
		return slices.Grow(s, max(n, len(s)))
	}
	return s
}

// cleared returns s with no elements, and with no pointers left behind in it.
func cleared[T any](s []T) []T {
	if isOversized(s) {
		return nil
	}
	clear(s)
	return s[:0]
}
