// Package beyond has the cases that stand for no upstream test: reviews, defects of LLVM 22, and faults that users have met.
package beyond
