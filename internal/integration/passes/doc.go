// Package passes tests the kernel compiler's whole pipeline without clang. Its tests compile the kernels of
// testdata/programs in their own process, interpret them after every pass, and compare with what gc computes.
package passes
