package generic_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/plugins/generic"
	"github.com/omptarget-go/omptarget/rtl"
	"github.com/omptarget-go/omptarget/target"
)

const mib = 1 << 20

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func noise(seed byte, n uintptr) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(b) // It never fails.
	return b
}

// devices returns the devices of a new runtime. The test must leave nothing on them.
func devices(t *testing.T, cfg envcfg.Config) []*target.Device {
	t.Helper()
	r, err := target.New(target.Config{Config: cfg, Providers: []rtl.Provider{generic.Provider()}})
	check(t, err)
	list := r.Plugins()[0].Devices
	t.Cleanup(func() {
		for _, d := range list {
			wantEmpty(t, d)
		}
		check(t, r.Close())
	})
	return list
}

func wantEmpty(t *testing.T, d *target.Device) {
	t.Helper()
	if blocks := d.PoolStats(target.DeviceMemory).Blocks; blocks != 0 || len(d.Mappings()) != 0 || len(d.Pinned()) != 0 {
		t.Errorf("device %d has %d blocks, entries %v and pins %v", d.Num(), blocks, d.Mappings(), d.Pinned())
	}
}

func open(t *testing.T, plugin rtl.Plugin, index int) rtl.Driver {
	t.Helper()
	d, err := plugin.Open(index)
	check(t, err)
	t.Cleanup(func() { check(t, d.Close()) })
	return d
}

// A bench is a driver and a queue, without the runtime above them.
type bench struct {
	rtl.Queue
	t      *testing.T
	driver rtl.Driver
}

func newBench(t *testing.T) bench {
	d := open(t, generic.Provider().New(envcfg.Default()), 0)
	return bench{d.(rtl.Synchronous).SharedQueue(), t, d}
}

// memory returns device memory that starts with contents.
func (b bench) memory(contents []byte) (rtl.Ptr, []byte) {
	b.t.Helper()
	size := uintptr(len(contents))
	p, err := b.driver.Alloc(rtl.DeviceMemory, size)
	check(b.t, err)
	b.t.Cleanup(func() { check(b.t, b.driver.Free(rtl.DeviceMemory, p, size)) })
	if p%256 != 0 {
		b.t.Errorf("memory at %#x is not aligned to 256", p)
	}
	copy(raw.Bytes(p, size), contents)
	return p, raw.Bytes(p, size)
}

func TestIsRegisteredAsAFallback(t *testing.T) {
	if !slices.ContainsFunc(rtl.Registered(), func(p rtl.Provider) bool { return p.Name == "generic" && p.Fallback }) {
		t.Errorf("registered: %+v", rtl.Registered())
	}
}

func TestNumberOfDevices(t *testing.T) {
	for _, count := range []int{0, 1, 64} {
		cfg := envcfg.Default()
		cfg.GenericDevices = count
		plugin := generic.Provider().New(cfg)
		list, err := plugin.Devices()
		if explained := strings.Contains(fmt.Sprint(err), "OMPGO_GENERIC_DEVICES"); len(list) != count || explained != (count == 0) {
			t.Errorf("asked for %d devices: got %d and %v", count, len(list), err)
		}
		seen := map[string]bool{rtl.HostInfo().UID: true}
		for _, d := range list {
			if seen[d.UID] || d.Memory == 0 || d.Cores != runtime.GOMAXPROCS(0) || d.Teams < d.Cores || d.Teams > d.MaxTeams {
				t.Errorf("a device has a used UID, or sizes that make no sense: %+v", d)
			}
			seen[d.UID] = true
		}
		for _, index := range []int{-1, count} {
			if _, err := plugin.Open(index); err == nil {
				t.Errorf("device %d of %d opened", index, count)
			}
		}
	}
}

func TestFourDevicesWithSeparateMemory(t *testing.T) {
	list := devices(t, envcfg.Default())
	if len(list) != 4 {
		t.Fatalf("%d devices, want 4", len(list))
	}
	host := []int{0}
	for i, d := range list {
		host[0] = i
		check(t, d.Enter(target.Slice(target.To, host)))
	}
	host[0] = -1
	for i, d := range list {
		check(t, d.Exit(target.Slice(target.From, host)))
		if host[0] != i {
			t.Errorf("device %d had %d", i, host[0])
		}
	}
}

func TestMemoryIsOutsideTheGoHeap(t *testing.T) {
	const size = 32 * mib
	d := newBench(t).driver
	for _, kind := range []rtl.Kind{rtl.DeviceMemory, rtl.HostMemory, rtl.SharedMemory} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		p, err := d.Alloc(kind, size)
		check(t, err)
		raw.Bytes(p, size)[size-1] = 1
		runtime.ReadMemStats(&after)
		if grown := after.TotalAlloc - before.TotalAlloc; grown > mib {
			t.Errorf("%v memory took %d bytes of the Go heap", kind, grown)
		}
		check(t, d.Free(kind, p, size))
	}
}

func TestCapacity(t *testing.T) {
	cfg := envcfg.Default()
	cfg.GenericMemory = mib
	plugin := generic.Provider().New(cfg)
	if list, err := plugin.Devices(); err != nil || list[0].Memory != mib {
		t.Fatalf("devices: %+v, %v", list, err)
	}
	a, b := open(t, plugin, 0), open(t, plugin, 1)
	for _, d := range []rtl.Driver{a, b} { // Each has the whole capacity, however many ask at once.
		var wg sync.WaitGroup
		var granted atomic.Int32
		for range 16 {
			wg.Go(func() {
				p, err := d.Alloc(rtl.DeviceMemory, mib/8)
				if err == nil {
					granted.Add(1)
					t.Cleanup(func() { check(t, d.Free(rtl.DeviceMemory, p, mib/8)) })
				}
			})
		}
		wg.Wait()
		if granted.Load() != 8 {
			t.Errorf("%d eighths were granted", granted.Load())
		}
	}
	for _, size := range []uintptr{1, ^uintptr(0)} {
		_, err := a.Alloc(rtl.DeviceMemory, size)
		if !errors.Is(err, rtl.ErrOutOfMemory) || !strings.Contains(err.Error(), "OMPGO_GENERIC_MEMORY") {
			t.Errorf("%d bytes more: got %v, want out of memory and the setting", size, err)
		}
	}
}

func TestFreedAndRefusedMemoryDoesNotCount(t *testing.T) {
	const absurd = ^uintptr(0) / 2
	for _, capacity := range []uintptr{mib, absurd} {
		cfg := envcfg.Default()
		cfg.GenericMemory = envcfg.Bytes(capacity)
		d := open(t, generic.Provider().New(cfg), 0)
		for range 2 {
			if _, err := d.Alloc(rtl.DeviceMemory, absurd); !errors.Is(err, rtl.ErrOutOfMemory) {
				t.Fatalf("got %v, want out of memory", err)
			}
			p, err := d.Alloc(rtl.DeviceMemory, mib)
			check(t, err)
			check(t, d.Free(rtl.DeviceMemory, p, mib))
		}
	}
}

// The sizes lie around the 2 MiB pieces that the cores share out.
func TestCopiesAndFillsAtOddSizes(t *testing.T) {
	for _, size := range []uintptr{1, 4097, 2 * mib, 2*mib + 1, 4*mib - 1, 6*mib + 13} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			b, src, frame := newBench(t), noise(1, size), noise(2, size+4)
			from, _ := newBench(t).memory(src)
			local, _ := b.memory(src)
			p, device := b.memory(frame)
			want := func(name string, err error, middle []byte) {
				t.Helper()
				if err != nil || !bytes.Equal(device, slices.Concat(frame[:3], middle, frame[3+size:])) {
					t.Errorf("%s wrote the wrong bytes, with error %v", name, err)
				}
				copy(device, frame)
			}
			want("Upload", b.Upload(p+3, rtl.HostBuffer{Bytes: src}), src)
			want("Download", b.Download(rtl.HostBuffer{Bytes: device[3:][:size]}, local), src)
			want("Copy", b.Copy(p+3, local, size), src)
			peer, filler := b.Queue.(rtl.PeerCopier), b.Queue.(rtl.Filler)
			want("CopyFromPeer", peer.CopyFromPeer(p+3, newBench(t).driver, from, size), src)
			for _, value := range []byte{0, 0xC3} {
				want("Fill", filler.Fill(p+3, value, size), bytes.Repeat([]byte{value}, int(size)))
			}
		})
	}
}

func TestPeerOfAnotherPluginIsUnsupported(t *testing.T) {
	b := newBench(t)
	p, _ := b.memory(noise(1, 2))
	if err := b.Queue.(rtl.PeerCopier).CopyFromPeer(p, struct{ rtl.Driver }{}, p+1, 1); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("got %v, want %v", err, errors.ErrUnsupported)
	}
}

func TestRectsAtOddSizes(t *testing.T) {
	for _, r := range []rtl.Rect{
		{Rows: 1, RowBytes: 8},
		{Rows: 9, RowBytes: 1, HostPitch: 1, DevicePitch: 3},
		{Rows: 9, RowBytes: 4, HostPitch: 7, DevicePitch: 5},
		{Rows: 9, RowBytes: 7, HostPitch: 9, DevicePitch: 8},
		{Rows: 9, RowBytes: 8, HostPitch: 9, DevicePitch: 13},
		{Rows: 2, RowBytes: 2*mib + 1, HostPitch: 2*mib + 4, DevicePitch: 2*mib + 2},
	} {
		t.Run(fmt.Sprint(r), func(t *testing.T) {
			b := newBench(t)
			p, device := b.memory(noise(1, (r.Rows-1)*r.DevicePitch+r.RowBytes+2))
			src := noise(2, (r.Rows-1)*r.HostPitch+r.RowBytes)
			dst := noise(3, uintptr(len(src)))
			wantDevice, wantHost := slices.Clone(device), slices.Clone(dst)
			for i := range r.Rows {
				row := src[i*r.HostPitch:][:r.RowBytes]
				copy(wantDevice[1+i*r.DevicePitch:], row)
				copy(wantHost[i*r.HostPitch:], row)
			}
			copier := b.Queue.(rtl.RectCopier)
			check(t, copier.UploadRect(p+1, rtl.HostBuffer{Bytes: src}, r))
			check(t, copier.DownloadRect(rtl.HostBuffer{Bytes: dst}, p+1, r))
			if up, down := bytes.Equal(device, wantDevice), bytes.Equal(dst, wantHost); !up || !down {
				t.Errorf("the upload is right: %v; the download is right: %v", up, down)
			}
		})
	}
}

type tally []int

func (c tally) Do(team int) { c[team]++ }
func (tally) Done()         {}

func TestLaunchRunsEachTeamOnce(t *testing.T) {
	b, kernel := newBench(t), &rtl.Kernel{Name: "tally"}
	for _, teams := range []int{1, 7, 1000, 7} {
		runs := make(tally, teams)
		check(t, b.Launch(&rtl.Launch{Kernel: kernel, Teams: teams, Threads: 1, Body: runs}))
		if slices.Min(runs) != 1 || slices.Max(runs) != 1 {
			t.Errorf("%d teams ran from %d to %d times each", teams, slices.Min(runs), slices.Max(runs))
		}
	}
}
