package target

import "github.com/omptarget-go/omptarget/internal/runtime/compiled"

// ServeKernels makes r choose its default device as the default runtime does.
func (r *Runtime) ServeKernels(kernels *compiled.Registry) { r.kernels = kernels }
