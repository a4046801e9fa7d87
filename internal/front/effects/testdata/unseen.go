// Kernels whose data passes through interfaces and through the library.
package p

import (
	"container/list"
	"fmt"
	"image"
	"maps"
	"math/big"
	"slices"
	"time"
)

type job struct {
	id   int
	path []int
}

type result struct {
	id  int
	err error
}

type counter struct{ path int }

func reset(v any) {
	switch v := v.(type) {
	case *counter:
		v.path = 0
	case *job:
		v.path[0] = 0
	}
}

var extend = func(j *job) { j.path = append(j.path, 1) }

// Finds: j writes path; c writes path
func casesStayApart(j *job, c *counter) { reset(j); reset(c) }

// Refused: cannot store into j.path,
func keptInAList(j *job) {
	l := list.New()
	l.PushBack(j)
	l.Front().Value.(*job).path = nil
}

// Refused: cannot store into jobs\[i\].path,
func yieldedByTheLibrary(jobs []*job) {
	for _, j := range slices.Backward(jobs) {
		j.path = nil
	}
}

// At least: rows writes .
func collected(rows [][]int) {
	slices.Collect(slices.Values(rows))[0][0] = 1
	maps.Collect(slices.All(rows))[0][0] = 1
}

// Finds: words reads .; jobs reads .
func readByCallbacks(words []string, jobs []job) {
	for range slices.Values(words) {
		slices.IndexFunc(jobs, func(j job) bool { return j.id == 0 })
	}
}

// Refused: called through the variable extend
func lentToAFuncVariable(j *job) { extend(j) }

// Refused: because out\[i\].err is an interface
func storesAnError(out []result) { out[0] = result{1, fmt.Errorf("bad")} }

// Finds: out writes .
func leavesTheErrorOut(out []result) { out[0] = result{id: 1} }

// Refused: cannot compare in\[i\]
func comparesErrors(in []result) { _ = in[0] == in[1] }

// Refused: ^t holds a time.Location
func usesLocation(t time.Time) { t.Add(time.Hour).Hour() }

// Finds: t reads .; u reads .
func needsNoLocation(t, u time.Time) { t.UTC().Add(t.Sub(u)).Hour() }

// Refused: ^m holds an interface
func usesPalette(m *image.Paletted) { m.At(0, 0) }

// Finds: a reads .; b reads .
func readsBigInts(a, b *big.Int) { _ = fmt.Sprint(new(big.Int).Mul(a, b).Neg(a).Cmp(b), a) }

// Refused: cannot store into r,
func remainder(r *big.Int) { new(big.Int).QuoRem(big.NewInt(1), big.NewInt(1), r) }

type expr interface{ eval(x []int) int }

type (
	leaf   int
	sum    struct{ l, r expr }
	choice struct{ test, yes, no expr }
	named  struct{ expr }
	cached struct{ expr }
)

func (e leaf) eval(x []int) int   { x[e]++; return 0 }
func (e sum) eval(x []int) int    { return e.l.eval(x) + e.r.eval(x) }
func (e choice) eval(x []int) int { return e.test.eval(x) + e.yes.eval(x) + e.no.eval(x) }

// At least: x writes .
func interpreter(x []int) {
	var e expr = leaf(0)
	for range x {
		e = sum{e, choice{e, named{e}, &cached{e}}}
	}
	e.eval(x)
}
