package amdgpu_test

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/internal/testutil/standin"
	"github.com/omptarget-go/omptarget/rtl"
)

// The stand-in compares the hidden arguments with the packet.
func TestPacketsAndArguments(t *testing.T) {
	for version := 4; version <= 6; version++ {
		t.Run(fmt.Sprint("v", version), func(t *testing.T) {
			image := standin.AMDGCN(t, kernelSource, arch, fmt.Sprint("-mcode-object-version=", version))
			on(t, standin.ROCr{}, func(r *rig) {
				log, m, q := r.record(), r.load(image), r.queue()
				run := func(name string, args []byte, teamMemory uintptr) standin.Dispatch {
					l := r.launchOf(m, name, args)
					l.Teams, l.Threads, l.TeamMemory = 1000, 96, teamMemory
					r.ok(q.Launch(l))
					r.wait(q)
					d := log()[0]
					same(r, name+"'s size", [][3]uint32{d.Teams, d.Threads, {d.Shared}}, [][3]uint32{{1000, 1, 1}, {96, 1, 1}, {uint32(teamMemory)}})
					return d
				}
				run("bare", nil, 0)
				r.sameBytes("padded arguments", run("plain", random(16), 0).Args, random(16)[:12])
				r.sameBytes("large arguments", run("wide", random(3000), 0).Args, random(3000))
				same(r, "LDS", binary.LittleEndian.Uint32(run("shaped", random(8), 1234).Packet[28:]), 400+1234)
				if stack := binary.LittleEndian.Uint32(run("recursive", random(8), 0).Packet[24:]); stack < 16<<10 {
					r.Errorf("a recursive kernel has a stack of %d bytes", stack)
				}
			})
		})
	}
}

func TestRecursionGetsItsStackEvenFromAnOldRelease(t *testing.T) {
	image := standin.AMDGCN(t, kernelSource, arch, "-mcode-object-version=5")
	on(t, standin.ROCr{Old: true}, func(r *rig) {
		log, q := r.record(), r.queue()
		l := r.launchOf(r.load(image), "recursive", random(8))
		for _, l.Stack = range []uintptr{0, 100 << 10} {
			r.ok(q.Launch(l))
			r.wait(q)
			if stack := binary.LittleEndian.Uint32(log()[0].Packet[24:]); uintptr(stack) < max(l.Stack, 16<<10) {
				r.Errorf("a recursive kernel that asks for %d bytes of stack has %d", l.Stack, stack)
			}
		}
		l.Stack = 128 << 10
		r.fails(q.Launch(l), nil, "131056 bytes of stack")
	})
}

type goBody struct{}

func (goBody) Do(int) {}
func (goBody) Done()  {}

func TestBadLaunchesAreRefused(t *testing.T) {
	image := standin.AMDGCN(t, kernelSource, arch)
	on(t, standin.ROCr{GPUs: 2}, func(r *rig) {
		m, q := r.load(image), r.queue()
		for _, c := range []struct {
			kernel string
			launch rtl.Launch
			want   string
		}{
			{"bare", rtl.Launch{Teams: 0, Threads: 1}, "teams, not 0"},
			{"bare", rtl.Launch{Teams: 1 << 22, Threads: 1024}, "1 to 4194303 teams"},
			{"bare", rtl.Launch{Teams: 1, Threads: 1025}, "1 to 1024 threads"},
			{"narrow", rtl.Launch{Teams: 1, Threads: 129}, "1 to 128 threads"},
			{"plain", rtl.Launch{Teams: 1, Threads: 1, Args: random(8)}, "12 bytes of arguments, not 8"},
			{"plain", rtl.Launch{Teams: 1, Threads: 1, Args: random(24)}, "12 bytes of arguments, not 24"},
			{"shaped", rtl.Launch{Teams: 1, Threads: 1, Args: random(8), TeamMemory: 64<<10 - 399}, "65536 bytes of LDS"},
			{"shaped", rtl.Launch{Teams: 1, Threads: 1, Args: random(8), TeamMemory: ^uintptr(0)}, "65536 bytes of LDS"},
		} {
			c.launch.Function = r.launchOf(m, c.kernel, nil).Function
			r.fails(q.Launch(&c.launch), nil, c.kernel, c.want)
		}
		r.fails(q.Launch(&rtl.Launch{Body: goBody{}, Teams: 1, Threads: 1}), rtl.ErrWrongImage, "Go code", arch)
		r.fails(r.queueOn(1).Launch(r.launchOf(m, "bare", nil)), rtl.ErrWrongImage, "another device")

		gone, err := r.gpu(0).(rtl.Loader).Load(image)
		r.ok(err)
		launch := r.launchOf(gone, "bare", nil)
		r.ok(gone.Unload())
		r.fails(q.Launch(launch), nil, "unloaded")
		same(r, "pending", r.Pending(), 0)
	})
}

func TestWrongImagesNameBothTargets(t *testing.T) {
	on(t, standin.ROCr{Old: true}, func(r *rig) {
		const v5 = "-mcode-object-version=5"
		for want, image := range map[string][]byte{
			"for gfx90a,":                        standin.AMDGCN(t, kernelSource, "gfx90a", v5),
			"for gfx942:xnack+,":                 standin.AMDGCN(t, kernelSource, "gfx942:xnack+", v5),
			"compile with -mcode-object-version": standin.AMDGCN(t, kernelSource, arch, "-mcode-object-version=6"),
			"PTX for sm_80,":                     []byte(".version 7.0\n.target sm_80\n"),
		} {
			_, err := r.gpu(0).(rtl.Loader).Load(image)
			r.fails(err, rtl.ErrWrongImage, want, "the device is gfx942:sramecc+:xnack-")
		}
		r.load(standin.AMDGCN(t, kernelSource, "gfx942:xnack-", v5))
	})
}

func TestTruncatedImagesNeverReachTheDriver(t *testing.T) {
	image := standin.AMDGCN(t, kernelSource, arch)
	on(t, standin.ROCr{}, func(r *rig) {
		loader := r.gpu(0).(rtl.Loader)
		same(r, "calls", r.during(func() {
			for size := len(image) - 1; size > 4; size -= 97 {
				_, err := loader.Load(image[:size])
				r.fails(err, nil, "malformed code object")
			}
		}), map[string]int{})
	})
}

func TestSymbols(t *testing.T) {
	image := standin.AMDGCN(t, kernelSource, arch)
	on(t, standin.ROCr{}, func(r *rig) {
		m := r.load(append([]byte{0}, image...)[1:]) // as a file that is embedded may lie
		p, size, err := m.Variable("table")
		r.ok(err)
		same(r, "the variable", r.peek(p, int(size)), bytesOf(&[...]int32{2, 3, 5, 7, 11}))
		for _, name := range []string{"", "absent", "table\x00", "bare\x00", "bare.kd", "depth"} {
			_, _, err := m.Variable(name)
			r.fails(err, rtl.ErrNoSymbol)
			_, err = m.Function(name)
			r.fails(err, rtl.ErrNoSymbol)
		}
		_, err = m.Function("table")
		r.fails(err, rtl.ErrNoSymbol, `kernel "table"`)
	})
}

func TestConstructorsAndDestructorsRun(t *testing.T) {
	image := standin.AMDGCN(t, kernelSource, arch, "-DSTRUCTORS")
	on(t, standin.ROCr{}, func(r *rig) {
		log := r.record()
		ranAlone := func(name string) {
			if ran := log(); len(ran) != 1 || !strings.HasPrefix(ran[0].Kernel, name) || ran[0].Teams[0]*ran[0].Threads[0] != 1 {
				r.Errorf("got %+v, want one thread of %s", ran, name)
			}
		}
		m, err := r.gpu(0).(rtl.Loader).Load(image)
		r.ok(err)
		ranAlone("amdgcn.device.init")
		r.ok(m.Unload())
		ranAlone("amdgcn.device.fini")
	})
}
