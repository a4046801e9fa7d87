package ownmain

// Stale has a forgotten update.
func Stale() (sum int) {
	x := []int{1, 2}
	//omp:target data map(to: x)
	{
		x[0] = 5
		//omp:target map(from: sum)
		sum = x[0]
	}
	return sum
}
