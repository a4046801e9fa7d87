// Package kernels tests the kernel compiler by running what it makes: as native code, and in
// its GPU form on the stand-ins. It has only tests. Read rig_test.go first, which builds the
// programs in testdata and runs them.
//
// An "arch" is a value of -offload-arch, such as native, x86-64-v3, sm_90 or gfx942. A "refusal" is the
// compiler's reason for not compiling a kernel. Each program runs twice: with the runtime's trace,
// which shows the image that each launch has run, and without it, as tracing switches the fast paths off.
//
// A stand-in runs the C that clang gets for GPUs, built for the host. Such a run proves the indexing,
// barriers, reductions and launches, and that a kernel stays within the GPU's memory. It does not
// prove clang's code for the GPU, or anything about threads that run at the same time.
//
// To try many random kernels, or one of them again:
//
//	go test ./internal/integration/kernels -run Random -timeout 0 -seed 1000 -kernels 5000
//	go test ./internal/integration/kernels -run Random -seed 1234 -kernels 1 -keep /tmp/1234
package kernels
