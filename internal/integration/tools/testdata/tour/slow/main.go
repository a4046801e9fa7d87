package main

import "fmt"

func main() {
	x, y := make([]float64, 1<<18), make([]float64, 1<<18)
	//omp:target data map(to: x)
	for step := range 100 {
		x[step] = 1
		//omp:target update to(x)
		//omp:target teams distribute parallel for
		for i := range y {
			y[i] += x[i]
		}
	}
	fmt.Println(y[0])
}
