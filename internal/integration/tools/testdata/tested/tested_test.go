package tested

import "testing"

func TestPassesByLuck(t *testing.T) {
	x, sum := []int{1, 2}, 0
	//omp:target data map(to: x)
	{
		x[0] = 5
		//omp:target map(from: sum)
		sum = x[0]
	}
	if sum == 0 || (&series{x}).sum() != 7 {
		t.Error("the kernel has not run")
	}
}
