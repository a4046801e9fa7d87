//go:build salted

package mix

// Salt depends on a tag of the build.
func Salt() uint64 { return 12345 }
