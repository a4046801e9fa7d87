package rtl

import (
	"errors"
)

// The causes that callers can tell apart with [errors.Is].
var (
	ErrOutOfMemory   = errors.New("out of memory")
	ErrNotAllocated  = errors.New("not allocated memory of this device")
	ErrNotHostMemory = errors.New("is device memory, where host memory is needed")
	ErrInUse         = errors.New("still in use")
	ErrLockOverlap   = errors.New("partial overlapping not allowed in locked buffers")
	ErrNotLocked     = errors.New("cannot find locked buffer")
	ErrLockFailed    = errors.New("cannot lock host memory")
	ErrWrongImage    = errors.New("no code for this device")
	ErrNoSymbol      = errors.New("no such symbol in the image")
)
