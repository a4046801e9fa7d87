// Package beyond has the cases that stand for no upstream test: reviews, defects of LLVM 22,
// faults that users have met, and rules that LLVM's tests leave open.
package beyond
