package cuda_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"testing"

	"github.com/omptarget-go/omptarget/conformance"
	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/testutil/harness"
	"github.com/omptarget-go/omptarget/internal/testutil/standin"
	"github.com/omptarget-go/omptarget/rtl"
	"github.com/omptarget-go/omptarget/target"
)

func (r *rig) load(d driver, image []byte) rtl.Module {
	r.Helper()
	m, err := d.Load(image)
	r.ok(err)
	r.later(m.Unload)
	return m
}

func (r *rig) function(m rtl.Module, name string) rtl.Function {
	r.Helper()
	f, err := m.Function(name)
	r.ok(err)
	return f
}

// step launches probe_step to add n words of x to y.
func step(f rtl.Function, y, x rtl.Ptr, n uint32) *rtl.Launch {
	args, _ := binary.Append(nil, binary.NativeEndian, []uint64{uint64(y), uint64(x), 1<<32 | uint64(n)})
	return &rtl.Launch{Teams: 1, Threads: 1, Function: f, Args: args}
}

func TestCubinRuns(t *testing.T) {
	machine, ptx := withProbes(t, standin.CUDA{Arch: 86})
	cubin := standin.Cubin(t, ptx, "sm_80")
	on(t, machine, func(r *rig) {
		d := r.open(0)
		m, q, y := r.load(d, append([]byte{0}, cubin...)[1:]), r.queue(d), r.alloc(d, rtl.DeviceMemory, 8) // not aligned
		bias, _, err := m.Variable("probe_bias")
		r.ok(errors.Join(err, q.Fill(y, 1, 8), q.Launch(step(r.function(m, "probe_step"), y, bias, 2))))
		r.wait(q)
		r.holds(y, []byte{8, 1, 1, 1, 12, 1, 1, 1})
	})
}

func TestStackLimitOnlyGrows(t *testing.T) {
	machine, ptx := withProbes(t, standin.CUDA{})
	on(t, machine, func(r *rig) {
		d := r.open(0)
		q, y := r.queue(d), r.alloc(d, rtl.DeviceMemory, 8)
		f := r.function(r.load(d, ptx), "probe_step")
		for _, c := range []struct{ stack, gets, sets int }{{0, 0, 0}, {512, 1, 0}, {16 * kib, 2, 1}, {16 * kib, 2, 1}, {2 * kib, 2, 1}} {
			l := step(f, y, y, 0)
			l.Stack = uintptr(c.stack)
			r.ok(q.Launch(l))
			r.wait(q)
			if gets, sets := r.cu.Calls("cuCtxGetLimit"), r.cu.Calls("cuCtxSetLimit"); gets != c.gets || sets != c.sets {
				r.Errorf("after a stack of %d the limit was read %d times and set %d, want %d and %d", c.stack, gets, sets, c.gets, c.sets)
			}
		}
	})
}

func TestWrongImageNamesBothTargets(t *testing.T) {
	machine, ptx := withProbes(t, standin.CUDA{Arch: 86})
	retarget := func(to string) []byte { return bytes.Replace(ptx, []byte(".target sm_70"), []byte(".target "+to), 1) }
	images := map[string][]byte{
		"PTX for sm_90":          retarget("sm_90"),
		"PTX for sm_80a":         retarget("sm_80a"),
		"a cubin for sm_75":      standin.Cubin(t, ptx, "sm_75"),
		"a cubin for sm_89":      standin.Cubin(t, ptx, "sm_89"),
		"a cubin for sm_120":     standin.Cubin(t, ptx, "sm_120"),
		"code object for gfx942": standin.AMDGCN(t, []byte(conformance.ProbeSource), "gfx942"),
		"neither PTX":            []byte("// .target sm_70"),
		"nor a fat binary":       nil,
	}
	on(t, machine, func(r *rig) {
		d := r.open(0)
		for what, image := range images {
			_, err := d.Load(image)
			fails(r, err, rtl.ErrWrongImage, what, "the device is sm_86")
		}
	})
}

func TestTruncatedImageNeverReachesTheDriver(t *testing.T) {
	machine, ptx := withProbes(t, standin.CUDA{})
	cubin := standin.Cubin(t, ptx, "sm_80")
	on(t, machine, func(r *rig) {
		d := r.open(0)
		images := [][]byte{[]byte("\x50\xed\x55\xba\x01\x00\x10\x00\x09\x00\x00\x00\x00\x00\x00\x00too few")}
		for n := 4; n < len(cubin); n += 7 {
			images = append(images, cubin[:n])
		}
		for _, image := range images {
			_, err := d.Load(image)
			fails(r, err, nil, "cut short")
		}
		if n := r.cu.Calls("cuModuleLoadDataEx"); n != 0 {
			r.Errorf("the driver was given %d images", n)
		}
	})
}

func TestFailedCompilationCarriesTheLog(t *testing.T) {
	machine, ptx := withProbes(t, standin.CUDA{})
	on(t, machine, func(r *rig) {
		_, err := r.open(0).Load(append(bytes.Clone(ptx), "\nnonsense here\n"...))
		fails(r, err, nil, "cannot load PTX for sm_70", "CUDA_ERROR_INVALID_PTX", "\nptxas")
		if errors.Is(err, rtl.ErrWrongImage) {
			r.Errorf("a syntax error passes for the wrong image: %v", err)
		}
	})
}

func TestBadLaunchIsRefused(t *testing.T) {
	machine, ptx := withProbes(t, standin.CUDA{})
	on(t, machine, func(r *rig) {
		d := r.open(0)
		m, q := r.load(d, ptx), r.queue(d)
		f, foreign := r.function(m, "probe_step"), r.function(r.load(r.open(0), ptx), "probe_step")
		for why, spoil := range map[string]func(*rtl.Launch){
			"cannot have 4294967297 teams":      func(l *rtl.Launch) { l.Teams = 1<<32 + 1 },
			"cannot have 1025 threads":          func(l *rtl.Launch) { l.Threads = 1025 },
			"4294967296 bytes of team memory":   func(l *rtl.Launch) { l.TeamMemory = 1 << 32 },
			"24 bytes of arguments, and was gi": func(l *rtl.Launch) { l.Args = l.Args[:20] },
			"and was given 25":                  func(l *rtl.Launch) { l.Args = append(l.Args, 0) },
			"loaded on another device":          func(l *rtl.Launch) { l.Function = foreign },
		} {
			l := step(f, 0, 0, 0)
			spoil(l)
			fails(r, q.Launch(l), nil, why)
		}
		r.wait(q)
		if r.cu.Calls("cuLaunchKernel") != 0 {
			r.Error("the driver was given a launch")
		}
		_, err := m.Function("probe_step\x00x")
		fails(r, err, rtl.ErrNoSymbol)
	})
}

func TestTeamMemoryAboveTheDefault(t *testing.T) {
	machine, ptx := withProbes(t, standin.CUDA{})
	on(t, machine, func(r *rig) {
		d := r.open(0)
		m, q := r.load(d, ptx), r.queue(d)
		for _, size := range []uintptr{48 * kib, 90 * kib, 60 * kib, 90 * kib} {
			l := step(r.function(m, "probe_step"), 0, 0, 0)
			l.TeamMemory = size
			r.ok(q.Launch(l))
		}
		r.wait(q)
		if r.cu.Calls("cuFuncSetAttribute") != 1 {
			r.Errorf("the limit was set %d times", r.cu.Calls("cuFuncSetAttribute"))
		}
	})
}

func TestPaddingIsLeftOut(t *testing.T) {
	ptx := standin.PTX(t, []byte(`__attribute__((nvptx_kernel)) void two(int *p, int n) { *p = n; }
		__attribute__((nvptx_kernel)) void none(void) {}`), "sm_70")
	for _, omit := range [][]string{nil, {"cuFuncGetParamInfo"}} {
		t.Run(fmt.Sprint("without", omit), func(t *testing.T) {
			on(t, standin.CUDA{Omit: omit}, func(r *rig) {
				var got []string
				r.cu.OnDispatch(func(d standin.Dispatch) error { got = append(got, string(d.Args)); return nil })
				d := r.open(0)
				m, q := r.load(d, ptx), r.queue(d)
				padded := &rtl.Launch{Teams: 1, Threads: 1, Function: r.function(m, "two"), Args: []byte("pointer.int.gap.")}
				r.ok(q.Launch(padded))
				if n := r.calls(func() { r.ok(q.Launch(padded)) })["cuLaunchKernel"]; n != 1 {
					r.Errorf("the second launch takes %d calls", n)
				}
				r.ok(q.Launch(&rtl.Launch{Teams: 1, Threads: 1, Function: r.function(m, "none")}))
				r.wait(q)
				if fmt.Sprintf("%q", got) != `["pointer.int." "pointer.int." ""]` {
					r.Errorf("the kernels got %q", got)
				}
			})
		})
	}
}

func TestLaunchAndWaitAreLean(t *testing.T) {
	machine, ptx := withProbes(t, standin.CUDA{})
	on(t, machine, func(r *rig) {
		d := r.open(0)
		l, q := step(r.function(r.load(d, ptx), "probe_step"), 0, 0, 0), r.queue(d)
		launch := func() {
			if q.Launch(l) != nil || q.Wait(context.Background()) != nil {
				r.Fatal("a launch has failed")
			}
		}
		calls := r.calls(launch)
		delete(calls, "cuCtxSetCurrent") // once for each thread
		if want := map[string]int{"cuCtxGetCurrent": 2, "cuLaunchKernel": 1, "cuStreamSynchronize": 1}; !maps.Equal(calls, want) {
			r.Errorf("the calls were %v, want %v", calls, want)
		}
		if n := testing.AllocsPerRun(100, launch); n != 0 && !harness.Race {
			r.Errorf("a launch allocates %v times", n)
		}
	})
}

func TestSteadyRegionWaitsOnceAndAllocatesNothing(t *testing.T) {
	type parameters struct {
		Y, X      *uint32
		N, Factor uint32
	}
	machine, ptx := withProbes(t, standin.CUDA{})
	on(t, machine, func(r *rig) {
		kernel := target.ImageKernel[parameters](target.NewImage(ptx), "probe_step")
		for _, threshold := range []envcfg.Bytes{0, envcfg.Unlimited} {
			r.settings.CUDAStageFrom = threshold
			d, x, y := r.device(r.runtime(), 0), make([]uint32, 16*kib), make([]uint32, 16*kib)
			x[len(x)-1] = 5
			region := func() {
				r.ok(kernel.Launch(d, parameters{&y[0], &x[0], uint32(len(x)), 1}, target.Slice(target.To, x), target.Slice(target.ToFrom, y)))
			}
			region()
			calls := r.calls(region)
			for _, query := range []string{"cuCtxGetCurrent", "cuCtxSetCurrent", "cuPointerGetAttributes"} {
				delete(calls, query)
			}
			want := map[string]int{"cuMemcpyHtoDAsync_v2": 2, "cuLaunchKernel": 1, "cuMemcpyDtoHAsync_v2": 1, "cuStreamSynchronize": 1}
			if !maps.Equal(calls, want) || y[len(y)-1] != 10 {
				r.Errorf("the calls were %v, and the result is %d", calls, y[len(y)-1])
			}
		}
	})
}

// BenchmarkLaunchAndWait includes the stand-in's own time. Only the counts hold for a GPU.
func BenchmarkLaunchAndWait(b *testing.B) {
	machine, ptx := withProbes(b, standin.CUDA{})
	on(b, machine, func(r *rig) {
		d := r.open(0)
		l, q := step(r.function(r.load(d, ptx), "probe_step"), 0, 0, 0), r.queue(d)
		b.ReportAllocs()
		before := r.cu.Calls("")
		for b.Loop() {
			if err := errors.Join(q.Launch(l), q.Wait(context.Background())); err != nil {
				b.Fatal(err)
			}
		}
		b.ReportMetric(float64(r.cu.Calls("")-before)/float64(b.N), "calls/op")
	})
}
