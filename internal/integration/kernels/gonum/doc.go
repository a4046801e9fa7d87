// Package gonum tests that kernels can call gonum's matrices as they stand. The tests of the
// directory above build it with ompgo.
//
// It has only tests. It is a module of its own so that users never download gonum.
package gonum
