// Package closure tells which function a func value of the host stands for, and what it has captured.
//
// A func value points to a closure, whose first word is the address of its code. The rest depends on the function:
//
//   - A declared function has nothing more. Go's symbol table gives its name.
//   - A method value has its receiver. Generated code calls [DescribeMethod] once for each.
//   - A literal has its free variables, in the order in which it first mentions them: the address of each whose
//     address is taken, and perhaps the value of any other. In generic code, the address of the instantiation's
//     dictionary follows. Generated code takes all those addresses, and calls [DescribeLiteral] for each closure
//     that it makes, because inlining may duplicate a literal's code.
//
// Go promises none of this, so a description is checked against the closure before it is believed.
package closure

import (
	"fmt"
	"path"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/omptarget-go/omptarget/internal/abi"
)

// A Func describes the closures that have one address of code. It is immutable.
type Func struct {
	// Origin is the name by which a plan knows the function, and Name that by which a compiled form does. The
	// latter may add a type that tells instantiations apart. Both are "" for a function that is not known.
	Origin, Name string
	// Type is the struct that the closures are, as far as that is known. Its first field is the address of the
	// code. A closure is never written.
	Type reflect.Type

	code     uintptr
	typeArgs reflect.Type // those of a literal in generic code
	isShared bool         // several instantiations have this code
}

// known holds the Func for each address of code.
var known struct {
	// recent is a direct-mapped cache of all, which spares the making of a closure any lock or map.
	recent [256]atomic.Pointer[Func]
	all    sync.Map   // from the address of code to *Func
	mu     sync.Mutex // is held to change either
}

func slotOf(code uintptr) *atomic.Pointer[Func] {
	return &known.recent[code/32%uintptr(len(known.recent))]
}

func find(code uintptr) *Func {
	if f := slotOf(code).Load(); f != nil && f.code == code {
		return f
	}
	if f, ok := known.all.Load(code); ok {
		return f.(*Func)
	}
	return nil
}

// add makes f known, and returns what is then known of its code.
func add(f *Func) *Func {
	known.mu.Lock()
	defer known.mu.Unlock()
	switch old := find(f.code); {
	case old == nil:
	case old.typeArgs != f.typeArgs:
		f = &Func{Type: structOf(), code: f.code, isShared: true}
	case old.Name != "" || f.Name == "": // Otherwise a method value has been met before its description.
		return old
	}
	known.all.Store(f.code, f)
	slotOf(f.code).Store(f)
	return f
}

// Of describes the func values of type t that have the given address of code. It returns nil if no function
// starts there. The answer changes if the code turns out to serve several instantiations.
func Of(code uintptr, t reflect.Type) *Func {
	if f := find(code); f != nil {
		return f
	}
	name := symbolOf(code)
	if name == "" {
		return nil
	} else if hasCaptures.MatchString(name) {
		name = ""
	}
	f := &Func{Origin: name, Name: name, Type: structOf(), code: code}
	if strings.Contains(name, "[...]") { // The symbol table leaves out type arguments.
		f.Name += abi.TypeName(unnamed(t))
	}
	return add(f)
}

// hasCaptures matches the names that gc and package reflect give to the code of closures.
var hasCaptures = regexp.MustCompile(`\.func\d+(\.\d+)*$|-fm$|^reflect\.(makeFuncStub|methodValueCall)$`)

// symbolOf returns the name of the function that starts at an address, or "".
func symbolOf(code uintptr) string {
	fn := runtime.FuncForPC(code)
	if fn == nil || fn.Entry() != code {
		return ""
	}
	return strings.ReplaceAll(fn.Name(), "%2e", ".") // The linker escapes the dots at the end of a package's path.
}

// unnamed returns the underlying type of the func type t.
func unnamed(t reflect.Type) reflect.Type {
	return reflect.FuncOf(slices.Collect(t.Ins()), slices.Collect(t.Outs()), t.IsVariadic())
}

// structOf returns the type of a closure that has the given fields after the address of its code.
func structOf(captures ...reflect.Type) reflect.Type {
	fields := []reflect.StructField{{Name: "Code", Type: reflect.TypeFor[uintptr]()}}
	for i, t := range captures {
		fields = append(fields, reflect.StructField{Name: fmt.Sprint("Capture", i), Type: t})
	}
	return reflect.StructOf(fields)
}

// String names the function in a message.
func (f *Func) String() string {
	fn := runtime.FuncForPC(f.code)
	name, isMethodValue := strings.CutSuffix(fn.Name(), "-fm")
	if isMethodValue {
		return "the method value " + name
	}
	file, line := fn.FileLine(fn.Entry())
	text := fmt.Sprintf("the func %s (%s:%d)", name, path.Base(file), line)
	if f.isShared {
		text += ", whose code is the same for several type arguments"
	}
	return text
}
