package withc

import "testing"

func TestKernelBesideC(t *testing.T) {
	x := []int{seven()}
	//omp:target
	x[0] += three * int(table[x[0]%2])
	if x[0] != 13 {
		t.Errorf("got %d, want 13", x[0])
	}
}
