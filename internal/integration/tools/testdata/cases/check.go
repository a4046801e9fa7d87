package main

import (
	"fmt"

	"github.com/omptarget-go/omptarget/target"
)

func init() {
	cases["forgottenUpdate"] = forgottenUpdate
	cases["forgottenUpdateMended"] = forgottenUpdateMended
	cases["secondMap"] = secondMap
	cases["secondMapMended"] = secondMapMended
	cases["throughCallee"] = throughCallee
	cases["throughCalleeMended"] = throughCalleeMended
	cases["staleReduction"] = staleReduction
	cases["staleReductionMended"] = staleReductionMended
	cases["declaredVariable"] = declaredVariable
	cases["declaredVariableMended"] = declaredVariableMended
	cases["swappedFields"] = swappedFields
	cases["swappedFieldsMended"] = swappedFieldsMended
	cases["swappedForMethod"] = swappedForMethod
	cases["swappedForMethodMended"] = swappedForMethodMended
	cases["swappedForLoop"] = swappedForLoop
	cases["swappedForLoopMended"] = swappedForLoopMended
	cases["summedByCallee"] = summedByCallee
	cases["summedByCalleeMended"] = summedByCalleeMended
	cases["lateChangeOfMuchData"] = lateChangeOfMuchData
	cases["lateChangeOfMuchDataMended"] = lateChangeOfMuchDataMended
	cases["reachedData"] = reachedData
	cases["reachedDataMended"] = reachedDataMended
	cases["absentUpdate"] = absentUpdate
	cases["absentUpdateMended"] = absentUpdateMended
	cases["lostWrites"] = lostWrites
	cases["lostWritesMended"] = lostWritesMended
	cases["lostResults"] = lostResults
	cases["lostResultsMended"] = lostResultsMended
	cases["readTooEarly"] = readTooEarly
	cases["readTooEarlyMended"] = readTooEarlyMended
	cases["overwritten"] = overwritten
	cases["overwrittenMended"] = overwrittenMended
	cases["unwrittenRead"] = unwrittenRead
	cases["unwrittenReadMended"] = unwrittenReadMended
	cases["unwrittenBytes"] = unwrittenBytes
	cases["unwrittenBytesMended"] = unwrittenBytesMended
	cases["unwrittenCopy"] = unwrittenCopy
	cases["unwrittenCopyMended"] = unwrittenCopyMended
	cases["unwrittenResult"] = unwrittenResult
	cases["unwrittenResultMended"] = unwrittenResultMended
	cases["danglingField"] = danglingField
	cases["danglingFieldMended"] = danglingFieldMended
	cases["copyAfterFree"] = copyAfterFree
	cases["copyAfterFreeMended"] = copyAfterFreeMended
	cases["doubleFree"] = doubleFree
	cases["doubleFreeMended"] = doubleFreeMended
	cases["leftMapped"] = leftMapped
	cases["leftMappedMended"] = leftMappedMended
	cases["staleSection"] = staleSection
	cases["staleSectionMended"] = staleSectionMended
	cases["staleBoundary"] = staleBoundary
	cases["undoneWrites"] = undoneWrites
	cases["undoneWritesMended"] = undoneWritesMended
	cases["staleField"] = staleField
	cases["staleFieldMended"] = staleFieldMended
	cases["shortenedField"] = shortenedField
	cases["shortenedForMethod"] = shortenedForMethod
	cases["shortenedFieldMended"] = shortenedFieldMended
	cases["staleInGenericCode"] = staleInGenericCode
	cases["staleInArray"] = staleInArray
	cases["printedArray"] = printedArray
	cases["staleInArgument"] = staleInArgument
}

func forgottenUpdate() {
	x, sum := ramp(), 0.0
	//omp:target data map(to: x) // mapping
	for step := range 5 {
		for i := 10; i < 20; i++ {
			x[i] = float64(-step)
		}
		//omp:target teams distribute parallel for reduction(+: sum) // want error stale-read x[10:20] 5
		for _, v := range x { // access
			sum += v
		}
	}
}

func forgottenUpdateMended() {
	x, sum := ramp(), 0.0
	//omp:target data map(to: x)
	for step := range 5 {
		for i := 10; i < 20; i++ {
			x[i] = float64(-step)
		}
		//omp:target update to(x)
		//omp:target teams distribute parallel for reduction(+: sum)
		for _, v := range x {
			sum += v
		}
	}
}

func secondMap() {
	x := ramp()
	//omp:target enter data map(to: x) // mapping
	x[7] = 0
	//omp:target map(to: x) map(tofrom: sink) // want error stale-read x[7] 1 map(always, to: x)
	sink = x[7] // access
	//omp:target exit data map(release: x)
}

func secondMapMended() {
	x := ramp()
	//omp:target enter data map(to: x)
	x[7] = 0
	//omp:target map(always, to: x) map(tofrom: sink)
	sink = x[7]
	//omp:target exit data map(release: x)
}

func throughCallee() {
	x := ramp()
	//omp:target data map(to: x[100:200]) // mapping
	{
		copy(x[150:], []float64{-1, -2})
		//omp:target map(tofrom: sink) // want error stale-read x[150:152] 1
		sink = first(x[150:152]) + first(x[151:152])
	}
}

func throughCalleeMended() {
	x := ramp()
	//omp:target data map(to: x[100:200])
	{
		copy(x[150:], []float64{-1, -2})
		//omp:target update to(x[150:152])
		//omp:target map(tofrom: sink)
		sink = first(x[150:152]) + first(x[151:152])
	}
}

func first(x []float64) float64 { return x[0] }

func staleReduction() {
	x, sum := ramp(), 0.0
	//omp:target data map(tofrom: sum) // mapping
	{
		sum = 1
		//omp:target teams distribute parallel for reduction(+: sum) // want error stale-read sum 1
		for i := range x {
			sum += x[i]
		}
	}
}

func staleReductionMended() {
	x, sum := ramp(), 0.0
	//omp:target data map(tofrom: sum)
	{
		sum = 1
		//omp:target update to(sum)
		//omp:target teams distribute parallel for reduction(+: sum)
		for i := range x {
			sum += x[i]
		}
	}
}

//omp:declare target
var scale = 2.0

func declaredVariable() {
	scale = 3
	//omp:target map(tofrom: sink) // want error stale-read scale 1
	sink = scale // access
}

func declaredVariableMended() {
	scale = 3
	//omp:target update to(scale)
	//omp:target map(tofrom: sink)
	sink = scale
}

type grids struct{ cur, next []float64 }

func (g *grids) at(i int) float64 { return g.cur[i] }

func swappedFields() {
	g := &grids{ramp(), ramp()}
	//omp:target data map(to: g) // mapping
	{
		g.cur, g.next = g.next, g.cur
		//omp:target map(tofrom: sink) // want error stale-reference g.cur 1
		sink = g.cur[1]
	}
}

func swappedFieldsMended() {
	g := &grids{ramp(), ramp()}
	//omp:target data map(to: g.cur, g.next)
	{
		g.cur, g.next = g.next, g.cur
		//omp:target map(tofrom: sink)
		sink = g.cur[1]
	}
}

func swappedForMethod() {
	g := &grids{ramp(), ramp()}
	//omp:target data map(to: g) // mapping
	{
		g.cur, g.next = g.next, g.cur
		//omp:target map(tofrom: sink) // want error stale-reference g.cur 1
		sink = g.at(1)
	}
}

func swappedForMethodMended() {
	g := &grids{ramp(), ramp()}
	//omp:target data map(to: g)
	{
		g.cur, g.next = g.next, g.cur
		//omp:target enter data map(always, to: g)
		//omp:target exit data map(release: g)
		//omp:target map(tofrom: sink)
		sink = g.at(1)
	}
}

func swappedForLoop() {
	g := &grids{ramp(), ramp()}
	//omp:target data map(to: g) // mapping
	{
		g.cur, g.next = g.next, g.cur
		//omp:target map(tofrom: sink) // want error stale-reference g.cur 1
		sink = g.sum(3)
	}
}

func swappedForLoopMended() {
	g := &grids{ramp(), ramp()}
	//omp:target data map(to: g)
	{
		g.cur, g.next = g.next, g.cur
		g.cur, g.next = g.next, g.cur
		//omp:target map(tofrom: sink)
		sink = g.sum(3)
	}
}

func (g *grids) sum(n int) (sum float64) {
	for i := range n {
		sum += g.cur[i]
	}
	return sum
}

func summedByCallee() {
	x := ramp()
	//omp:target data map(to: x) // mapping
	{
		x[700] = 0
		//omp:target map(tofrom: sink) // want error stale-read x[700] 1
		sink = total(x[:701])
	}
}

func summedByCalleeMended() {
	x := ramp()
	//omp:target data map(to: x)
	{
		x[700] = 0
		//omp:target map(tofrom: sink)
		sink = total(x[:700])
	}
}

func total(x []float64) (sum float64) {
	for _, v := range x {
		sum += v
	}
	return sum
}

func lateChangeOfMuchData() {
	x := make([]float64, 1<<15)
	//omp:target data map(to: x) // mapping
	for step := range 40 {
		if step == 20 {
			x[30000] = 1
		}
		//omp:target map(tofrom: sink) // want error stale-read x[30000] 20
		sink = between(x, 29990, 30001) + between(x, 5, 5)
	}
}

func lateChangeOfMuchDataMended() {
	x := make([]float64, 1<<15)
	//omp:target data map(to: x)
	for step := range 40 {
		if step == 20 {
			x[30000] = 1
			//omp:target update to(x[30000])
		}
		//omp:target map(tofrom: sink)
		sink = between(x, 29990, 30001) + between(x, 5, 5)
	}
}

func between(x []float64, lo, hi int) (sum float64) {
	for k := lo; k < hi; k++ {
		sum += x[k]
	}
	return sum
}

func reachedData() {
	g := &grids{ramp(), ramp()}
	//omp:target data map(to: g) // mapping
	{
		g.cur[4] = 0
		//omp:target map(tofrom: sink) // want error stale-read g.cur[4] 1
		sink = g.at(4)
	}
}

func reachedDataMended() {
	g := &grids{ramp(), ramp()}
	//omp:target data map(to: g)
	{
		g.cur[4] = 0
		//omp:target update to(g.cur)
		//omp:target map(tofrom: sink)
		sink = g.at(4)
	}
}

func absentUpdate() {
	x := ramp()
	_ = x
	{
		//omp:target update to(x) // want note absent-update x[0:1000] 1
	}
}

func absentUpdateMended() {
	x := ramp()
	_ = x
	//omp:target data map(alloc: x)
	{
		//omp:target update to(x)
	}
}

func lostWrites() {
	y := ramp()
	//omp:target teams distribute parallel for map(to: y) // want note lost-write y[0:1000] 1
	for i := range y {
		y[i] = -y[i]
	}
}

func lostWritesMended() {
	y := ramp()
	//omp:target teams distribute parallel for map(tofrom: y)
	for i := range y {
		y[i] = -y[i]
	}
}

func lostResults() {
	y := ramp()
	//omp:target enter data map(to: y) // mapping
	//omp:target // want error stale-host-read y[2:4] 1 map(from: y)
	y[2], y[3] = -1, -1
	//omp:target exit data map(release: y)
	_ = fmt.Sprint(y) // access
}

func lostResultsMended() {
	y := ramp()
	//omp:target enter data map(to: y)
	//omp:target
	y[2], y[3] = -1, -1
	//omp:target exit data map(from: y)
	_ = fmt.Sprint(y)
}

func readTooEarly() {
	y := ramp()
	//omp:target data map(tofrom: y) // mapping
	for range 3 {
		//omp:target // want error stale-host-read y[5] 3 update from(y)
		y[5]++
		sink += y[5] // access
	}
}

func readTooEarlyMended() {
	y := ramp()
	//omp:target data map(tofrom: y)
	for range 3 {
		//omp:target
		y[5]++
		//omp:target update from(y)
		sink += y[5]
	}
}

func overwritten() {
	y := ramp()
	//omp:target data map(tofrom: y) // want error overwritten y[9] 1
	{
		y[9] = 0
	}
}

func overwrittenMended() {
	y := ramp()
	//omp:target data map(tofrom: y)
	{
		y[9] = 0
		//omp:target update to(y[9])
	}
}

func unwrittenRead() {
	y := ramp()
	//omp:target teams distribute parallel for map(from: y) // want error unwritten-read y[0:1000] 1
	for i := range y {
		y[i] += 1 // access
	}
}

func unwrittenReadMended() {
	y := ramp()
	//omp:target teams distribute parallel for map(tofrom: y)
	for i := range y {
		y[i] += 1
	}
}

func unwrittenBytes() {
	flags := make([]byte, n)
	//omp:target map(alloc: flags) map(tofrom: sink) // want error unwritten-read flags[3] 1
	{
		flags[2] = 1
		sink = float64(flags[2] + flags[3]) // access
	}
}

func unwrittenBytesMended() {
	flags := make([]byte, n)
	//omp:target map(alloc: flags) map(tofrom: sink)
	{
		flags[2] = 1
		flags[3] = 1
		sink = float64(flags[2] + flags[3])
	}
}

func unwrittenCopy() {
	y := ramp()
	//omp:target teams distribute parallel for map(from: y) // want note unwritten-copy y[990:1000] 1
	for i := range 990 {
		y[i] = 1
	}
	sink = y[0]
}

func unwrittenCopyMended() {
	y := ramp()
	//omp:target teams distribute parallel for map(tofrom: y)
	for i := range 990 {
		y[i] = 1
	}
	sink = y[0]
}

func unwrittenResult() {
	y := ramp()
	//omp:target teams distribute parallel for map(from: y) // want error unwritten-host-read y[0] 1
	for i := 1; i < n; i++ {
		y[i] = 1
	}
	sink = y[0] // access
}

func unwrittenResultMended() {
	y := ramp()
	//omp:target teams distribute parallel for map(tofrom: y)
	for i := 1; i < n; i++ {
		y[i] = 1
	}
	sink = y[0]
}

func danglingField() {
	h := &holder{x: ramp()}
	//omp:target enter data map(mapper(shallow), to: h)
	//omp:target enter data map(to: h.x[0:n]) // mapping
	//omp:target exit data map(release: h.x[0:n])
	//omp:target map(tofrom: sink) // want error use-after-free h.x[1] 1
	sink = h.at(1)
	//omp:target exit data map(release: h.x[0:n])
	//omp:target exit data map(mapper(shallow), release: h)
}

func danglingFieldMended() {
	h := &holder{x: ramp()}
	//omp:target enter data map(mapper(shallow), to: h)
	//omp:target enter data map(to: h.x[0:n])
	//omp:target map(tofrom: sink)
	sink = h.at(1)
	//omp:target exit data map(release: h.x[0:n])
	//omp:target exit data map(mapper(shallow), release: h)
}

type holder struct {
	id int
	x  []float64
}

//omp:declare mapper(shallow: h holder) map(h.id)

func (h *holder) at(i int) float64 { return h.x[i] }

func copyAfterFree() {
	d := device()
	there, _ := target.Allocate[float64](d, target.DeviceMemory, n) // mapping
	_ = target.Free(d, there)
	_ = target.Copy(d, there, target.Default().Host(), ramp()) // want error use-after-free (float64 data)[0:1000] 1
}

func copyAfterFreeMended() {
	d := device()
	there, _ := target.Allocate[float64](d, target.DeviceMemory, n)
	defer target.Free(d, there)
	_ = target.Copy(d, there, target.Default().Host(), ramp())
}

func doubleFree() {
	d := device()
	there, _ := target.Allocate[float64](d, target.DeviceMemory, n) // mapping
	_ = target.Free(d, there)
	_ = target.Free(d, there) // want error double-free (float64 data)[0:1000] 1
}

func doubleFreeMended() {
	d := device()
	there, _ := target.Allocate[float64](d, target.DeviceMemory, n)
	_ = target.Free(d, there)
}

func leftMapped() {
	x := ramp()
	_ = x
	//omp:target enter data map(to: x) // want note still-mapped x[0:1000] 1
}

func leftMappedMended() {
	x := ramp()
	_ = x
	//omp:target enter data map(to: x)
	//omp:target exit data map(release: x)
}

func staleSection() {
	x, lo := ramp(), 100
	_ = lo
	//omp:target data map(to: x[lo:200]) // mapping
	{
		x[150] = 0
		//omp:target map(tofrom: sink) // want error stale-read x[150] 1 update to(x[lo:200])
		sink = x[150] // access
	}
}

func staleSectionMended() {
	x, lo := ramp(), 100
	_ = lo
	//omp:target data map(to: x[lo:200])
	{
		x[150] = 0
		//omp:target update to(x[lo:200])
		//omp:target map(tofrom: sink)
		sink = x[150]
	}
}

func staleBoundary() {
	x := ramp()
	//omp:target data map(to: x) // mapping
	for step := range 3 {
		x[0] = float64(-step)
		//omp:target // want error stale-read x[0] 3 update to(x[0])
		x[1] += x[0] + 5 // access
		if step == 2 {
			//omp:target update from(x[1])
		}
	}
}

func undoneWrites() {
	x := ramp()
	//omp:target data map(tofrom: x) // mapping
	for step := range 3 {
		x[0] = float64(-step)
		//omp:target update to(x) // want note undone-write x[1] 2
		//omp:target
		x[1] += x[0] + 5
	}
}

func undoneWritesMended() {
	x := ramp()
	//omp:target data map(tofrom: x)
	for step := range 3 {
		x[0] = float64(-step)
		//omp:target update to(x[0])
		//omp:target
		x[1] += x[0] + 5
	}
}

type model struct {
	dt float64
	u  []float64
}

func staleField() {
	m := &model{1, ramp()}
	//omp:target data map(to: m) // mapping
	{
		m.dt = 2
		//omp:target map(tofrom: sink) // want error stale-read m.dt 1 update to(m.dt)
		sink = m.dt * m.u[0] // access
	}
}

func staleFieldMended() {
	m := &model{1, ramp()}
	//omp:target data map(to: m)
	{
		m.dt = 2
		//omp:target update to(m.dt)
		//omp:target map(tofrom: sink)
		sink = m.dt * m.u[0]
	}
}

func (m *model) count() int { return len(m.u) }

func shortenedField() {
	m := &model{1, ramp()}
	//omp:target data map(to: m) // mapping
	{
		m.u = m.u[:10]
		//omp:target map(tofrom: sink) // want error stale-reference m.u 1
		sink = total(m.u)
	}
}

func shortenedForMethod() {
	m := &model{1, ramp()}
	//omp:target data map(to: m) // mapping
	{
		m.u = m.u[:10]
		//omp:target update to(m)
		//omp:target map(tofrom: sink) // want error stale-reference m.u 1 enter data map(always, to: m)
		sink = float64(m.count())
	}
}

func shortenedFieldMended() {
	m := &model{1, ramp()}
	//omp:target data map(to: m)
	{
		m.u = m.u[:10]
		//omp:target enter data map(always, to: m)
		//omp:target exit data map(release: m)
		//omp:target map(tofrom: sink)
		sink = total(m.u) + float64(m.count())
	}
	expect("65", sink)
}

func staleInGenericCode() {
	x := numbers(ramp())
	//omp:target data map(to: x) // mapping
	{
		x[3] = 0
		//omp:target map(tofrom: sink) // want error stale-read x[3] 1
		sink = sumOf(x)
	}
}

func staleInArray() {
	var w [16]float64
	//omp:target data map(to: w) // mapping
	{
		w[3] = 1
		//omp:target map(tofrom: sink) // want error stale-read w[3] 1
		for _, v := range w { // access
			sink += v
		}
	}
}

func printedArray() {
	var w [16]float64
	//omp:target map(to: w) // want error stale-host-read w[3] 1 map(tofrom: w)
	w[3] = 1
	_ = fmt.Sprint(w) // access
}

func staleInArgument() {
	ps := make([]point, n)
	//omp:target data map(to: ps) // mapping
	{
		ps[3].y = 1
		//omp:target map(tofrom: sink) // want error stale-read ps[3].y 1
		sink = ps[3].dot(ps[4]) // access
	}
}
