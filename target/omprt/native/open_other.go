//go:build !linux

package native

import (
	"errors"

	"github.com/omptarget-go/omptarget/internal/base/dynlib"
)

// open always fails, because native kernels are loaded only on Linux.
func open([]byte) (*dynlib.Library, error) { return nil, errors.ErrUnsupported }
