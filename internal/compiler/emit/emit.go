// Package emit writes the IR of kernels as C.
//
// There is one text for all GPUs, and one for all CPUs. It is written in terms of macros, which the [Headers]
// in the directory c define for each target.
//
// Read emit.go first, for the translation unit. function.go and expression.go write scalar code. lanes.go and
// vector.go write the control flow and the values of vectorised code, as package lanes has planned it.
package emit

import (
	"embed"
	"encoding/binary"
	"fmt"
	"io/fs"
	"iter"
	"slices"
	"strings"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
	"github.com/omptarget-go/omptarget/internal/compiler/ir"
	"github.com/omptarget-go/omptarget/internal/compiler/lanes"
)

//go:embed c
var headers embed.FS

// Headers returns the files that the text includes. A stand-in for a GPU brings its own "gpu.h".
func Headers() fs.FS {
	dir, _ := fs.Sub(headers, "c") // The name is valid.
	return dir
}

// A Kernel is one form of a kernel. Writing it fills in the form's Faults, Jobs and Recurses.
type Kernel struct {
	Form *abi.Form
	// Main is the scalar code. If Lanes has vectorised code, Main is its fallback, or nil if it needs none. Jobs
	// is the second entry point of a native kernel, or nil.
	Main  *ir.Func
	Lanes *lanes.Plan
	Jobs  *ir.Func
	// ArgumentsSize is the size in bytes of a GPU kernel's arguments.
	ArgumentsSize int64
}

// A file is a translation unit.
type file struct {
	gpu      bool
	fileName func(string) string
	text     strings.Builder
	data     map[*ir.Data]string
	funcs    map[*ir.Func]string
	pending  []*ir.Func // the functions that have been declared, and not yet defined
}

// Source returns the C for kernels. fileName gives the name by which a panic cites a file.
func Source(kernels iter.Seq[Kernel], gpu bool, fileName func(string) string) string {
	f := &file{gpu: gpu, fileName: fileName, data: map[*ir.Data]string{}, funcs: map[*ir.Func]string{}}
	var fault abi.FaultRecord
	for _, c := range []struct {
		name  string
		value uintptr
	}{
		{"ARGS_STATE", unsafe.Offsetof(abi.Launch{}.State)}, {"ARGS_FAULT", unsafe.Offsetof(abi.Launch{}.Fault)},
		{"HOST_LAUNCH", unsafe.Offsetof(abi.Host{}.Launch)}, {"HOST_FAULT", unsafe.Offsetof(abi.Host{}.Fault)},
		{"HOST_TEAM", unsafe.Offsetof(abi.Host{}.Team)}, {"HOST_END_TEAM", unsafe.Offsetof(abi.Host{}.EndTeam)},
		{"FAULT_ARGS", uintptr(len(fault.Args))}, {"FAULT_TEXT", uintptr(len(fault.Text))}, {"RECURSION_STACK", abi.RecursionStack},
		{"ARENA_WORDS", intrinsic.ArenaStateSize / 8},
	} {
		fmt.Fprintf(&f.text, "#define %s %d\n", c.name, c.value)
	}
	fmt.Fprintf(&f.text, "#include \"%s.h\"\n", map[bool]string{true: "team", false: "native"}[gpu])
	for k := range kernels {
		f.kernel(k)
	}
	return f.text.String()
}

func (f *file) kernel(k Kernel) {
	k.Form.Faults = nil
	w := &writer{file: f, form: k.Form}
	symbol := k.Form.Symbol
	switch {
	case f.gpu:
		w.root(fmt.Sprintf("KERNEL(%s, %d)", symbol, (k.ArgumentsSize+7)/8), k.Main)
	case k.Lanes == nil:
		w.root("KERNEL("+symbol+")", k.Main)
	default:
		if k.Main != nil {
			w.root("THREAD("+symbol+"_fallback)", k.Main)
		}
		w.lanes(symbol, k.Lanes)
	}
	if k.Jobs != nil {
		k.Form.Jobs = symbol + "_jobs"
		w.root("KERNEL("+k.Form.Jobs+")", k.Jobs)
	}
	for i := 0; i < len(f.pending); i++ {
		w.callee(f.pending[i])
	}
	f.pending = nil
}

// dataName returns the name of constant data, which it defines if it is new.
func (f *file) dataName(d *ir.Data) string {
	if name := f.data[d]; name != "" {
		return name
	}
	padded := slices.Concat(d.Bytes, make([]byte, 8-len(d.Bytes)%8))
	hasAddresses := false
	for _, word := range d.Words {
		hasAddresses = hasAddresses || word.Op == ir.Static
	}
	var words []string
	for offset := 0; offset < max(len(d.Bytes), 1); offset += 8 {
		text := fmt.Sprintf("%#xull", binary.LittleEndian.Uint64(padded[offset:]))
		if word := d.Words[int64(offset)]; word != nil && word.Op == ir.Static {
			text = f.dataName(word.Aux.(*ir.Data))
		} else if word != nil {
			text = fmt.Sprint(word.Int)
		}
		if hasAddresses {
			text = "(ptr)" + text
		}
		words = append(words, text)
	}
	name := fmt.Sprint("data", len(f.data))
	f.data[d] = name
	fmt.Fprintf(&f.text, "static const %s %s[] = {%s};\n", map[bool]string{true: "ptr", false: "u64"}[hasAddresses], name, strings.Join(words, ", "))
	return name
}

// funcName returns the name of a function that is not inlined, which it declares if it is new.
func (f *file) funcName(fn *ir.Func) string {
	if f.funcs[fn] == "" {
		f.funcs[fn] = fmt.Sprint("function", len(f.funcs))
		f.pending = append(f.pending, fn)
		fmt.Fprintf(&f.text, "%s;\n", f.signature(fn))
	}
	return f.funcs[fn]
}

// signature returns the heading of a function that is not inlined. Its first result is C's, and the others go through
// pointers. stack is an estimate of the bytes that the recursive calls around it are using.
func (f *file) signature(fn *ir.Func) string {
	params, returned := []string{"struct context *cx", "u32 stack"}, ir.Void
	for i, t := range fn.Params {
		params = append(params, fmt.Sprintf("%s p%d", typeNames[t], i))
	}
	for i, t := range fn.Results {
		if i == 0 {
			returned = t
		} else {
			params = append(params, fmt.Sprintf("%s *r%d", typeNames[t], i))
		}
	}
	attributes := ""
	if fn.NoInline {
		attributes = "__attribute__((noinline)) "
	}
	return fmt.Sprintf("static %s%s %s(%s)", attributes, typeNames[returned], f.funcs[fn], strings.Join(params, ", "))
}
