//go:build !salted

package mix

func Salt() uint64 { return 0 }
