// Package deep does what no kernel can, two calls down.
package deep

func Outer(n int) int { return inner(n) + 1 }

func inner(n int) int {
	counts := map[int]int{}
	counts[n]++
	return len(counts)
}
