// This program's kernels ask the host to print, to collect garbage and to exit.
package main

import (
	"math"
	"os"
	"runtime"
)

type celsius float32

func show[T any](x T) { println(x) }

func main() {
	word, x := "100% wörd", []int8{-3}
	//omp:target
	{
		println(word, x[0], uint8(x[0]), uint64(x[0]), uintptr(7), x[0] < 0, 'a', 1<<40)
		print(celsius(0.1), 1e21, math.Inf(int(x[0])), math.NaN(), complex64(1i), complex(0.1, -2), "\n")
		println((*int)(nil), []int(nil), error(nil), (func())(nil))
		println()
		show(word[3:])
		runtime.GC()
		runtime.KeepAlive(x)
	}
	//omp:target teams distribute parallel for
	for range 500 {
		println("lines", "of", "threads", "stay", "whole")
	}
	//omp:target
	if x[0] < 0 {
		os.Exit(-int(x[0]))
	}
}
