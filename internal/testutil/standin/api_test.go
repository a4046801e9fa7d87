//go:build linux

package standin_test

import (
	"bytes"
	_ "embed"
	"encoding/binary"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"github.com/omptarget-go/omptarget/internal/base/dynlib"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/testutil/standin"
)

//go:embed testdata/kernels.c
var kernels []byte

const (
	page    = 4096
	garbage = 0xcb
	// out stands in an argument list for the address of a result.
	out = ^uintptr(0) - 7
)

// An api makes bare calls to a stand-in, with no plugin in between.
type api struct {
	*testing.T
	d *standin.Driver
}

func (a api) call(name string, args ...uintptr) uintptr {
	a.Helper()
	f := dynlib.Func(a.d.Symbol(name))
	if f == 0 {
		a.Fatalf("there is no %s", name)
	}
	return f.CallRaw(args...)
}

// gives checks a call's status, and returns the 64 bytes for its result, which start as 0xff.
func (a api) gives(want standin.Status, name string, args ...uintptr) []byte {
	a.Helper()
	var result []byte
	if i := slices.Index(args, out); i >= 0 {
		result = a.place(bytes.Repeat([]byte{0xff}, 64))
		args[i] = raw.Address(result)
	}
	if got := standin.Status(a.call(name, args...)); got != want {
		a.Fatalf("%s gives %#x, want %#x", name, got, want)
	}
	return result
}

func (a api) ok(name string, args ...uintptr) []byte {
	a.Helper()
	return a.gives(0, name, args...)
}

func (a api) get(name string, args ...uintptr) uintptr {
	a.Helper()
	return word(a.ok(name, args...))
}

func (a api) get32(name string, args ...uintptr) uint32 {
	a.Helper()
	return uint32(a.get(name, args...))
}

func word(b []byte) uintptr { return uintptr(binary.LittleEndian.Uint64(b)) }

// memory returns zeros outside the Go heap, at the start of a page.
func (a api) memory(size int) []byte {
	b, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		a.Fatal(err)
	}
	return b
}

// watchedPage is for tests of what happens to pinned pages.
func (a api) watchedPage() []byte {
	var system unix.Sysinfo_t
	b := a.memory(page)
	if unix.Madvise(b, unix.MADV_POPULATE_WRITE) != nil || unix.Sysinfo(&system) != nil || system.Totalswap != 0 {
		a.Skip("these checks need Linux 5.14, and no swap")
	}
	return b
}

func (a api) host(size int) uintptr { return raw.Address(a.memory(size)) }

func (a api) place(b []byte) []byte {
	memory := a.memory(len(b) + 1)
	return memory[:copy(memory, b)]
}

func (a api) text(s string) uintptr { return raw.Address(a.place([]byte(s))) }

func (a api) words(words ...uintptr) uintptr {
	var b []byte
	for _, w := range words {
		b = raw.AppendWord(b, w)
	}
	return raw.Address(a.place(b))
}

// at returns the 32 bits at an address of the host's.
func at(p uintptr) *uint32 { return (*uint32)(raw.Pointer(p)) }

func (a api) load(p uintptr) uint32 {
	a.Helper()
	var b [4]byte
	if !a.d.Read(p, b[:]) {
		a.Fatalf("no GPU reaches %#x", p)
	}
	return binary.LittleEndian.Uint32(b[:])
}

func (a api) store(p uintptr, value uint32) {
	a.Helper()
	if !a.d.Write(p, binary.LittleEndian.AppendUint32(nil, value)) {
		a.Fatalf("no GPU reaches %#x", p)
	}
}

func (a api) violates(want string, f func()) {
	a.Helper()
	if got := a.d.Violations(f); len(got) == 0 || !strings.Contains(got[0], want) {
		a.Fatalf("the violations are %q, want one with %q", got, want)
	}
}

func (a api) eventually(what string, f func() bool) {
	a.Helper()
	for deadline := time.Now().Add(time.Minute); !f(); time.Sleep(100 * time.Microsecond) {
		if time.Now().After(deadline) {
			a.Fatalf("still waiting for %s", what)
		}
	}
}

func (a api) settle() {
	a.Helper()
	a.eventually("the device", func() bool { return a.d.Pending() == 0 })
}

// pause gives work that must not run the time to do so.
func pause() { time.Sleep(10 * time.Millisecond) }

func (a api) live(want ...string) {
	a.Helper()
	var kinds []string
	for _, line := range a.d.Live() {
		kinds = append(kinds, strings.Fields(line)[0])
	}
	equal(a, "what is live", kinds, want)
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

var sink uint32

func faultsForCPU(p uintptr) (faults bool) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { faults = recover() != nil }()
	sink = *at(p)
	return false
}

// rotation fills device memory for the kernel rotate, and returns the check of its result.
func (a api) rotation(p uintptr, teams, threads uint32) (check func()) {
	for i := range teams * threads {
		a.store(p+4*uintptr(i), 100*i)
	}
	return func() {
		a.Helper()
		for i := range teams * threads {
			equal(a, "a rotated value", a.load(p+4*uintptr(i)), 100*(i-i%threads+(i+1)%threads)+11)
		}
	}
}
