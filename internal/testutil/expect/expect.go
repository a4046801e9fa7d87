// Package expect has the small checks that the tests of copies between host and device share.
package expect

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"testing"
)

// NoError ends the test if err is not nil.
func NoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// ErrorIs fails the test unless got wraps want, or both are nil.
func ErrorIs(t testing.TB, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("got error %v, want %v", got, want)
	}
}

// Bytes fails the test unless got equals want, and shows the first bytes that differ.
func Bytes(t testing.TB, got, want []byte) {
	t.Helper()
	if bytes.Equal(got, want) {
		return
	}
	i := 0
	for i < min(len(got), len(want)) && got[i] == want[i] {
		i++
	}
	t.Errorf("from byte %d: got %.8x, want %.8x", i, got[i:], want[i:])
}

// Noise returns n bytes of test data that depend only on the seed, and differ for each seed.
func Noise(seed byte, n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(b) // It never fails.
	return b
}
