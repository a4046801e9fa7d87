// Package loop compares a loop with a directive to the same loop split over
// goroutines by hand. It has only benchmarks and tests, and they need ompgo:
//
//	go run ./cmd/ompgo test -bench . ./bench/loop
//
// The two versions take turns within one benchmark, so that both meet the same noise.
// The metric directive/hand is the ratio of their times; below 1 the directive is faster.
package loop
