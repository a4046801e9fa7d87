package cuda_test

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/base/dynlib"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/testutil/standin"
	"github.com/omptarget-go/omptarget/plugins/cuda"
	"github.com/omptarget-go/omptarget/rtl"
	"github.com/omptarget-go/omptarget/target"
)

const (
	kib = 1 << 10
	mib = 1 << 20

	invalidValue   standin.Status = 1
	illegalAddress standin.Status = 700
	unknownError   standin.Status = 999
)

var page = os.Getpagesize()

// The plugin has every optional interface.
type (
	driver interface {
		rtl.Driver
		rtl.Locker
		rtl.PinFinder
		rtl.Loader
	}
	queue interface {
		rtl.Queue
		rtl.RectCopier
		rtl.PeerCopier
		rtl.Filler
		rtl.Recorder
		rtl.Interoper
	}
)

// A rig is the plugin on the stand-in driver, which fails the test on a violation or a leak.
type rig struct {
	testing.TB
	cu       *standin.CU
	settings envcfg.Config
}

func on(t testing.TB, machine standin.CUDA, test func(*rig)) {
	t.Helper()
	machine.Run(t, func(cu *standin.CU) { test(&rig{t, cu, envcfg.Default()}) })
}

func (r *rig) ok(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// fails checks that err has the cause, unless that is nil, and all the words.
func fails(t testing.TB, err, cause error, words ...string) {
	t.Helper()
	if err == nil || cause != nil && !errors.Is(err, cause) {
		t.Fatalf("got the error %v, want %v %q", err, cause, words)
	}
	for _, w := range words {
		if !strings.Contains(err.Error(), w) {
			t.Errorf("the error lacks %q: %v", w, err)
		}
	}
}

func (r *rig) later(undo func() error) {
	r.Cleanup(func() {
		if err := undo(); err != nil {
			r.Error(err)
		}
	})
}

func (r *rig) plugin() rtl.Plugin { return cuda.Provider().New(r.settings) }

func (r *rig) open(index int) driver {
	r.Helper()
	d, err := r.plugin().Open(index)
	r.ok(err)
	r.later(d.Close)
	return d.(driver)
}

func (r *rig) queue(d driver) queue {
	r.Helper()
	q, err := d.NewQueue()
	r.ok(err)
	r.later(q.Close)
	return q.(queue)
}

func (r *rig) alloc(d driver, kind rtl.Kind, size int) rtl.Ptr {
	r.Helper()
	p, err := d.Alloc(kind, uintptr(size))
	r.ok(err)
	r.later(func() error { return d.Free(kind, p, uintptr(size)) })
	return p
}

func (r *rig) wait(q queue) {
	r.Helper()
	r.ok(q.Wait(context.Background()))
}

func (r *rig) runtime() *target.Runtime {
	r.Helper()
	rt, err := target.New(target.Config{Config: r.settings, Providers: []rtl.Provider{cuda.Provider()}})
	r.ok(err)
	r.later(rt.Close)
	return rt
}

func (r *rig) device(rt *target.Runtime, num int) *target.Device {
	r.Helper()
	d, err := rt.Device(num)
	r.ok(err)
	return d
}

// calls returns how often f has made the driver call each function.
func (r *rig) calls(f func()) map[string]int {
	before := r.cu.CallCounts()
	f()
	after := r.cu.CallCounts()
	for name, n := range after {
		after[name] = n - before[name]
		if after[name] == 0 {
			delete(after, name)
		}
	}
	return after
}

// live counts the plugin's resources of one kind.
func (r *rig) live(kind string) (n int) {
	for _, line := range r.cu.Live() {
		if strings.HasPrefix(line, kind) {
			n++
		}
	}
	return n
}

// application returns a function of the driver, for the program's own use.
func (r *rig) application(name string) dynlib.Func { return dynlib.Func(r.cu.Symbol(name)) }

// holds checks device memory through the stand-in, without the plugin.
func (r *rig) holds(p rtl.Ptr, want []byte) {
	r.Helper()
	got := make([]byte, len(want))
	if !r.cu.Read(uintptr(p), got) || !bytes.Equal(got, want) {
		r.Errorf("the device does not have the %d bytes at %#x that it should", len(want), p)
	}
}

// roundTrip sends host to p and back.
func (r *rig) roundTrip(q queue, p rtl.Ptr, host []byte) {
	r.Helper()
	want := bytes.Clone(scramble(host))
	r.ok(q.Upload(p, pageable(host)))
	r.wait(q)
	r.holds(p, want)
	clear(host)
	r.ok(q.Download(pageable(host), p))
	r.wait(q)
	if !bytes.Equal(host, want) {
		r.Errorf("%d bytes have not come back", len(host))
	}
}

func pageable(b []byte) rtl.HostBuffer { return rtl.HostBuffer{Bytes: b} }

func scramble(b []byte) []byte {
	_, _ = rand.NewChaCha8([32]byte{byte(rand.N(256)), byte(rand.N(256))}).Read(b) // It never fails.
	return b
}

var escape []byte

// pages returns n whole pages of the heap.
func pages(n int) []byte {
	escape = scramble(make([]byte, (n+1)*page))
	return escape[page-int(raw.Address(escape))%page:][:n*page]
}
