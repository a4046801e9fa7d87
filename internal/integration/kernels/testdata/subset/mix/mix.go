//go:build !amd64 || purego

// Package mix has a function both in assembly and in Go.
package mix

func Mix(a, b uint64) uint64 { return (a^b)<<7 | (a^b)>>57 }
