package main

func init() {
	cases["duplicateUpdates"] = duplicateUpdates
	cases["duplicateUpdatesMended"] = duplicateUpdatesMended
	cases["duplicateCopiesBack"] = duplicateCopiesBack
	cases["duplicateCopiesBackMended"] = duplicateCopiesBackMended
	cases["mappedInLoop"] = mappedInLoop
	cases["mappedInLoopMended"] = mappedInLoopMended
	cases["roundTrips"] = roundTrips
	cases["smallFootprint"] = smallFootprint
	cases["roundTripsMended"] = roundTripsMended
	cases["unchangedCopyBack"] = unchangedCopyBack
	cases["unchangedCopyBackMended"] = unchangedCopyBackMended
	cases["repeatedAllocations"] = repeatedAllocations
	cases["repeatedAllocationsMended"] = repeatedAllocationsMended
	cases["unusedAllocation"] = unusedAllocation
	cases["unusedAllocationMended"] = unusedAllocationMended
	cases["overwrittenTransfer"] = overwrittenTransfer
	cases["overwrittenTransferMended"] = overwrittenTransferMended
	cases["lateTransfer"] = lateTransfer
	cases["lateTransferMended"] = lateTransferMended
	cases["resetEachTime"] = resetEachTime
}

func duplicateUpdates() {
	x := ramp()
	//omp:target data map(to: x)
	for range 4 {
		//omp:target update to(x) // want duplicate-transfer x 4
		//omp:target map(tofrom: sink)
		sink += x[0]
	}
}

func duplicateUpdatesMended() {
	x := ramp()
	//omp:target data map(to: x)
	for range 4 {
		//omp:target map(tofrom: sink)
		sink += x[0]
	}
}

func duplicateCopiesBack() {
	y := ramp()
	//omp:target data map(to: y)
	{
		//omp:target
		y[0]++
		//omp:target update from(y)
		//omp:target update from(y) // want duplicate-transfer y 1
	}
}

func duplicateCopiesBackMended() {
	y := ramp()
	//omp:target data map(to: y)
	{
		//omp:target
		y[0]++
		//omp:target update from(y)
	}
}

func mappedInLoop() {
	x := ramp()
	for range 4 {
		//omp:target map(to: x) map(tofrom: sink) // want duplicate-transfer x 3; repeated-allocation x 3
		sink += x[0]
	}
}

func mappedInLoopMended() {
	x := ramp()
	//omp:target data map(to: x)
	for range 4 {
		//omp:target map(to: x) map(tofrom: sink)
		sink += x[0]
	}
}

func roundTrips() {
	y := ramp()
	for range 4 {
		//omp:target // want repeated-allocation y 3; round-trip y 3
		for i := range y {
			y[i]++
		}
	}
}

// Only the footprint is copied, and that is too small to be waste. The allocation has the size of y.
func smallFootprint() {
	y := ramp()
	for range 4 {
		//omp:target // want repeated-allocation y 3
		y[0]++
	}
}

func roundTripsMended() {
	y := ramp()
	//omp:target data map(tofrom: y)
	for range 4 {
		//omp:target
		for i := range y {
			y[i]++
		}
	}
}

func unchangedCopyBack() {
	x := ramp()
	//omp:target map(tofrom: x) map(tofrom: sink) // want round-trip x 1
	sink += x[0]
}

func unchangedCopyBackMended() {
	x := ramp()
	//omp:target map(to: x) map(tofrom: sink)
	sink += x[0]
}

func repeatedAllocations() {
	tmp := ramp()
	for range 4 {
		//omp:target map(alloc: tmp) // want repeated-allocation tmp 3
		tmp[0] = 1
	}
}

func repeatedAllocationsMended() {
	tmp := ramp()
	//omp:target data map(alloc: tmp)
	for range 4 {
		//omp:target map(alloc: tmp)
		tmp[0] = 1
	}
}

func unusedAllocation() {
	x, spare := ramp(), ramp()
	_ = spare
	//omp:target map(to: x) map(alloc: spare) map(tofrom: sink) // want unused-allocation spare 1
	sink += x[0]
}

func unusedAllocationMended() {
	x, spare := ramp(), ramp()
	_ = spare
	//omp:target map(to: x) map(tofrom: sink)
	sink += x[0]
}

func overwrittenTransfer() {
	x := ramp()
	//omp:target data map(to: x) // want unused-transfer x 1
	{
		x[0] = 0
		//omp:target update to(x)
		//omp:target map(tofrom: sink)
		sink += x[0]
	}
}

func overwrittenTransferMended() {
	x := ramp()
	//omp:target data map(alloc: x)
	{
		x[0] = 0
		//omp:target update to(x)
		//omp:target map(tofrom: sink)
		sink += x[0]
	}
}

func lateTransfer() {
	x := ramp()
	//omp:target data map(to: x)
	{
		//omp:target map(tofrom: sink)
		sink += x[0]
		x[0] = 0
		//omp:target update to(x) // want unused-transfer x 1
	}
}

func lateTransferMended() {
	x := ramp()
	//omp:target data map(to: x)
	{
		//omp:target map(tofrom: sink)
		sink += x[0]
		x[0] = 0
	}
}

// The same bytes go in each time, and must, as the kernel changes them.
func resetEachTime() {
	counts := make([]int, n)
	//omp:target data map(alloc: counts)
	for range 4 {
		//omp:target update to(counts)
		//omp:target
		counts[0]++
	}
}
