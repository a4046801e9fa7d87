//go:build !linux

package amdgpu

import "errors"

// The plugin has no devices here, so these are never called.

func mapAligned(_, _ uintptr) (uintptr, error) { return 0, errors.ErrUnsupported }
func isReadOnly(uintptr) bool                  { return false }
func unmap(_, _ uintptr) error                 { return errors.ErrUnsupported }
