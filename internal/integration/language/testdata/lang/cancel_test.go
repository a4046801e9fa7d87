package lang

import (
	"math"
	"testing"

	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/check"
	"github.com/omptarget-go/omptarget/target"
)

// endless is the trip count of a loop that only a cancellation or a context can end in a test's time.
const endless = math.MaxInt / 4

// isHit is true for many numbers, so every thread finds one soon if it is not stopped first. A stand-in
// needs that, because it runs one thread at a time.
func isHit(i int) bool { return i%1009 == 777 }

func checkHit(t *testing.T, what string, i int) {
	t.Helper()
	if i == endless || !isHit(i) {
		t.Errorf("%s: %d is no hit", what, i)
	}
}

func TestCancelEndsASearch(t *testing.T) {
	check.Clean(t)
	for _, offload := range []bool{true, false, true} {
		_ = offload
		first := endless
		//omp:target teams distribute parallel for reduction(min: first) if(target: offload)
		for i := range endless {
			if isHit(i) {
				first = min(first, i)
				//omp:cancel for
			}
		}
		checkHit(t, "combined", first)
	}

	// No device runs this many teams at once, and those that start late must run nothing.
	const teams = 20000
	ran := 0
	//omp:target teams num_teams(teams) thread_limit(1) reduction(+: ran)
	//omp:distribute parallel for collapse(2) reduction(+: ran)
	for range endless / 5 {
		for range 5 {
			ran++
			//omp:cancel for
		}
	}
	if ran < 1 || ran > teams/2 {
		t.Errorf("%d iterations have run in %d teams", ran, teams)
	}

	// Only one thread has a hit, so the others must stop without a cancellation point.
	found := false
	//omp:parallel for reduction(||: found) schedule(dynamic, 16)
	for i := range endless {
		found = found || i == 12345
		//omp:cancel for if(cancel: found)
	}
	check.Same(t, "on the host", found, true)
}

func TestCancelKeepsWhatHasRun(t *testing.T) {
	check.Clean(t)
	y, ran, last := check.Count(100, 5000), 0, -1
	//omp:target teams distribute parallel for reduction(+: ran) lastprivate(last)
	for i := range y {
		y[i], last = -1, i
		ran++
		//omp:cancel for if(i%50 == 0 || i == len(y)-1)
	}
	written := 0
	for i, v := range y {
		if v == -1 {
			written++
		} else if v != 100+i {
			t.Fatalf("element %d, which no iteration has reached, is %d", i, v)
		}
	}
	if ran == 0 || ran != written || last != -1 {
		t.Errorf("%d iterations have run, %d elements are written, and last is %d", ran, written, last)
	}

	//omp:target teams distribute parallel for lastprivate(last)
	for i := range y {
		y[i], last = 7, i
		//omp:cancel for if(y[i] != 7)
	}
	check.All(t, "without a cancellation", y, 7)
	check.Same(t, "lastprivate without a cancellation", last, len(y)-1)
}

// One thread runs its iterations in order, so cancel is break.
func TestCancelInOneThread(t *testing.T) {
	check.Clean(t)
	stops, y := []bool{false, false, true, false, true}, check.Count(1, 5)
	_ = stops
	//omp:target parallel for num_threads(1)
	for i := range y {
		y[i] *= 10
		//omp:cancel for if(stops[i])
		y[i]++
	}
	check.List(t, "with data that only the condition reads", y, 11, 21, 30, 4, 5)

	y = check.Count(1, 5)
	//omp:target teams distribute num_teams(1) dist_schedule(static, 2)
rows:
	for i, v := range y {
		for j := range 3 {
			switch {
			case v == 1:
				continue rows
			case v == 4 && j == 1:
				//omp:cancel for
			}
			y[i] += 10
		}
	}
	check.List(t, "from an inner loop", y, 1, 32, 33, 14, 5)
}

// indexOf has an orphaned loop. It stores the index of one element that equals v in *at.
func indexOf[T comparable](s []T, v T, at *int) {
	//omp:for
	for i := range s {
		if s[i] == v {
			//omp:atomic write
			*at = i
			//omp:cancel for
		}
		//omp:cancellation point for
	}
}

func TestCancelAppliesToOneRunOfALoop(t *testing.T) {
	check.Clean(t)
	s, at, sums := check.Count(0, 300), make([]int, 4), make([]int, 4)
	//omp:target parallel num_threads(4)
	for round := range at {
		indexOf(s, 299-90*round, &at[round])
		//omp:for reduction(+: sums[round])
		for i := range s {
			//omp:cancel for if(round%2 == 0)
			sums[round] += i
		}
	}
	check.List(t, "hits", at, 299, 209, 119, 29)
	check.List(t, "sums", sums, 0, 299*150, 0, 299*150)

	clear(at)
	//omp:target
	for round := range at {
		hit := endless
		//omp:parallel for num_threads(3) reduction(min: hit)
		for i := range endless {
			if isHit(i + round) {
				hit = i + round
				//omp:cancel for
			}
		}
		at[round] = hit
	}
	for _, hit := range at {
		checkHit(t, "in a parallel region of its own", hit)
	}

	//omp:target
	//omp:parallel num_threads(3)
	for round := range at {
		indexOf(s, round, &at[round])
	}
	check.List(t, "in a team that forks", at, 0, 1, 2, 3)

	//omp:parallel num_threads(3)
	for round := range at {
		indexOf(s, 299-round, &at[round])
	}
	check.List(t, "on the host", at, 299, 298, 297, 296)

	indexOf([]string{"a", "b", "b"}, "b", &at[0])
	check.Same(t, "outside any region", at[0], 1)
}

func TestCancelInARepeatedDistribute(t *testing.T) {
	check.Clean(t)
	ran := make([]int, 2*3)
	//omp:target teams num_teams(2)
	for round := range 3 {
		//omp:distribute dist_schedule(static)
		for i := range 20 {
			ran[3*target.TeamNum()+round]++
			_ = i
			//omp:cancel for if(i == round)
		}
	}
	check.List(t, "each team cancels its own part", ran, 1, 2, 3, 10, 10, 10)
}

func TestCancelInNests(t *testing.T) {
	check.Clean(t)
	n, hit := 1<<28, endless
	//omp:target teams distribute parallel for collapse(2) reduction(min: hit)
	for i := range n {
		for j := range i {
			if isHit(i + j) {
				hit = i + j
				//omp:cancel for
			}
		}
	}
	checkHit(t, "a triangle", hit)

	y := check.Count(0, 9)
	//omp:target parallel for num_threads(1)
	//omp:unroll partial(4)
	for i := range y {
		//omp:cancel for if(i == 5)
		y[i] = -1
	}
	check.List(t, "an unrolled loop", y, -1, -1, -1, -1, -1, 5, 6, 7, 8)
}

func markAndStop(p *int) bool {
	*p = -5
	return true
}

func TestConditionOfCancelIsCodeOfTheKernel(t *testing.T) {
	check.Clean(t)
	y, z := []int{4, 4, 4}, []int{1, 2, 3}
	//omp:target parallel for num_threads(1)
	for i := range y {
		y[i]++
		//omp:cancel for if(i == 1 && markAndStop(&z[i]))
	}
	check.List(t, "what the condition writes", z, 1, -5, 3)

	var err error
	//omp:target teams distribute parallel for ompx_error(err)
	for i := range y {
		y[i] = 0
		//omp:cancel for if(z[i+1] == 99)
	}
	checkPanicked(t, "a panic in the condition", err)
	check.List(t, "y", y, 5, 5, 4)
}
