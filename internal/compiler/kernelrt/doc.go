// Package kernelrt is the kernel runtime: the code that every compiled kernel carries with it, for
// loops, parallel regions, reductions, atomics and private memory.
//
// The kernel compiler reads this package as source, and inlines it into each kernel. The go command
// compiles it too, but nothing here may be called on the host. Package abi has the memory that it
// shares with the host.
//
// A kernel has two compiled forms. On a GPU every thread of the launch is a hardware thread. Native code runs
// one thread at a time, and calls the host for whatever involves other threads.
//
// Read thread.go first: it has the entry points, parallel regions, barriers and critical sections. loop.go
// divides loops among threads, and memory.go manages scratch memory. reduce.go combines reductions, which
// native code does through the log in log.go. scan.go runs scans, and cancel.go ends loops early.
// atomic.go has the atomics, and language.go and slice.go the operations of Go that need a function.
// intrinsic.go declares the functions that the compiler itself implements.
//
// Each thread has an arena: memory for what it allocates, and on a GPU for whatever
// other threads must reach. A kernel "forks" if one thread of each team runs its body and starts parallel
// regions.
package kernelrt
