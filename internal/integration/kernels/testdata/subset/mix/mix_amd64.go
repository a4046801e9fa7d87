//go:build !purego

package mix

// Mix is in assembly.
func Mix(a, b uint64) uint64

func setSeed()

func init() { setSeed() }
