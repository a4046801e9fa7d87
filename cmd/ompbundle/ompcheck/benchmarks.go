package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"unsafe"

	"github.com/omptarget-go/omptarget/cmd/ompbundle/internal/bare"
	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/target"
)

// benchmarks lists the benchmarks, each of which runs as one step. They use the
// runtime through package target, as a program would.
var benchmarks = []struct {
	name string
	run  func(*harness)
}{
	{"pinned", func(r *harness) { r.transfers(true) }},
	{"pageable", func(r *harness) { r.transfers(false) }},
	{"kernels", func(r *harness) { r.launches(); r.regions() }},
	{"staging", (*harness).staging},
	{"directives", (*harness).directives},
}

// The report finds the measurements that it checks against goals by these
// names.
const (
	pinnedWork  = "pinned"
	launchWork  = "launch and wait"
	stagingWork = "staged"
)

// sizes returns the sizes to measure. A short run leaves out those above 1 MiB.
func (r *harness) sizes(all ...int) []int {
	return slices.DeleteFunc(all, func(size int) bool { return r.short && size > 1<<20 })
}

func allocate[T any](r *harness, d *target.Device, kind target.Kind, n int) []T {
	if r.err != nil {
		return nil
	}
	s, err := target.Allocate[T](d, kind, n)
	r.check(err)
	return s
}

// copies returns the timers for an upload and a download through the runtime.
func (r *harness) copies(host *target.Device, here []byte, device *target.Device, there []byte) (up, down timer) {
	return r.repeat(func() error { return target.Copy(device, there, host, here) }),
		r.repeat(func() error { return target.Copy(host, here, device, there) })
}

// roundTrip checks that the upload and download being timed really move the
// bytes.
func (r *harness) roundTrip(host []byte, up, down timer) {
	_, _ = rand.NewChaCha8([32]byte{byte(rand.N(256))}).Read(host) // It never fails.
	want := bytes.Clone(host)
	up(1)
	clear(host)
	down(1)
	if !bytes.Equal(host, want) {
		r.check(fmt.Errorf("%d bytes have changed on their way to the device and back", len(host)))
	}
}

// transfers compares copies through the runtime with bare copies, from pinned
// or pageable host memory.
func (r *harness) transfers(pinned bool) {
	sizes := r.sizes(4<<10, 64<<10, 1<<20, 16<<20, 128<<20)
	largest, work := slices.Max(sizes), "pageable"
	there := allocate[byte](r, r.device, target.DeviceMemory, largest)
	var bareThere uintptr
	r.bare(func() { bareThere = r.gpu.Alloc(largest) })
	var here, bareHere []byte
	if pinned {
		work, here = pinnedWork, allocate[byte](r, r.device, target.HostMemory, largest)
		r.bare(func() { bareHere = r.gpu.AllocPinned(largest) })
	} else {
		here = make([]byte, largest)
		bareHere = here
	}
	for _, size := range sizes {
		if r.err != nil {
			return
		}
		up, down := r.copies(r.host, here[:size], r.device, there[:size])
		bareUp := r.repeatBare(func() { r.gpu.Upload(bareThere, bareHere[:size], pinned) })
		bareDown := r.repeatBare(func() { r.gpu.Download(bareHere[:size], bareThere, pinned) })
		r.roundTrip(here[:size], up, down)
		r.roundTrip(bareHere[:size], bareUp, bareDown)
		r.compare(work+" upload", size, up, bareUp)
		r.compare(work+" download", size, down, bareDown)
	}
}

// staging compares two runtimes. One copies all pageable memory through staging
// buffers, and the other copies it all directly.
func (r *harness) staging() {
	always, never := r.settings, r.settings
	always.CUDAStageFrom, always.AMDGPULockFrom = 1, envcfg.Unlimited
	never.CUDAStageFrom, never.AMDGPULockFrom = envcfg.Unlimited, 1
	stagedHost, staged := r.open(always)
	directHost, direct := r.open(never)

	sizes := r.sizes(32<<10, 64<<10, 128<<10, 256<<10, 512<<10, 1<<20, 2<<20, 4<<20, 16<<20, 64<<20)
	largest := slices.Max(sizes)
	here := make([]byte, largest)
	stagedThere, directThere := allocate[byte](r, staged, target.DeviceMemory, largest), allocate[byte](r, direct, target.DeviceMemory, largest)
	for _, size := range sizes {
		if r.err != nil {
			return
		}
		up, down := r.copies(stagedHost, here[:size], staged, stagedThere[:size])
		directUp, directDown := r.copies(directHost, here[:size], direct, directThere[:size])
		r.roundTrip(here[:size], up, down)
		r.roundTrip(here[:size], directUp, directDown)
		r.compare(stagingWork+" upload", size, up, directUp)
		r.compare(stagingWork+" download", size, down, directDown)
	}
}

// launches compares the time to launch an empty kernel and wait for it.
func (r *harness) launches() {
	kernel := target.ImageKernel[bare.Step](r.image, bare.Kernel)
	r.compare(launchWork, 0,
		r.repeat(func() error { return kernel.Launch(r.device, bare.Step{}) }),
		r.repeatBare(func() { r.gpu.Launch(1, 1, bare.Step{}) }))
}

// regions times a whole target region, which maps two arrays, runs a kernel and
// copies one array back. The baseline allocates its device memory beforehand.
func (r *harness) regions() {
	type parameters struct {
		Y, X      *uint32
		N, Factor uint32
	}
	const threads, factor = 256, 3
	kernel := target.ImageKernel[parameters](r.image, bare.Kernel)
	for _, size := range r.sizes(4<<10, 256<<10, 16<<20) {
		n := size / 4
		teams := min(n/threads, r.device.Info().Teams)
		if r.short {
			teams = 1
		}
		x, y := make([]uint32, n), make([]uint32, n)
		xBytes, yBytes := raw.View(unsafe.Pointer(&x[0]), uintptr(size)), raw.View(unsafe.Pointer(&y[0]), uintptr(size))
		args := bare.Step{N: uint32(n), Factor: factor}
		r.bare(func() { args.X, args.Y = r.gpu.Alloc(size), r.gpu.Alloc(size) })

		ours := r.repeat(func() error {
			return kernel.Launch(r.device, parameters{&y[0], &x[0], uint32(n), factor},
				target.Slice(target.To, x), target.Slice(target.ToFrom, y), target.Teams(teams), target.Threads(threads))
		})
		base := r.repeatBare(func() {
			r.gpu.Upload(args.X, xBytes, false)
			r.gpu.Upload(args.Y, yBytes, false)
			r.gpu.Launch(teams, threads, args)
			r.gpu.Download(yBytes, args.Y, false)
		})
		for i := range x {
			x[i], y[i] = uint32(i), 1
		}
		ours(1)
		base(1)
		for i, got := range y {
			if want := (factor+x[i])*factor + x[i]; got != want && r.err == nil {
				r.err = fmt.Errorf("after a region of %d elements in each way, y[%d] is %d, want %d", n, i, got, want)
			}
		}
		r.compare("region", 3*size, ours, base)
	}
}
