//go:build !((linux || darwin) && (amd64 || arm64))

package dynlib

import (
	"errors"
	"fmt"
	"runtime"
)

func open(string, bool) (uintptr, error) {
	return 0, fmt.Errorf("%w on %s/%s", errors.ErrUnsupported, runtime.GOOS, runtime.GOARCH)
}

func lookup(uintptr, string) uintptr { return 0 }

func CallWith[T any](f Func, _ *T) { call(f, nil) }

func call(Func, []uintptr) uintptr { panic("dynlib: a call without a library") }

// Callback returns 0, as there is no library that could call fn.
func Callback[F any](fn F) uintptr { return 0 }
