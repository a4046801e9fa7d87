package lang

import (
	"testing"

	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/check"
	"github.com/omptarget-go/omptarget/target"
)

func TestCombinedForms(t *testing.T) {
	check.Clean(t)
	runs := make([]int, 37)
	//omp:target teams distribute
	for i := range runs {
		runs[i]++
	}
	//omp:target teams distribute simd
	for i := range runs {
		runs[i]++
	}
	//omp:target teams distribute parallel for simd simdlen(4)
	for i := range runs {
		runs[i]++
	}
	//omp:target teams loop
	for i := range runs {
		runs[i]++
	}
	//omp:target parallel for simd safelen(8)
	for i := range runs {
		runs[i]++
	}
	//omp:target parallel loop
	for i := range runs {
		runs[i]++
	}
	//omp:target simd
	for i := range runs {
		runs[i]++
	}
	//omp:teams distribute
	for i := range runs {
		runs[i]++
	}
	//omp:teams distribute parallel for num_teams(2)
	for i := range runs {
		runs[i]++
	}
	//omp:teams loop
	for i := range runs {
		runs[i]++
	}
	//omp:parallel for simd
	for i := range runs {
		runs[i]++
	}
	//omp:parallel loop
	for i := range runs {
		runs[i]++
	}
	//omp:simd
	for i := range runs {
		runs[i]++
	}
	//omp:for
	for i := range runs {
		runs[i]++
	}
	check.All(t, "runs", runs, 14)
}

func TestSeparatelyNestedForms(t *testing.T) {
	check.Clean(t)
	var who, runs [4][6]int
	//omp:target
	//omp:teams num_teams(2)
	//omp:distribute dist_schedule(static)
	for i := range who {
		//omp:parallel num_threads(3)
		//omp:for schedule(static)
		for j := range who[i] {
			who[i][j] += 10*target.TeamNum() + target.ThreadNum()
		}
	}
	first, second := [6]int{0, 0, 1, 1, 2, 2}, [6]int{10, 10, 11, 11, 12, 12}
	check.Same(t, "who", who, [4][6]int{first, first, second, second})

	//omp:target teams num_teams(3)
	{
		//omp:distribute parallel for num_threads(2)
		for i := range runs {
			//omp:simd
			for j := range runs[i] {
				runs[i][j]++
			}
		}
	}
	//omp:target teams num_teams(3)
	//omp:loop
	for i := range runs {
		//omp:parallel num_threads(2)
		//omp:loop
		for j := range runs[i] {
			runs[i][j]++
		}
	}
	//omp:target teams distribute parallel for num_teams(2) num_threads(2)
	for i := range runs {
		//omp:loop
		for j := range runs[i] {
			runs[i][j]++
		}
	}
	//omp:target
	for i := range runs {
		//omp:parallel for simd num_threads(4)
		for j := range runs[i] {
			runs[i][j]++
		}
	}
	for _, row := range runs {
		check.All(t, "runs", row[:], 4)
	}
}

type place struct {
	team, teams, thread, threads, device int
	host                                 bool
}

func here() place {
	return place{target.TeamNum(), target.NumTeams(), target.ThreadNum(), target.NumThreads(), target.DeviceNum(), target.IsInitialDevice()}
}

func TestQueries(t *testing.T) {
	check.Clean(t)
	host := target.Default().NumDevices()
	var onDevice, onHost [2][3]place
	//omp:target teams num_teams(2) device(1)
	//omp:parallel num_threads(3)
	onDevice[target.TeamNum()][target.ThreadNum()] = here()
	//omp:teams num_teams(2)
	//omp:parallel num_threads(3)
	onHost[target.TeamNum()][target.ThreadNum()] = here()
	for team := range 2 {
		for thread := range 3 {
			check.Same(t, "on device 1", onDevice[team][thread], place{team, 2, thread, 3, 1, false})
			check.Same(t, "on the host", onHost[team][thread], place{team, 2, thread, 3, host, true})
		}
	}
	var alone place
	//omp:target
	alone = here()
	check.Same(t, "in a bare target", alone, place{0, 1, 0, 1, 0, false})
	check.Same(t, "outside", here(), place{0, 1, 0, 1, host, true})
}

func TestThreadLimit(t *testing.T) {
	check.Clean(t)
	var got [2][2]int
	//omp:target teams num_teams(1) thread_limit(2)
	//omp:parallel num_threads(5)
	//omp:single
	got[0] = [2]int{target.NumThreads(), target.TeamThreadLimit()}
	//omp:target parallel thread_limit(3) num_threads(5)
	//omp:single
	got[1] = [2]int{target.NumThreads(), target.TeamThreadLimit()}
	check.Same(t, "threads and limit", got, [2][2]int{{2, 2}, {3, 3}})
}

func TestIf(t *testing.T) {
	check.Clean(t)
	type answer struct {
		onDevice bool
		threads  int
	}
	for _, yes := range []bool{true, false} {
		var got [4]answer
		//omp:target parallel num_threads(2) if(yes)
		//omp:single
		got[0] = answer{!target.IsInitialDevice(), target.NumThreads()}
		//omp:target parallel num_threads(2) if(target: yes)
		//omp:single
		got[1] = answer{!target.IsInitialDevice(), target.NumThreads()}
		//omp:target parallel for num_threads(2) if(parallel: yes)
		for i := range 1 {
			got[2+i] = answer{!target.IsInitialDevice(), target.NumThreads()}
		}
		//omp:parallel num_threads(2) if(yes)
		//omp:single
		got[3] = answer{!target.IsInitialDevice(), target.NumThreads()}
		want := [4]answer{{false, 1}, {false, 2}, {true, 1}, {false, 1}}
		if yes {
			want = [4]answer{{true, 2}, {true, 2}, {true, 2}, {false, 2}}
		}
		check.Same(t, "answers", got, want)
	}
}

func TestInnerParallelRegionHasOneThread(t *testing.T) {
	check.Clean(t)
	var inner [3][2]int
	//omp:target parallel num_threads(3)
	{
		outer := target.ThreadNum()
		//omp:parallel for num_threads(4)
		for i := range 2 {
			inner[outer][i] += 10*target.NumThreads() + target.ThreadNum()
		}
	}
	check.Same(t, "inner", inner, [3][2]int{{10, 10}, {10, 10}, {10, 10}})
}

func TestHostRegionsUseAnyGoValue(t *testing.T) {
	check.Clean(t)
	names, results := map[int]string{0: "a", 1: "b", 2: "c"}, make(chan int, 3)
	double := func(s string) string { return s + s }
	out := make([]string, 3)
	//omp:parallel for num_threads(3)
	for i := range out {
		out[i] = double(names[i])
		results <- i + 1
	}
	check.List(t, "out", out, "aa", "bb", "cc")
	check.Same(t, "the sum sent", <-results+<-results+<-results, 6)
}

func TestTargetInsideHostRegion(t *testing.T) {
	check.Clean(t)
	rows := [][]int{{0, 0}, {0, 0}, {0, 0}}
	//omp:parallel for num_threads(3)
	for d, row := range rows {
		_ = d
		//omp:target teams distribute parallel for device(d) map(from: row)
		for i := range row {
			row[i] = 10*target.DeviceNum() + i
		}
	}
	check.Same(t, "rows", rows, [][]int{{0, 1}, {10, 11}, {20, 21}})
}

func TestClausesAreEvaluatedOnce(t *testing.T) {
	check.Clean(t)
	calls := map[string]int{}
	once := func(name string, n int) int {
		calls[name]++
		return n
	}
	_ = once
	s := make([]int, 4)
	//omp:target teams distribute parallel for device(once("device", 0)) if(once("if", 1) > 0) \
	//omp:num_teams(once("teams", 2)) num_threads(once("threads", 2)) map(s[once("lo", 0):once("hi", 4)])
	for i := range s {
		s[i]++
	}
	check.Same(t, "calls", calls, map[string]int{"device": 1, "if": 1, "teams": 1, "threads": 1, "lo": 1, "hi": 1})
	check.All(t, "s", s, 1)
}

func TestStatementsThatARegionGoverns(t *testing.T) {
	check.Clean(t)
	s := make([]int, 4)
	//omp:target
	if n := len(s); n == 0 {
		s[0] = -1
	} else {
		s[0] = n
	}
	switch len(s) {
	case 4:
		//omp:target
		switch s[0] {
		case 4:
			s[1] = 1
			fallthrough
		default:
			s[2] = 2
		}
	}
	//omp:target
	for s[3] < 3 {
		s[3]++
	}
	//omp:target
	{
	}
	check.List(t, "s", s, 4, 1, 2, 3)
}
