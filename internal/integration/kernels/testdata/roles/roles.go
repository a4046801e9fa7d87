// Package roles has kernels that use each function of the kernel runtime that the compiler treats specially.
package roles

func Sum(x []float32) (sum float32) {
	//omp:target teams distribute parallel for reduction(+: sum)
	for i := range x {
		sum += x[i] * x[i]
	}
	return sum
}

func Regions(x, scratch []int) {
	//omp:target teams
	{
		//omp:parallel num_threads(8) private(scratch)
		{
			scratch[x[0]] = 1
			//omp:critical
			x[x[1]] += scratch[0]
		}
	}
}

func Operators(a, b string, z []complex128) {
	//omp:target
	for _, r := range a {
		if a < b || a[1:] == b {
			z[0] /= z[r]
		}
	}
}
