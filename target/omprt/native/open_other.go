//go:build !linux

package native

import (
	"errors"

	"github.com/omptarget-go/omptarget/internal/dynlib"
)

func open([]byte) (*dynlib.Library, error) { return nil, errors.ErrUnsupported }
