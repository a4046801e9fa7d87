package amdgpu_test

import (
	"errors"
	"math"
	"testing"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/site"
	"github.com/omptarget-go/omptarget/internal/testutil/standin"
	"github.com/omptarget-go/omptarget/rtl"
)

const svmCall = "hsa_amd_svm_attributes_set"

// The behaviour of LLVM's PR 214754.
func TestHostAndSharedMemoryIsPooledAndPinned(t *testing.T) {
	on(t, standin.ROCr{}, func(r *rig) {
		d, s := r.device(0)
		there, err := d.Alloc(rtl.DeviceMemory, 2*mib, site.Site{})
		r.ok(err)
		for _, kind := range []rtl.Kind{rtl.HostMemory, rtl.SharedMemory} {
			const size = 3 * mib
			p, err := d.Alloc(kind, size, site.Site{})
			r.ok(err)
			again := r.during(func() {
				r.ok(d.Free(p, site.Site{}))
				p, err = d.Alloc(kind, size, site.Site{})
			})
			r.ok(err)
			same(r, "calls for a second allocation", again, map[string]int{})
			same(r, "the pinned map", d.Pinned(), []rtl.Pinned{{PinnedRegion: rtl.PinnedRegion{Host: uintptr(p), Size: size, Device: p}}})

			middle := raw.Bytes(p, size)[12345:][:2*mib]
			copy(middle, random(len(middle)))
			calls := r.during(func() { r.ok(s.Upload(there, middle, 0)) })
			same(r, "calls for a copy", calls, map[string]int{copyCall: 1, "hsa_signal_store_screlease": 1})
			r.wait(s)
			r.sameBytes("the upload", r.peek(there, len(middle)), middle)
			r.ok(d.Free(p, site.Site{}))
		}
	})
}

// The behaviour of LLVM's PR 215801.
func TestSharedMemoryComesFromSVM(t *testing.T) {
	on(t, standin.ROCr{GPUs: 2, Lock: standin.LockSVM}, func(r *rig) {
		r.gpu(0)
		for size, align := range map[int]rtl.Ptr{1: 4096, 5000: 8192, 3 << 16: 1 << 16, 2*mib + 1: 2 * mib, 3 << 24: 1 << 24} {
			var p rtl.Ptr
			same(r, "calls", r.during(func() { p = r.allocOn(0, rtl.SharedMemory, size) }), map[string]int{svmCall: 1})
			if !r.SVM(uintptr(p)) || !r.SVM(uintptr(p)+uintptr(size)-1) || p%align != 0 {
				r.Errorf("the %d bytes at %#x are not SVM for all GPUs, or not aligned to %#x", size, p, align)
			}
		}
		// Another device does not have this memory in its pinned map. A lock would change its attributes.
		shared := raw.Bytes(r.allocOn(0, rtl.SharedMemory, 2*mib), 2*mib)[100:]
		copy(shared, random(len(shared)))
		there, q := r.allocOn(1, rtl.DeviceMemory, len(shared)), r.queueOn(1)
		calls := r.during(func() { r.ok(q.Upload(there, pageable(shared))) })
		same(r, "copies, locks and allocations", []int{calls[copyCall], calls[lockCall], calls[allocateCall]}, []int{1, 0, 0})
		r.wait(q)
		r.sameBytes("the upload", r.peek(there, len(shared)), shared)

		r.HSA.Fail(svmCall, 1, 0x1000)
		_, err := r.gpu(0).Alloc(rtl.SharedMemory, 1)
		r.fails(err, nil, svmCall, "LIBOMPTARGET_AMDGPU_USE_SVM=0")
	})
}

func TestSharedMemoryFallsBackOnThePool(t *testing.T) {
	for name, rocr := range map[string]standin.ROCr{"switched off": {}, "unsupported": {NoSVM: true}, "no function": {Omit: []string{svmCall}}} {
		t.Run(name, func(t *testing.T) {
			on(t, rocr, func(r *rig) {
				r.cfg.AMDGPUUseSVM = name != "switched off"
				q, there := r.queue(), r.alloc(100)
				var p rtl.Ptr
				calls := r.during(func() { p = r.allocOn(0, rtl.SharedMemory, 100) })
				same(r, "calls", calls, map[string]int{allocateCall: 1, "hsa_amd_agents_allow_access": 1})
				copy(raw.Bytes(p, 100), random(100))
				r.ok(q.Copy(there, p, 100))
				r.wait(q)
				r.sameBytes("the copy", r.peek(there, 100), random(100))
			})
		})
	}
}

func TestBadAllocationsAndFrees(t *testing.T) {
	on(t, standin.ROCr{Memory: 8 * mib}, func(r *rig) {
		d := r.gpu(0)
		r.alloc(6 * mib)
		_, err := d.Alloc(rtl.DeviceMemory, 4*mib)
		r.fails(err, rtl.ErrOutOfMemory, "4 MiB of device memory")
		for _, kind := range []rtl.Kind{rtl.DeviceMemory, rtl.HostMemory, rtl.SharedMemory} {
			for _, size := range []uintptr{math.MaxInt / 4, math.MaxInt} {
				_, err = d.Alloc(kind, size)
				r.fails(err, rtl.ErrOutOfMemory)
			}
			r.fails(d.Free(kind, r.allocOn(0, kind, 512)+256, 256), rtl.ErrNotAllocated)
		}
	})
}

func TestPeersGetAccessWhenACopyNeedsIt(t *testing.T) {
	const allow = "hsa_amd_agents_allow_access"
	on(t, standin.ROCr{GPUs: 3}, func(r *rig) {
		src, dst, q := r.allocOn(2, rtl.DeviceMemory, 8192), r.alloc(8192), r.queue()
		r.Write(uintptr(src), random(8192))
		same(r, "grants before a copy", r.Calls(allow), 0)

		r.HSA.Fail(allow, 1, 0x1008)
		r.fails(q.CopyFromPeer(dst, r.gpu(2), src, 1), errors.ErrUnsupported)
		for _, half := range []rtl.Ptr{4096, 0} {
			r.ok(q.CopyFromPeer(dst+half, r.gpu(2), src+half, 4096))
		}
		r.wait(q)
		same(r, "grants", r.Calls(allow), 1+2)
		r.sameBytes("the copy", r.peek(dst, 8192), random(8192))
	})
}
