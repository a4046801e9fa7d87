package clang

import (
	"fmt"

	"github.com/omptarget-go/omptarget/conformance/internal/suite"
)

// Created is the pattern of LIBOMPTARGET_INFO's line for a new entry of size bytes at p.
func Created[E any](p *E, size int) string {
	return fmt.Sprintf("Creating new map entry with ...HstPtrBegin=%s, ...Size=%d,", suite.Hex(p), size)
}

// CopiedIn is Created for a copy to the device.
func CopiedIn[E any](p *E, size int) string {
	return fmt.Sprintf("from host to device, HstPtr=%s, ...Size=%d,", suite.Hex(p), size)
}

// CopiedBack is Created for a copy to the host.
func CopiedBack[E any](p *E, size int) string {
	return fmt.Sprintf("from device to host, ...HstPtr=%s, Size=%d,", suite.Hex(p), size)
}
