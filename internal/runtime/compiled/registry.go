// Package compiled holds the program's compiled kernels. Package omprt registers them during
// initialisation, and package target looks them up for a launch.
//
// A pack is the stored images and descriptions of one Go package's kernels. An image is a shared
// library, PTX text or a code object. A form is the Go, native or GPU version of a kernel. Read
// registry.go first; native.go and gpu.go find the form that suits a device.
package compiled

import (
	"fmt"
	"path"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/site"
)

// A Registry is a set of packs, and the variables that they use. The zero Registry is empty.
type Registry struct {
	packs atomic.Uint32 // how many have been registered

	mu            sync.Mutex // guards the rest
	hasDirectives bool
	undecoded     []string // registered packs that decode has not seen yet
	decodeErr     error    // why the first undecodable pack could not be decoded
	order         []key    // the keys of the target directives among kernels, in the order of registration
	kernels       map[key][]Kernel
	variables     map[string]reflect.Value // pointers to package variables, by qualified name
}

// Program is the registry that generated code fills.
var Program Registry

// A Pack is a registered [abi.Pack].
type Pack struct {
	*abi.Pack
	library library
}

// A Kernel is one pack's description of a directive's kernel.
type Kernel struct {
	*abi.Kernel
	Pack *Pack
}

// numCandidates is greater for a command's copy of a library's kernel than for the library's own, because the command
// knows more types and functions. The copy is tried first.
func (k Kernel) numCandidates() int {
	return len(k.Native.Types) + len(k.Native.Funcs) + len(k.GPU.Types) + len(k.GPU.Funcs)
}

// A key identifies a directive, and in generic code its instantiation.
type key struct {
	pkg, file    string
	line, column int
	typeArgs     string
}

// NoteDirectives records that the program has directives, whether or not they are compiled.
func (r *Registry) NoteDirectives() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.hasDirectives = true
}

// Register adds a stored pack. It is decoded when it is first needed.
func (r *Registry) Register(stored string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.hasDirectives = true
	r.undecoded = append(r.undecoded, stored)
	r.packs.Add(1)
}

// NumPacks returns the number of packs. While it grows, a kernel may get another form: a library's initialiser may
// launch one before a command has registered its own copy.
func (r *Registry) NumPacks() uint32 { return r.packs.Load() }

// Provide records the address of a package variable that compiled kernels use.
func Provide[T any](r *Registry, name string, v *T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.variables == nil {
		r.variables = map[string]reflect.Value{}
	}
	r.variables[name] = reflect.ValueOf(v)
}

// decode decodes the packs that were registered since its last call. r.mu is held.
func (r *Registry) decode() {
	for _, stored := range r.undecoded {
		decoded, err := abi.Decode(raw.TextBytes(stored))
		if err != nil {
			if r.decodeErr == nil {
				r.decodeErr = err
			}
			continue
		}
		if r.kernels == nil {
			r.kernels = map[key][]Kernel{}
		}
		pack := &Pack{Pack: decoded}
		for i := range pack.Kernels {
			k := &pack.Kernels[i]
			at := key{k.Package, k.File, k.Line, k.Column, k.TypeArgs}
			if r.kernels[at] == nil && !k.HostLoop {
				r.order = append(r.order, at)
			}
			r.kernels[at] = append(slices.Clip(r.kernels[at]), Kernel{k, pack})
			slices.SortStableFunc(r.kernels[at], func(a, b Kernel) int { return b.numCandidates() - a.numCandidates() })
		}
	}
	r.undecoded = nil
}

// A Directive identifies a target directive. In generic code, each instantiation has its own type
// of parameters, and so its own Directive.
type Directive struct {
	Registry *Registry
	Source   site.Source
	Params   reflect.Type
	// HostLoop is set by [Directive.LoadHostLoop].
	HostLoop *Native

	// These fields are as in omprt.Plan.
	Data         []Data
	Footprint    string
	Variables    []VariableUse
	CallsUnknown bool
	Blocks       string
	Signals      bool
	Overruns     []Overrun
	Dynamic      *Dynamic
}

// An Overrun is an omprt.Overrun.
type Overrun struct {
	Name  string
	Inner bool
}

// kernels returns the descriptions of d's compiled kernel. Generic code has one in each Go package
// that instantiates it. A directive that was never compiled has none, which is an error only if
// some pack could not be decoded.
func (d *Directive) kernels() ([]Kernel, error) {
	r := d.Registry
	r.mu.Lock()
	defer r.mu.Unlock()
	r.decode()
	found := r.kernels[key{d.Params.PkgPath(), path.Base(d.Source.File), d.Source.Line, d.Source.Column, abi.TypeArgs(d.Params.Name())}]
	if found == nil {
		return nil, r.decodeErr
	}
	for _, k := range found {
		if k.ParamsSize != d.Params.Size() {
			return nil, fmt.Errorf("it was compiled for %d bytes of parameters, and now has %d; run ompgo gen again", k.ParamsSize, d.Params.Size())
		}
	}
	return found, nil
}

// A Variable is an [abi.Variable] with its address on the host. One of the kind [abi.Tags] has none.
type Variable struct {
	abi.Variable
	Pointer reflect.Value
}

// resolve finds the addresses of the package variables that a form uses.
func (d *Directive) resolve(form *abi.Form) ([]Variable, error) {
	if err := d.checkCompilable(form); err != nil {
		return nil, err
	}
	r := d.Registry
	r.mu.Lock()
	defer r.mu.Unlock()
	var list []Variable
	for _, v := range form.Variables {
		if v.Kind == abi.Tags {
			list = append(list, Variable{Variable: v})
			continue
		}
		p, ok := r.variables[v.Name]
		if !ok || v.Kind == abi.LinkedSlice && p.Type().Elem().Kind() != reflect.Slice {
			return nil, fmt.Errorf("it uses the variable %s, which its package does not provide; run ompgo gen again", v.Name)
		}
		list = append(list, Variable{v, p})
	}
	return list, nil
}
