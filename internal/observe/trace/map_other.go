//go:build !unix

package trace

import "os"

func remap([]byte, *os.File, int64, int) []byte { return nil }
