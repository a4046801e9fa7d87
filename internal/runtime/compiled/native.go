package compiled

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/base/raw"
)

// A Func is the address of a native C function, which gets its arguments from an [abi.Host].
type Func uintptr

// A Machine runs native code.
type Machine interface {
	// Archs lists the architectures that this CPU and system can run, best first.
	Archs() []string
	// Load loads a shared library, which is never unloaded. The function symbol returns 0 for a
	// name that the library lacks.
	Load(image []byte) (symbol func(name string) Func, err error)
	// Call calls f. The Host, and all that it refers to, must lie on the heap.
	Call(f Func, host *abi.Host)
	// Callback returns a C function that calls ask, which must not panic.
	Callback(ask func(h *abi.Host, r abi.Request, a, b uintptr) uintptr) uintptr
}

// ThisMachine is set by package omprt/native, in a program that links it.
var ThisMachine Machine

// A Native is a kernel's native form, loaded.
type Native struct {
	*abi.Form
	Arch       string
	Main, Jobs Func // the kernel's body, and its parallel regions and reductions (0 if it has none)
	Variables  []Variable
	Tags       *Tags         // nil if the form uses no interface or func value of the host
	Mutexes    []*sync.Mutex // one for each name in Form.Locks
}

// Native loads the form that this machine's CPU runs. If no native code was built, it returns nil
// and no error: either the user asked for none, or the build has already said why.
func (d *Directive) Native() (*Native, error) {
	kernels, err := d.kernels()
	for _, k := range kernels {
		if k.Native.Symbol == "" || k.Pack.nativeArchs() == nil {
			continue
		}
		var n *Native
		n, err = d.load(k)
		if err == nil {
			return n, nil
		}
	}
	return nil, err
}

// LoadHostLoop sets d.HostLoop to the native form of a parallel loop outside any target region, and
// reports whether there is one that can stand in for its Go code. The race detector must see that code.
func (d *Directive) LoadHostLoop() bool {
	if raw.RaceDetector {
		return false
	}
	if n, _ := d.Native(); n != nil && (isBaseline || !n.NeedsBaseline) { // Go code serves whatever the error is.
		d.HostLoop = n
	}
	return d.HostLoop != nil
}

// load loads the native image of k's pack on first use, and finds k's functions and variables.
func (d *Directive) load(k Kernel) (n *Native, err error) {
	lib, form := &k.Pack.library, &k.Native
	lib.once.Do(func() { lib.err = lib.load(k.Pack) })
	if lib.err != nil {
		return nil, &MachineError{lib.err}
	}
	n = &Native{Form: form, Arch: lib.arch, Main: lib.symbol(form.Symbol), Tags: newTags(form)}
	if form.Jobs != "" {
		n.Jobs = lib.symbol(form.Jobs)
	}
	if n.Main == 0 || n.Jobs == 0 && form.Jobs != "" {
		return nil, fmt.Errorf("its image for %s lacks the functions of %s", lib.arch, form.Symbol)
	}
	n.Variables, err = d.resolve(form)
	if err != nil {
		return nil, err
	}
	for _, name := range form.Locks {
		n.Mutexes = append(n.Mutexes, Critical(name))
	}
	return n, nil
}

// A MachineError says why none of a pack's native code can run on this machine.
type MachineError struct{ error }

// A library is a pack's native image, once loaded.
type library struct {
	once   sync.Once // sets the rest
	arch   string
	symbol func(string) Func
	err    error
}

func (l *library) load(p *Pack) (err error) {
	if ThisMachine == nil {
		return errors.New("the program does not import the package omprt/native; run ompgo gen again")
	}
	archs := ThisMachine.Archs()
	for _, l.arch = range archs {
		if i := slices.IndexFunc(p.Images, func(image abi.Image) bool { return image.Arch == l.arch }); i >= 0 {
			l.symbol, err = ThisMachine.Load(p.Images[i].Bytes)
			return err
		}
	}
	runs := "none"
	if len(archs) != 0 {
		runs = "only up to " + archs[0]
	}
	return fmt.Errorf("the native code is for %s on Linux, and this machine runs %s", strings.Join(p.nativeArchs(), ", "), runs)
}

func (p *Pack) nativeArchs() (archs []string) {
	for _, image := range p.Images {
		if !isGPU(image.Arch) {
			archs = append(archs, image.Arch)
		}
	}
	return archs
}

var criticals sync.Map // name to *sync.Mutex

// Critical returns the mutex of the critical sections with that name, in Go and native code alike.
func Critical(name string) *sync.Mutex {
	mu, ok := criticals.Load(name)
	if !ok {
		mu, _ = criticals.LoadOrStore(name, new(sync.Mutex))
	}
	return mu.(*sync.Mutex)
}
