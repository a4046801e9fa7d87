//go:build unix

package faults

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/testutil/fakegpu"
	"github.com/omptarget-go/omptarget/internal/testutil/harness"
	"github.com/omptarget-go/omptarget/plugins/generic"
	"github.com/omptarget-go/omptarget/rtl"
	"github.com/omptarget-go/omptarget/target"
)

// rows give bad arguments to exported functions. A key names a package, and then the functions
// that the row tests.
type rows map[string]func(*probe)

func allRows() rows {
	all := rows{}
	for _, some := range []rows{runtimeRows, constructRows, kernelRows, routineRows, otherRows} {
		maps.Copy(all, some)
	}
	return all
}

func TestBadArguments(t *testing.T) {
	run := func(t *testing.T, provider rtl.Provider, k *kernels, table rows) {
		for _, name := range slices.Sorted(maps.Keys(table)) {
			for _, pooled := range []bool{true, false} { // Without pools, freed memory is gone from the process.
				newProbe(t, name, provider, k, pooled).run(table[name])
			}
		}
	}
	t.Run("generic", func(t *testing.T) { run(t, generic.Provider(), newKernels(), allRows()) })
	onStandIns(t, func(t *testing.T, p rtl.Provider, k *kernels) { // On a stand-in, the host faults if it touches device memory.
		run(t, p, k, constructRows)
		run(t, p, k, routineRows)
	})
}

func TestEveryExportedFunctionHasARow(t *testing.T) {
	unmatched := map[string]bool{}
	for key := range allRows() {
		pkg, names, _ := strings.Cut(key, ": ")
		for name := range strings.FieldsSeq(names) {
			unmatched[pkg+"."+name] = true
		}
	}
	for _, pkg := range []string{"target", "rtl", "mapping", "envcfg", "conformance"} {
		for _, name := range functionsWithArguments(t, pkg) {
			if !unmatched[pkg+"."+name] {
				t.Errorf("%s.%s has no row", pkg, name)
			}
			delete(unmatched, pkg+"."+name)
		}
	}
	for name := range unmatched {
		t.Errorf("there is a row for %s, and no such function", name)
	}
}

// functionsWithArguments lists a package's exported functions and methods that take arguments. A receiver counts as one.
func functionsWithArguments(t *testing.T, pkg string) (names []string) {
	files, err := filepath.Glob(filepath.Join(harness.Root(t), pkg, "*.go"))
	harness.Must(t, err)
	for _, file := range slices.DeleteFunc(files, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
		syntax, err := parser.ParseFile(token.NewFileSet(), file, nil, parser.SkipObjectResolution)
		harness.Must(t, err)
		for _, d := range syntax.Decls {
			f, ok := d.(*ast.FuncDecl)
			switch {
			case !ok || !f.Name.IsExported():
			case f.Recv != nil:
				for n := range ast.Preorder(f.Recv.List[0].Type) {
					if receiver, ok := n.(*ast.Ident); ok {
						if receiver.IsExported() {
							names = append(names, receiver.Name+"."+f.Name.Name)
						}
						break
					}
				}
			case f.Type.Params.NumFields() != 0:
				names = append(names, f.Name.Name)
			}
		}
	}
	return names
}

// A probe holds the devices and the memory that one row works with, and has the row's assertions.
type probe struct {
	*testing.T
	machine
	*kernels
	row    string
	pooled bool

	host, mapped []int64 // with the values 1 and 2
	own          []int64 // device memory of dev
	pinned       []int64 // host memory of dev

	// Memory that dev must refuse.
	ofPeer, ofOtherRuntime, freed, freedPinned, ofClosedRuntime []int64

	elsewhere, closed machine
	postponed         []func() error
}

const length = 4 // of each slice in a probe

func newProbe(t *testing.T, row string, provider rtl.Provider, k *kernels, pooled bool) *probe {
	cfg := envcfg.Default()
	if !pooled {
		cfg.PoolThreshold = 0
	}
	f := &injector{t: t, calls: map[fakegpu.Call]int{}}
	provider = f.wrap(provider)
	p := &probe{T: t, machine: newMachine(t, provider, cfg), kernels: k, row: row, pooled: pooled, host: filled(length, 1), mapped: filled(length, 2),
		elsewhere: newMachine(t, provider, cfg), closed: newMachine(t, provider, cfg)}
	allocate := func(d *target.Device, kind target.Kind) []int64 {
		s, err := target.Allocate[int64](d, kind, length)
		harness.Must(t, err)
		return s
	}
	p.own, p.pinned = allocate(p.dev, target.DeviceMemory), allocate(p.dev, target.HostMemory)
	p.ofPeer, p.ofOtherRuntime = allocate(p.peer, target.DeviceMemory), allocate(p.elsewhere.dev, target.DeviceMemory)
	harness.Must(t, p.dev.Enter(target.Slice(target.To, p.mapped)))
	harness.Must(t, p.works())
	p.freed, p.freedPinned = allocate(p.dev, target.DeviceMemory), allocate(p.dev, target.HostMemory)
	p.ofClosedRuntime = allocate(p.closed.dev, target.HostMemory)
	// Freed memory faults, as it does until the system gives its address to someone else.
	f.postpone = func(memory []byte, release func() error) {
		protect := func(prot int) {
			if memory != nil {
				harness.Must(t, unix.Mprotect(memory, prot))
			}
		}
		protect(unix.PROT_NONE)
		p.postponed = append(p.postponed, func() error {
			protect(unix.PROT_READ | unix.PROT_WRITE)
			return release()
		})
	}
	harness.Must(t, errors.Join(target.Free(p.dev, p.freed), target.Free(p.dev, p.freedPinned), p.closed.Close()))
	f.postpone = nil
	return p
}

// works returns an error unless the device computes with what was mapped at the start.
func (p *probe) works() error {
	sum := filled(length, 0)
	err := p.add.Launch(p.dev, params{Dst: sum, A: p.host, B: p.mapped})
	if err == nil && !slices.Equal(sum, filled(length, 3)) {
		err = fmt.Errorf("1 + 2 is %v", sum)
	}
	return err
}

// run calls a row, which must leave everything as it was.
func (p *probe) run(row func(*probe)) {
	defer func() {
		for _, release := range append(p.postponed, p.Close, p.elsewhere.Close) {
			p.ok(release())
		}
	}()
	before := [2]usage{usageOf(p.dev), usageOf(p.peer)}
	if value := panicOf(func() { row(p) }); value != nil {
		p.Errorf("%s has panicked: %v", p.row, value)
		return
	}
	if diff := cmp.Diff(before, [2]usage{usageOf(p.dev), usageOf(p.peer)}); diff != "" {
		p.Errorf("%s has changed the devices (-before +after):\n%s", p.row, diff)
	}
	p.ok(p.works())
}

func panicOf(f func()) (value any) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { value = recover() }()
	f()
	return nil
}

func (p *probe) ok(err error) {
	p.Helper()
	if err != nil {
		p.Errorf("%s: %v", p.row, err)
	}
}

// fails checks that err contains the words, and that it wraps cause unless cause is nil.
func (p *probe) fails(err, cause error, words string) {
	p.Helper()
	if err == nil || cause != nil && !errors.Is(err, cause) || !strings.Contains(err.Error(), words) {
		p.Errorf("%s, pooled %v: got the error %v, want %v with %q", p.row, p.pooled, err, cause, words)
	}
}

func (p *probe) invalid(err error, words string) {
	p.Helper()
	p.fails(err, target.ErrInvalid, words)
}

// panics is like fails, for a function that has no error to return.
func (p *probe) panics(f func(), words string) {
	p.Helper()
	if value := panicOf(f); value == nil || !strings.Contains(fmt.Sprint(value), words) {
		p.Errorf("%s: got the panic %v, want one with %q", p.row, value, words)
	}
}

// answers checks the result of a function that cannot fail, by comparing its printed form with want.
func answers[T any](p *probe, got T, want string) {
	p.Helper()
	if fmt.Sprint(got) != want {
		p.Errorf("%s: got %v, want %s", p.row, got, want)
	}
}

func errorOf[T any](_ T, err error) error { return err }

// badDevices checks a function on each device that cannot be used.
func (p *probe) badDevices(f func(*target.Device) error) {
	p.Helper()
	p.fails(f(nil), target.ErrNoDevice, "nil")
	p.fails(f(new(target.Device)), target.ErrNoDevice, "did not come from a runtime")
	p.fails(f(p.closed.dev), target.ErrClosed, "")
	p.fails(f(p.closed.Host()), target.ErrClosed, "")
}

// badRuntimes checks a function on each runtime that New has not made.
func (p *probe) badRuntimes(f func(*target.Runtime) error) {
	p.Helper()
	p.invalid(f(nil), "the runtime is nil")
	p.invalid(f(new(target.Runtime)), "did not come from New")
}

// badDeviceMemory checks a function that needs memory of p.dev.
func (p *probe) badDeviceMemory(f func([]int64) error) {
	p.Helper()
	p.fails(f(p.host), target.ErrNotAllocated, "")
	p.fails(f(p.ofPeer), target.ErrNotAllocated, "memory of device 1")
	p.fails(f(p.ofOtherRuntime), target.ErrNotAllocated, "another runtime")
	p.fails(f(p.freed), target.ErrNotAllocated, "freed")
}

// badHostMemory checks a function that needs the host's memory, and refuses a device's with that cause.
func (p *probe) badHostMemory(cause error, f func([]int64) error) {
	p.Helper()
	p.fails(f(p.own), cause, "device 0")
	p.fails(f(p.ofPeer), cause, "device 1")
	p.fails(f(p.ofOtherRuntime), cause, "another runtime")
	p.freedHostMemory(f)
}

func (p *probe) freedHostMemory(f func([]int64) error) {
	p.Helper()
	p.fails(f(p.freedPinned), target.ErrNotAllocated, "freed")
	p.fails(f(p.ofClosedRuntime), target.ErrNotAllocated, "freed")
}
