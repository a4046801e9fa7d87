package amdgpu_test

import (
	"maps"
	"testing"

	"github.com/omptarget-go/omptarget/internal/testutil/harness"
	"github.com/omptarget-go/omptarget/internal/testutil/standin"
	"github.com/omptarget-go/omptarget/plugins/amdgpu"
	"github.com/omptarget-go/omptarget/rtl"
	"github.com/omptarget-go/omptarget/target"
)

const (
	storeCall   = "hsa_signal_store_screlease" // resets a signal, or rings a doorbell
	loadCall    = "hsa_signal_load_scacquire"
	reserveCall = "hsa_queue_add_write_index_relaxed"
	pointerCall = "hsa_amd_pointer_info"
)

// A workload ends in one wait. Its calls are all others that it makes in steady state, but
// for a look at the read index each time round a hardware queue.
type workload struct {
	name    string
	calls   map[string]int
	prepare func(*rig) func()
}

var workloads = []workload{
	{"launch", map[string]int{storeCall: 2, reserveCall: 1}, func(r *rig) func() {
		launch, q := r.launchOf(r.load(probeImage(r)), "probe_step", bytesOf(&step{})), r.queue()
		return func() { r.quietly(q.Launch(launch), q) }
	}},
	{"pinned copy", map[string]int{storeCall: 1, copyCall: 1}, func(r *rig) func() {
		return uploading(r, r.pinned(random(4096)))
	}},
	{"staged copy", map[string]int{pointerCall: 1, storeCall: 1, copyCall: 1}, func(r *rig) func() {
		return uploading(r, pageable(random(4096)))
	}},
	{"locked copy", map[string]int{pointerCall: 2, lockCall: 1, storeCall: 1, copyCall: 1, unlockCall: 1}, func(r *rig) func() {
		r.cfg.AMDGPULockFrom = 4096
		return uploading(r, pageable(random(4096)))
	}},
	{"region", map[string]int{pointerCall: 2, storeCall: 4, copyCall: 2, reserveCall: 1, loadCall: 1}, region},
}

// quietly is ok and wait without Helper, which allocates.
func (r *rig) quietly(err error, q rtl.Queue) {
	if err == nil {
		err = q.Wait(r.Context())
	}
	if err != nil {
		r.Fatal(err)
	}
}

func uploading(r *rig, data rtl.HostBuffer) func() {
	there, q := r.alloc(len(data.Bytes)), r.queue()
	return func() { r.quietly(q.Upload(there, data), q) }
}

// region maps two arrays, runs a kernel, and copies one back.
func region(r *rig) func() {
	rt, err := target.New(target.Config{Config: r.cfg, Providers: []rtl.Provider{amdgpu.Provider()}})
	r.ok(err)
	r.later(rt.Close)
	d, err := rt.Device(0)
	r.ok(err)
	type params struct {
		y, x      *[64]uint32
		n, factor uint32
	}
	kernel := target.ImageKernel[params](target.NewImage(probeImage(r)), "probe_step")
	p, runs := params{new([64]uint32), &[64]uint32{63: 1}, 64, 1}, uint32(0)
	return func() {
		err := kernel.Launch(d, p, target.Teams(1), target.Threads(1), target.Var(target.To, p.x), target.Var(target.ToFrom, p.y))
		runs++
		if err != nil || p.y[63] != runs {
			r.Fatalf("run %d gives %d, %v", runs, p.y[63], err)
		}
	}
}

func TestSteadyStateCosts(t *testing.T) {
	for _, w := range workloads {
		t.Run(w.name, func(t *testing.T) {
			on(t, withProbes(t, standin.ROCr{}), func(r *rig) {
				run := w.prepare(r)
				for range 100 {
					run()
				}
				// A wait may end early or time out, so the fewest show what the plugin asks for.
				fewest := r.during(run)
				for range 50 {
					calls := r.during(run)
					if calls[waitCall] < fewest[waitCall] {
						fewest = calls
					}
					for name := range calls {
						if w.calls[name] == 0 && name != waitCall && name != loadCall {
							r.Errorf("it calls %s", name)
						}
					}
				}
				want := maps.Clone(w.calls)
				want[waitCall] = 1
				same(r, "calls", fewest, want)
				if !harness.Race { // There a sync.Pool drops items.
					same(r, "Go allocations", testing.AllocsPerRun(100, run), 0)
				}
			})
		})
	}
}

// The times are mostly the stand-in's. The counts would be the same on a GPU, but for the waits:
// the stand-in ends one in eight early.
func BenchmarkSteadyState(b *testing.B) {
	for _, w := range workloads {
		b.Run(w.name, func(b *testing.B) {
			b.ReportAllocs()
			on(b, withProbes(b, standin.ROCr{Eager: true}), func(r *rig) {
				run := w.prepare(r)
				run()
				var all int
				calls := r.during(func() {
					for b.Loop() {
						run()
					}
				})
				for _, n := range calls {
					all += n
				}
				each := func(n int) float64 { return float64(n) / float64(b.N) }
				b.ReportMetric(each(all), "calls/op")
				b.ReportMetric(each(calls[waitCall]), "waits/op")
				b.ReportMetric(each(calls[allocateCall]+calls["hsa_signal_create"]+calls["hsa_queue_create"]), "driver-allocs/op")
			})
		})
	}
}
