//go:build !amd64

package padded

const padding = 0

func Twice(n int) int { return 2 * n }
