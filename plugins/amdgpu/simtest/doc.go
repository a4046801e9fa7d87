// Package simtest runs gfx942 machine code from clang on MGPUSim's instruction
// emulator, from the packets and kernel arguments that the AMDGPU plugin writes.
//
// It has only tests. It is a module of its own so that the plugin's users never
// download the simulator.
package simtest
