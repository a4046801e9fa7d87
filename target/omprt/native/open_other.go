//go:build !linux

package native

import (
	"errors"

	"github.com/omptarget-go/omptarget/internal/base/dynlib"
)

func open([]byte) (*dynlib.Library, error) { return nil, errors.ErrUnsupported }
