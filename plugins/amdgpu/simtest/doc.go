// Package simtest runs gfx942 machine code from clang on MGPUSim's instruction
// emulator, from the packets and kernel arguments that the AMDGPU plugin writes. The code
// is that of C kernels, on MGPUSim as it is, and of Go loops with directives, for which
// an adapter adds and corrects instructions.
//
// It has only tests. It is a module of its own so that the plugin's users never
// download the simulator.
package simtest
