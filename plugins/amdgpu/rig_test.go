package amdgpu_test

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"github.com/google/go-cmp/cmp"

	"github.com/omptarget-go/omptarget/conformance"
	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/pluginlayer"
	"github.com/omptarget-go/omptarget/internal/testutil/standin"
	"github.com/omptarget-go/omptarget/plugins/amdgpu"
	"github.com/omptarget-go/omptarget/rtl"
)

//go:embed testdata/kernels.c
var kernelSource []byte

const (
	arch = "gfx942" // the stand-in's, unless it is told otherwise
	mib  = 1 << 20

	allocateCall = "hsa_amd_memory_pool_allocate"
	copyCall     = "hsa_amd_memory_async_copy"
	rectCall     = "hsa_amd_memory_async_copy_rect"
	lockCall     = "hsa_amd_memory_lock"
	unlockCall   = "hsa_amd_memory_unlock"
	waitCall     = "hsa_signal_wait_scacquire"
)

func probeImage(t testing.TB) []byte { return standin.AMDGCN(t, []byte(conformance.ProbeSource), arch) }

// withProbes lets the stand-in run the kernels of probeImage.
func withProbes(t testing.TB, rocr standin.ROCr) standin.ROCr {
	rocr.Kernels = standin.HostKernels(t, []byte(conformance.ProbeSource))
	return rocr
}

// step is the arguments of probe_step, which makes y = y*factor + x.
type step struct {
	y, x      rtl.Ptr
	n, factor uint32
}

func bytesOf[T any](p *T) []byte { return raw.View(unsafe.Pointer(p), unsafe.Sizeof(*p)) }

// A rig is a test on the stand-in. It opens nothing until asked, so that cfg can be changed
// first, and closes all in the end.
type rig struct {
	testing.TB
	*standin.HSA
	cfg     envcfg.Config
	plugin  rtl.Plugin
	drivers map[int]rtl.Driver
}

// Both embedded types have methods of these names, so the rig must choose.
func (r *rig) Fail()        { r.TB.Fail() }
func (r *rig) Failed() bool { return r.TB.Failed() }

func on(t testing.TB, rocr standin.ROCr, body func(*rig)) {
	t.Helper()
	rocr.Run(t, func(hsa *standin.HSA) {
		body(&rig{TB: t, HSA: hsa, cfg: envcfg.Default(), drivers: map[int]rtl.Driver{}})
	})
}

// A fullQueue has all that the plugin's queues offer.
type fullQueue interface {
	rtl.Queue
	rtl.Recorder
	rtl.RectCopier
	rtl.PeerCopier
	rtl.Filler
	rtl.Interoper
}

func (r *rig) ok(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// fails checks that err wraps want, unless that is nil, and says all of the texts.
func (r *rig) fails(err, want error, texts ...string) {
	r.Helper()
	if err == nil || want != nil && !errors.Is(err, want) ||
		slices.ContainsFunc(texts, func(s string) bool { return !strings.Contains(err.Error(), s) }) {
		r.Errorf("got the error %v, want %v with %q", err, want, texts)
	}
}

func same[T any](r *rig, what string, got, want T) {
	r.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		r.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (r *rig) sameBytes(what string, got, want []byte) {
	r.Helper()
	if !bytes.Equal(got, want) {
		r.Errorf("%s: the %d bytes differ", what, len(want))
	}
}

func (r *rig) later(undo func() error) {
	r.Cleanup(func() {
		if err := undo(); err != nil {
			r.Error(err)
		}
	})
}

func (r *rig) source() rtl.Plugin {
	if r.plugin == nil {
		r.plugin = amdgpu.Provider().New(r.cfg)
	}
	return r.plugin
}

func (r *rig) gpu(index int) rtl.Driver {
	r.Helper()
	if r.drivers[index] == nil {
		d, err := r.source().Open(index)
		r.ok(err)
		r.later(d.Close)
		r.drivers[index] = d
	}
	return r.drivers[index]
}

// device opens a GPU as the runtime does, with pools and a pinned allocation map.
func (r *rig) device(index int) (*pluginlayer.Device, *pluginlayer.Stream) {
	r.Helper()
	d, err := pluginlayer.Open(r.source(), index, r.cfg)
	r.ok(err)
	r.later(d.Close)
	s := new(pluginlayer.Stream)
	s.Bind(d)
	return d, s
}

func (r *rig) queueOn(index int) fullQueue {
	r.Helper()
	q, err := r.gpu(index).NewQueue()
	r.ok(err)
	r.later(q.Close)
	return q.(fullQueue)
}

func (r *rig) allocOn(index int, kind rtl.Kind, size int) rtl.Ptr {
	r.Helper()
	d := r.gpu(index)
	p, err := d.Alloc(kind, uintptr(size))
	r.ok(err)
	r.later(func() error { return d.Free(kind, p, uintptr(size)) })
	return p
}

func (r *rig) queue() fullQueue       { return r.queueOn(0) }
func (r *rig) alloc(size int) rtl.Ptr { return r.allocOn(0, rtl.DeviceMemory, size) }

// pinned returns host memory from the driver that holds data.
func (r *rig) pinned(data []byte) rtl.HostBuffer {
	p := r.allocOn(0, rtl.HostMemory, len(data))
	b := rtl.HostBuffer{Bytes: raw.Bytes(p, uintptr(len(data))), Pinned: p}
	copy(b.Bytes, data)
	return b
}

func (r *rig) load(image []byte) rtl.Module {
	r.Helper()
	m, err := r.gpu(0).(rtl.Loader).Load(image)
	r.ok(err)
	r.later(m.Unload)
	return m
}

func (r *rig) launchOf(m rtl.Module, name string, args []byte) *rtl.Launch {
	r.Helper()
	f, err := m.Function(name)
	r.ok(err)
	return &rtl.Launch{Function: f, Teams: 1, Threads: 1, Args: args}
}

// bare returns the launch of a kernel that does nothing. From then on the stand-in runs no kernel's code.
func (r *rig) bare() *rtl.Launch {
	r.OnDispatch(func(standin.Dispatch) error { return nil })
	return r.launchOf(r.load(standin.AMDGCN(r, kernelSource, arch)), "bare", nil)
}

// record has kernels logged instead of run, and returns a function that takes the log.
func (r *rig) record() func() []standin.Dispatch {
	var mu sync.Mutex
	var log []standin.Dispatch
	r.OnDispatch(func(d standin.Dispatch) error {
		mu.Lock()
		defer mu.Unlock()
		d.Packet, d.Args = slices.Clone(d.Packet), slices.Clone(d.Args)
		log = append(log, d)
		return nil
	})
	return func() (taken []standin.Dispatch) {
		mu.Lock()
		defer mu.Unlock()
		taken, log = log, nil
		return taken
	}
}

func (r *rig) wait(w interface{ Wait(context.Context) error }) {
	r.Helper()
	r.ok(w.Wait(context.Background()))
}

// peek reads device memory through the stand-in, without the plugin.
func (r *rig) peek(p rtl.Ptr, size int) []byte {
	r.Helper()
	b := make([]byte, size)
	if !r.Read(uintptr(p), b) {
		r.Fatalf("%d bytes at %#x are not device memory", size, p)
	}
	return b
}

// during returns how often f calls each of the driver's functions.
func (r *rig) during(f func()) map[string]int {
	before := r.CallCounts()
	f()
	calls := map[string]int{}
	for name, n := range r.CallCounts() {
		if n != before[name] {
			calls[name] = n - before[name]
		}
	}
	return calls
}

func (r *rig) live(kind string) (n int) {
	for _, line := range r.Live() {
		if strings.HasPrefix(line, kind+" ") {
			n++
		}
	}
	return n
}

func random(size int) []byte {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size), byte(size >> 8)}).Read(b)
	return b
}

func pageable(b []byte) rtl.HostBuffer { return rtl.HostBuffer{Bytes: b} }
