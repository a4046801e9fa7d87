// Package flow has control flow in which lanes meet in unusual places. A loop without an
// initial statement follows what is before it with no block in between.
package flow

import (
	"testing"

	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/check"
)

func twoScans(digits []int, at int) int {
	for digits[at] < 7 {
		at++
	}
	for digits[at] >= 3 {
		at++
	}
	return at
}

func scanThenCount(digits []int, at int) int {
	k := 0
	for digits[at] < 7 {
		at++
	}
	for k < 5 {
		at += digits[k]
		k++
	}
	return at
}

func scanEndsARound(digits []int, at int) int {
	sum := 0
	for digits[at] != 9 {
		sum += at
		at++
		for digits[at] < 5 {
			sum += digits[at]
			at++
		}
	}
	return sum
}

func meetsInAnotherRegion(digits []int, at int) int {
	extra := 0
	if digits[0] < 5 {
		if digits[at] > 4 {
			extra = digits[at+1]
		}
	} else if digits[at] > 2 {
		return 7
	}
	return extra + digits[at+2]
}

func all(digits []int, at int) [4]int {
	return [...]int{twoScans(digits, at), scanThenCount(digits, at), scanEndsARound(digits, at), meetsInAnotherRegion(digits, at)}
}

func TestLoopsWithoutAnInitialStatement(t *testing.T) {
	digits, got, want := make([]int, 200), make([][4]int, 101), make([][4]int, 101)
	for i := range digits {
		digits[i] = i * i * 7 % 23 % 10
	}
	copy(digits[150:], []int{9, 0, 9})
	//omp:target teams distribute parallel for
	for i := range got {
		got[i] = all(digits, i)
	}
	for i := range want {
		want[i] = all(digits, i)
	}
	check.Same(t, "the results", got, want)
}
