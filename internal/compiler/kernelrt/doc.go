// Package kernelrt is the kernel runtime: the code that every compiled kernel carries with it, for
// loops, parallel regions, reductions, atomics and private memory.
//
// The kernel compiler reads this package as source, and inlines it into each kernel. The go command
// compiles it too, but nothing here may be called on the host. Package abi has the memory that it
// shares with the host.
//
// A kernel has two forms. On a GPU every thread of the launch is a hardware thread. Native
// code runs one thread at a time, and calls the host for whatever involves other threads.
package kernelrt
