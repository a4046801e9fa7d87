package amdgpu_test

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/omptarget-go/omptarget/internal/runtime/pluginlayer"
	"github.com/omptarget-go/omptarget/internal/runtime/site"
	"github.com/omptarget-go/omptarget/internal/testutil/standin"
	"github.com/omptarget-go/omptarget/plugins/amdgpu"
	"github.com/omptarget-go/omptarget/rtl"
)

const (
	final       = "any more"
	finalForAll = "this process can use no AMD GPU any more"
)

// failures are the ways in which work can go wrong on a GPU, by what the error says of them.
var failures = map[string]func(*standin.HSA){
	"hardware queue":  func(h *standin.HSA) { h.QueueError(0x1016) },
	"memory fault":    (*standin.HSA).MemoryFault,
	"copy has failed": (*standin.HSA).FailCopy,
}

func onEachFailure(t *testing.T, body func(r *rig, says string, inject func())) {
	for says, inject := range failures {
		t.Run(says, func(t *testing.T) {
			on(t, standin.ROCr{GPUs: 2}, func(r *rig) {
				r.IgnoreLeaks()
				body(r, says, func() { inject(r.HSA) })
			})
		})
	}
}

func TestFailureReachesEveryWaiter(t *testing.T) {
	onEachFailure(t, func(r *rig, says string, inject func()) {
		r.cfg.AMDGPUQueues = 1
		launch, there := r.bare(), r.alloc(100)
		input, pinned, staged := r.pinned(random(100)), r.pinned(make([]byte, 100)), make([]byte, 100)
		locked, unrelated := make([]byte, mib), random(100)
		_, err := r.gpu(0).(rtl.Locker).Lock(unrelated)
		r.ok(err)
		failing, follower, bystander := r.queue(), r.queue(), r.queue()

		r.Hold()
		r.ok(failing.Upload(there, input))
		r.ok(failing.Launch(launch))
		marker, err := failing.Record()
		r.ok(err)
		r.ok(failing.Download(pinned, there))
		r.ok(follower.After(marker))
		r.ok(follower.Download(pageable(staged), there))
		r.ok(follower.Download(pageable(locked), r.alloc(mib)))
		r.ok(bystander.Launch(launch))
		var waiters sync.WaitGroup
		for _, wait := range []func(context.Context) error{failing.Wait, marker.Wait, follower.Wait, bystander.Wait} {
			waiters.Go(func() { r.fails(wait(context.Background()), nil, says, "GPU-", final) })
		}
		inject()
		r.Release()
		waiters.Wait()

		r.fails(marker.Wait(context.Background()), nil, says)
		marker.Release()
		r.fails(bystander.Wait(context.Background()), nil, "kernel bare did not end", says)
		r.sameBytes("what downloads write after a failure", slices.Concat(pinned.Bytes, staged, locked), make([]byte, 200+mib))
		r.ok(r.gpu(0).(rtl.Locker).Unlock(unrelated))
		same(r, "locked", []bool{r.Locked(locked), r.Locked(unrelated)}, []bool{true, false})

		r.fails(failing.Launch(launch), nil, says)
		r.fails(r.queue().Upload(there, input), nil, says)
		_, err = r.gpu(0).Alloc(rtl.DeviceMemory, 1)
		r.fails(err, nil, says)
		_, err = amdgpu.Provider().New(r.cfg).Open(0)
		r.fails(err, nil, says)
	})
}

func TestOnlyAMemoryFaultCostsTheOtherGPUs(t *testing.T) {
	onEachFailure(t, func(r *rig, says string, inject func()) {
		launch, there, input, failing := r.bare(), r.alloc(100), r.pinned(random(100)), r.queue()
		other, q := r.allocOn(1, rtl.DeviceMemory, mib), r.queueOn(1)
		r.ok(q.CopyFromPeer(other, r.gpu(0), there, 100)) // One that has ended ties nothing.
		r.wait(q)
		r.Hold()
		r.ok(errors.Join(failing.Upload(there, input), failing.Launch(launch), failing.Download(input, there)))
		inject()
		r.Release()
		r.fails(failing.Wait(context.Background()), nil, says, final)

		got := make([]byte, mib)
		err := cmp.Or(q.Upload(other, pageable(random(mib))), q.Download(pageable(got), other), q.Wait(context.Background()))
		if says == "memory fault" {
			r.fails(err, nil, says, finalForAll)
			return
		}
		r.ok(err)
		r.sameBytes("a round trip through the other GPU", got, random(mib))
		same(r, "locked", r.Locked(got), false)
		r.fails(q.CopyFromPeer(other, r.gpu(0), there, 100), nil, says)
		r.wait(q)
	})
}

func TestPendingCopyBetweenGPUsTiesTheirFates(t *testing.T) {
	on(t, standin.ROCr{GPUs: 2}, func(r *rig) {
		r.IgnoreLeaks()
		launch, there, failing := r.bare(), r.alloc(100), r.queue()
		other, result, q := r.allocOn(1, rtl.DeviceMemory, 100), r.pinned(make([]byte, 100)), r.queueOn(1)
		r.Hold()
		r.QueueError(0x1016)
		r.ok(failing.Launch(launch))
		r.ok(failing.CopyFromPeer(there, r.gpu(1), other, 100)) // It blocks the other GPU's engine.
		r.ok(q.Download(result, other))
		r.Release()
		r.fails(q.Wait(context.Background()), nil, "hardware queue", finalForAll)
	})
}

func TestFailureEndsTheWaitForRoom(t *testing.T) {
	for _, what := range []string{"launches", "copies"} {
		t.Run(what, func(t *testing.T) {
			onEachFailure(t, func(r *rig, says string, inject func()) {
				r.cfg.AMDGPUQueueSize = 64
				launch, there, input, q := r.bare(), r.alloc(200), r.pinned(random(100)), r.queue()
				r.Hold()
				r.ok(q.Upload(there, input))
				r.ok(q.Launch(launch))
				inject()
				time.AfterFunc(20*time.Millisecond, r.Release)
				var err error
				for accepted := 0; err == nil; accepted++ {
					if what == "launches" {
						err = q.Launch(launch)
					} else {
						err = q.Copy(there+100, there, 100)
						if accepted > 32 {
							r.Fatal("ROCr would be waiting for room by now, and never return")
						}
					}
				}
				r.fails(err, nil, says)
				r.fails(q.Wait(context.Background()), nil, says)
			})
		})
	}
}

func TestFailedCopyThatNobodyWaitsForIsFound(t *testing.T) {
	on(t, standin.ROCr{}, func(r *rig) {
		r.IgnoreLeaks()
		there, input, idle := r.alloc(200), r.pinned(random(100)), r.queue()
		r.Hold()
		r.FailCopy()
		r.ok(idle.Upload(there, input))
		r.ok(idle.Upload(there, input)) // It blocks the GPU's engine for uploads.

		r.plugin, r.drivers = nil, map[int]rtl.Driver{}
		own, other := r.alloc(100), r.queue() // of another runtime
		r.ok(other.Upload(own, input))
		r.Release()
		r.fails(other.Wait(context.Background()), nil, "copy has failed")
	})
}

// The caller may reuse its memory when a wait returns, so a download that can still run must be over.
func TestFailedWaitLeavesNoCopyRunning(t *testing.T) {
	on(t, standin.ROCr{}, func(r *rig) {
		r.IgnoreLeaks()
		launch, failing := r.bare(), r.queue()
		there, result, healthy := r.alloc(100), r.pinned(make([]byte, 100)), r.queue()
		r.Write(uintptr(there), random(100))
		r.OnDispatch(func(standin.Dispatch) error {
			r.Hold()
			return cmp.Or(healthy.Download(result, there), errors.New("trap"))
		})
		r.ok(failing.Launch(launch))
		r.fails(failing.Wait(context.Background()), nil, "kernel bare did not end", "HSA_STATUS_ERROR_EXCEPTION")
		time.AfterFunc(5*time.Millisecond, r.Release)
		r.fails(healthy.Wait(context.Background()), nil, final)
		r.sameBytes("the download", result.Bytes, random(100))
	})
}

// tour uses all of the plugin, and leaves nothing behind whatever fails.
func tour(r *rig, image []byte) (err error) {
	also := func(undo func() error) { err = errors.Join(err, undo()) }
	plugin := amdgpu.Provider().New(r.cfg)
	var devices [2]*pluginlayer.Device
	var memory [2][3]rtl.Ptr
	for i := range devices {
		devices[i], err = pluginlayer.Open(plugin, i, r.cfg)
		if err != nil {
			return err
		}
		defer also(devices[i].Close)
		for kind := range rtl.Kind(3) {
			memory[i][kind], err = devices[i].Alloc(kind, 64<<10, site.Site{})
			if err != nil {
				return err
			}
		}
	}
	d, x, y := devices[0], memory[0][rtl.DeviceMemory], memory[0][rtl.SharedMemory]
	m, err := d.Load(image)
	if err != nil {
		return err
	}
	f, err := m.Function("probe_step")
	if err != nil {
		return err
	}
	_, _, err = m.Variable("probe_bias")
	if err != nil {
		return err
	}
	locked, large, small := make([]byte, 20_000), make([]byte, 40_000), make([]byte, 20_000)
	_, err = d.Lock(locked)
	if err != nil {
		return err
	}
	var s pluginlayer.Stream
	s.Bind(d)
	peer := memory[1][rtl.DeviceMemory]
	r.Write(uintptr(peer), random(len(large)))
	for _, do := range []func() error{
		func() error { return s.Copy(x, devices[1], peer, uintptr(len(large))) },
		func() error { return s.Fill(y, 1, 64<<10) },
		func() error {
			return s.Launch(&rtl.Launch{Function: f, Teams: 1, Threads: 1, Args: bytesOf(&step{y, x, 10_000, 0})})
		},
		func() error { return s.Download(large, y, 0) },
		func() error { return s.Download(small, y, 0) },
		func() error { return s.Download(locked, y, 0) },
	} {
		if err == nil {
			err = do()
		}
	}
	err = cmp.Or(err, s.Wait(context.Background()))
	if err == nil {
		want := random(len(large))
		r.sameBytes("the results", slices.Concat(large, small, locked), slices.Concat(want, want[:20_000], want[:20_000]))
	}
	return err
}

func TestEveryCallFailsInTurn(t *testing.T) {
	image := probeImage(t)
	on(t, withProbes(t, standin.ROCr{GPUs: 2, Eager: true}), func(r *rig) {
		r.cfg.AMDGPUSignals, r.cfg.AMDGPULockFrom = 1, 30_000
		r.ok(tour(r, image))
		absorbed := map[string]int{}
		for n := 1; ; n++ {
			r.HSA.Fail("", n, 0x1000)
			err := tour(r, image)
			failed := r.HSA.Failed()
			switch {
			case failed == "":
				r.ok(err)
				r.Logf("%d calls failed, of which these cost nothing: %v", n-1, absorbed)
				return
			case err == nil:
				absorbed[failed]++
			default:
				r.fails(err, nil, failed)
			}
			if live := r.Live(); len(live) > 0 {
				r.Fatalf("after call %d, of %s, has failed with %v, this is left: %q", n, failed, err, live)
			}
		}
	})
}
