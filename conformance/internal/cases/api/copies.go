//go:build ompgo

package api

import (
	"context"
	"slices"
	"time"

	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/target"
)

// The routines that copy and fill memory.
func init() {
	suite.Add(suite.Case{
		Upstream: "offload/test/api/omp_target_memcpy_async1.c",
		Commit:   "b38e18e42eba72c62634634f3d5cf863f1cfc167",
		About:    "Asynchronous copies take data to an offset in device memory and back.",
		Run:      asyncRoundTrip,
	}, suite.Case{
		Upstream: "offload/test/api/omp_target_memcpy_async2.c",
		Commit:   "c041b179b9c0ecd706b0405aca8ca1c9e755b831",
		About:    "An asynchronous copy waits for the host tasks that it depends on, and a later one for it.",
		Run:      orderedCopy,
	}, suite.Case{
		Upstream: "offload/test/api/omp_target_memcpy_rect_async1.c",
		Commit:   "e3147101654d937f1ccb7369888ee552291f3770",
		About:    "An asynchronous copy moves a block between arrays of different shapes.",
		Differs:  "Go has no query for the most dimensions, so three are copied in each direction that upstream asks about.",
		Run:      asyncRect,
	}, suite.Case{
		Upstream: "offload/test/api/omp_target_memcpy_rect_async2.c",
		Commit:   "548ebb42a933f570994a62a858c4a47b55e5d775",
		About:    "An asynchronous copy of a block keeps its place among the host tasks that depend on its memory.",
		Run:      orderedRect,
	}, suite.Case{
		Upstream: "offload/test/api/omp_target_memset.c",
		Commit:   "492d65f2bb5cea2ae3492cf8634684aeb8146b54",
		About:    "Memset sets every byte of device memory that it is given, and no other.",
		Run:      memset,
	}, suite.Case{
		Upstream: "offload/test/offloading/d2d_memcpy.c",
		Commit:   "a82ad27afa302005a1e6a08cb6b7b8ce5bdcb2f2",
		About:    "What a kernel wrote on one device is copied to another, for a kernel there.",
		Needs:    suite.Kernels | suite.TwoDevices, Run: func(t *suite.T) { peerCopy(t, t.Other) },
	}, suite.Case{
		Upstream: "offload/test/offloading/d2d_memcpy.c",
		Commit:   "a82ad27afa302005a1e6a08cb6b7b8ce5bdcb2f2",
		Variant:  "one device", About: "The same copy works within one device.",
		Needs: suite.Kernels, Run: func(t *suite.T) { peerCopy(t, t.Dev) },
	}, suite.Case{
		Upstream: "offload/test/offloading/d2d_memcpy_sync.c",
		Commit:   "f24d1f94bf290a9a3476449b849a674ec09f00d5",
		About:    "A copy between devices works when an AMD GPU stages no copy, however small.",
		Env:      []string{"LIBOMPTARGET_AMDGPU_MAX_ASYNC_COPY_BYTES=0"},
		Needs:    suite.Kernels | suite.TwoDevices, Run: func(t *suite.T) { peerCopy(t, t.Other) },
	})
}

func repeat(v int32, n int) []int32 { return slices.Repeat([]int32{v}, n) }

func countFrom(first int32, n int) []int32 {
	return suite.Make(n, func(i int) int32 { return first + int32(i) })
}

// onDevice returns device memory that holds the values.
func onDevice(t *suite.T, values []int32) []int32 {
	there := suite.Allocate[int32](t, t.Dev, target.DeviceMemory, len(values))
	t.Must(target.Copy(t.Dev, there, t.Runtime.Host(), values))
	return there
}

// read returns the values in memory of d.
func read(t *suite.T, d *target.Device, there []int32) []int32 {
	values := repeat(-1, len(there))
	t.Must(target.Copy(t.Runtime.Host(), values, d, there))
	return values
}

func asyncRoundTrip(t *suite.T) {
	there, sent, back := onDevice(t, repeat(-7, 130)), countFrom(0, 128), make([]int32, 128)
	var g target.Group
	t.Must(target.Copy(t.Dev, there[1:], t.Runtime.Host(), sent, target.NoWait(&g)))
	t.Must(g.Wait(context.Background()))
	t.Must(target.Copy(t.Runtime.Host(), back, t.Dev, there[1:129], target.NoWait(&g)))
	t.Must(g.Wait(context.Background()))
	suite.Equal(t, "what came back", back, sent)
	suite.Equal(t, "the device's memory", read(t, t.Dev, there), slices.Concat(repeat(-7, 1), sent, repeat(-7, 1)))
}

// amongTasks checks 128 elements of device memory after these have written its start, in
// turn: host tasks with 128 ones and 64 twos, the routine that start enqueues, and a host
// task with 16 fours. A further task fills the routine's source with 101, 102 and so on.
func amongTasks(t *suite.T, want []int32, start func(there, source []int32, clauses ...target.Clause) error) {
	there, source := onDevice(t, repeat(0, 128)), make([]int32, 128)
	// The pauses let a task that does not wait overtake.
	const pause = 5 * time.Millisecond
	upload := func(after time.Duration, values []int32) func() error {
		return func() error {
			time.Sleep(after)
			return target.Copy(t.Dev, there, t.Runtime.Host(), values)
		}
	}
	for _, delays := range [][2]time.Duration{{pause, 0}, {0, pause}} {
		clear(source)
		var g target.Group
		t.Must(g.Go(upload(delays[0], repeat(1, 128)), target.Depend(target.Out, there)))
		t.Must(g.Go(upload(0, repeat(2, 64)), target.Depend(target.InOut, there)))
		t.Must(g.Go(func() error {
			time.Sleep(delays[1])
			copy(source, countFrom(101, len(source)))
			return nil
		}, target.Depend(target.Out, source)))
		t.Must(start(there, source, target.NoWait(&g), target.Depend(target.InOut, there), target.Depend(target.In, source)))
		t.Must(g.Go(upload(0, repeat(4, 16)), target.Depend(target.In, there)))
		t.Must(g.Wait(context.Background()))
		suite.Equal(t, "the device's memory", read(t, t.Dev, there), want)
	}
}

func orderedCopy(t *suite.T) {
	amongTasks(t, slices.Concat(repeat(4, 16), countFrom(117, 16), repeat(2, 32), repeat(1, 64)),
		func(there, source []int32, clauses ...target.Clause) error {
			return target.Copy(t.Dev, there, t.Runtime.Host(), source[:32], clauses...)
		})
}

// copyBlock copies from the origin of a 2×3×4 array to that of a 3×4×5 one.
func copyBlock(to *target.Device, dst []int32, from *target.Device, src []int32, volume []int, clauses ...target.Clause) error {
	return target.CopyRect(target.Array[int32]{Device: to, Data: dst, Shape: []int{3, 4, 5}},
		target.Array[int32]{Device: from, Data: src, Shape: []int{2, 3, 4}}, volume, clauses...)
}

func asyncRect(t *suite.T) {
	host := t.Runtime.Host()
	place := func(d *target.Device, values []int32) []int32 {
		if d.IsHost() {
			return values
		}
		return onDevice(t, values)
	}
	for _, way := range []struct {
		name     string
		to, from *target.Device
	}{{"to the device", t.Dev, host}, {"from the device", host, t.Dev}, {"within the host", host, host}} {
		dst, src := place(way.to, repeat(0, 128)), place(way.from, countFrom(1, 128))
		var g target.Group
		t.Must(copyBlock(way.to, dst, way.from, src, []int{1, 2, 3}, target.NoWait(&g)))
		t.Must(g.Wait(context.Background()))
		suite.Equal(t, "the array after a copy "+way.name, read(t, way.to, dst), slices.Concat([]int32{1, 2, 3, 0, 0, 5, 6, 7}, repeat(0, 120)))
	}
}

func orderedRect(t *suite.T) {
	// The last task covers the block's first plane. The second starts at element 20.
	amongTasks(t, slices.Concat(repeat(4, 16), repeat(2, 4), []int32{113, 114, 115, 2, 2, 117, 118, 119}, repeat(2, 36), repeat(1, 64)),
		func(there, source []int32, clauses ...target.Clause) error {
			return copyBlock(t.Dev, there, t.Runtime.Host(), source, []int{2, 2, 3}, clauses...)
		})
}

func memset(t *suite.T) {
	there, back := onDevice(t, countFrom(1, 130)), countFrom(1, 128)
	t.Must(target.Memset(t.Dev, there, 0))
	var g target.Group
	t.Must(target.Copy(t.Runtime.Host(), back, t.Dev, there[1:129], target.NoWait(&g)))
	t.Must(g.Wait(context.Background()))
	suite.Equal(t, "the memory after zeros", back, repeat(0, 128))

	t.Must(target.Memset(t.Dev, there[3:100], 0x5a))
	suite.Equal(t, "the memory after a part was set", read(t, t.Dev, there), slices.Concat(repeat(0, 3), repeat(0x5a5a5a5a, 97), repeat(0, 30)))
}

func peerCopy(t *suite.T, peer *target.Device) {
	const n = 128
	src, dst := onDevice(t, repeat(0, n)), suite.Allocate[int32](t, peer, target.DeviceMemory, n)
	t.Must(target.Memset(peer, dst, 0))
	//omp:target teams distribute parallel for device(t.Dev.Num()) is_device_ptr(src)
	for i := range src {
		src[i] = int32(i + 1000*(1+target.DeviceNum()))
	}
	t.Must(target.Copy(peer, dst, t.Dev, src))
	result := make([]int32, n)
	//omp:target teams distribute parallel for device(peer.Num()) is_device_ptr(dst) map(from: result)
	for i := range dst {
		result[i] = dst[i] + int32(100_000*(1+target.DeviceNum()))
	}
	suite.Equal(t, "the values, which each device has signed", result, countFrom(int32(1000*(1+t.Dev.Num())+100_000*(1+peer.Num())), n))
}
