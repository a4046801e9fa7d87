package main

import (
	"encoding/binary"
	"image"
	"image/color"
	"slices"
	"sync"
)

func init() {
	cases["hostChangesWhatIsNotRead"] = hostChangesWhatIsNotRead
	cases["kernelWritesTheSameFirst"] = kernelWritesTheSameFirst
	cases["libraryWrites"] = libraryWrites
	cases["everyByteValue"] = everyByteValue
	cases["paddingAndFields"] = paddingAndFields
	cases["scratch"] = scratch
	cases["nextBatchWhileTaskRuns"] = nextBatchWhileTaskRuns
	cases["swappedTwice"] = swappedTwice
	cases["failureIsHandled"] = failureIsHandled
	cases["goroutines"] = goroutines
}

// These are right, though each looks like one of the mistakes.

func hostChangesWhatIsNotRead() {
	x := ramp()
	//omp:target data map(to: x)
	{
		x[1] = 0
		//omp:target map(tofrom: sink)
		sink = x[0] + x[2]
	}
}

func failureIsHandled() {
	var err error
	x := ramp()
	//omp:target map(tofrom: x) ompx_error(err)
	for i := range len(x) + 1 {
		x[i] = -1
	}
	if err != nil {
		sink = x[0]
	}
}

func kernelWritesTheSameFirst() {
	x := make([]float64, n)
	//omp:target data map(tofrom: x)
	{
		x[1], x[600] = 5, 5
		//omp:target
		{
			x[1] = 0
			clear(x[500:])
			x[2] = x[1] + x[600]
		}
	}
}

func libraryWrites() {
	b, picture := make([]byte, 4*n), image.NewGray(image.Rect(0, 0, 64, 64))
	//omp:target map(from: b)
	for i := range n {
		binary.LittleEndian.PutUint32(b[4*i:], 0x7ff7a5c3)
	}
	//omp:target data map(tofrom: picture)
	{
		picture.Pix[0] = 9
		//omp:target
		{
			picture.SetGray(0, 0, color.Gray{})
			picture.Pix[1] = picture.Pix[0]
		}
	}
	sink = float64(slices.Max(b))
}

func everyByteValue() {
	b := make([]byte, 1024)
	//omp:target teams distribute parallel for map(from: b)
	for i := range b {
		b[i] = byte(i / 4)
	}
	sink = float64(slices.Max(b))
}

type particle struct {
	alive bool
	x, v  float64
	id    int
}

func paddingAndFields() {
	ps, qs := make([]particle, n), make([]particle, n)
	//omp:target data map(tofrom: ps) map(from: qs)
	{
		for i := range ps {
			ps[i].id = i + 1
		}
		//omp:target teams distribute parallel for
		for i, p := range ps {
			ps[i].x = p.v + 1
			qs[i].alive, qs[i].x, qs[i].v, qs[i].id = true, 1, 2, 3
			qs[i] = moved(qs[i])
		}
		for i, p := range ps {
			sink += float64(p.id)
			//omp:target update to(ps[i].id)
			_ = i
		}
	}
	sink = moved(qs[1]).x
}

func moved(p particle) particle {
	p.x += p.v
	return p
}

func scratch() {
	tmp := ramp()
	//omp:target map(alloc: tmp) map(tofrom: sink)
	{
		tmp[0] = 2
		sink = tmp[0]
	}
	tmp[0] = 1 // It had that value.
	sink += tmp[0]
}

func nextBatchWhileTaskRuns() {
	x := ramp()
	//omp:target data map(to: x)
	for range 20 {
		//omp:target update to(x)
		//omp:target nowait map(tofrom: sink)
		sink += x[0]
		x[0]++
		//omp:taskwait
	}
}

func swappedTwice() {
	g := &grids{ramp(), ramp()}
	//omp:target data map(to: g)
	for range 3 {
		//omp:target map(tofrom: sink)
		sink = g.at(1) + g.next[1]
		g.cur, g.next = g.next, g.cur
		//omp:target update to(g)
		g.cur, g.next = g.next, g.cur
	}
}

func goroutines() {
	weights := ramp()
	var all sync.WaitGroup
	//omp:target data map(to: weights)
	{
		for range 4 {
			all.Go(func() {
				for range 50 {
					x, y := ramp()[:10], make([]float64, 10)
					//omp:target teams distribute parallel for map(to: x) map(from: y)
					for i := range y {
						y[i] = x[i] * weights[i]
					}
					x[0] = y[0]
				}
			})
		}
		all.Wait()
	}
}
