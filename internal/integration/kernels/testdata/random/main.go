// This program runs random kernels beside the same loops without their directives, and prints
// each difference. The test adds kernels.go, plain.go and helpers.go.
package main

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"

	"github.com/omptarget-go/omptarget/target"
)

type kernel struct {
	seed            uint64
	compiled, plain func(*data)
	columns         []string // that it uses
}

// The loops are empty, shorter than a vector, a few vectors and a bit, and longer than a team.
var sizes = [][2]int{{0, 3}, {1, 1}, {1, 37}, {9, 67}}

const maxIterations = 9 * 67

func main() {
	var results, panics int
	for _, k := range kernels {
		fmt.Printf("running %d\n", k.seed) // for the case that it crashes
		for i := range len(sizes) + int(hazards) - 1 {
			size, h := [2]int{3, 23}, hazard(max(0, i+1-len(sizes)))
			if h == none {
				size = sizes[i]
			}
			if problem := k.compare(size, h); problem != "" {
				fmt.Printf("wrong %d: with %d×%d iterations and hazard %d, %s\n", k.seed, size[0], size[1], h, problem)
				break
			} else if len(possible) > 0 {
				panics++
			} else {
				results++
			}
		}
	}
	fmt.Printf("agreed on %d results and %d panics\n", results, panics)
}

// possible has the panic of each iteration of a plain loop. A kernel may report any of them.
var possible map[string]bool

func (k kernel) compare(size [2]int, h hazard) (problem string) {
	got, want := newData(k, size[0], size[1], h), newData(k, size[0], size[1], h)
	possible = map[string]bool{}
	k.plain(want)
	switch panicked := launch(k.compiled, got); {
	case h == none && len(possible) > 0:
		return fmt.Sprintf("the grammar is wrong: Go has the panics %q", slices.Sorted(maps.Keys(possible)))
	case panicked == "" && len(possible) == 0:
		return difference(reflect.ValueOf(got), reflect.ValueOf(want))
	case !possible[panicked]:
		all := slices.Sorted(maps.Keys(possible))
		return fmt.Sprintf("the panic is %q, want one of %q", panicked, all[:min(len(all), 5)])
	}
	return ""
}

func describe(file string, line int, value any) string {
	_, isError := value.(error)
	_, isRuntimes := value.(runtime.Error)
	kind := fmt.Sprintf("%T", value)
	if isError {
		kind = fmt.Sprintf("error, of the runtime: %t", isRuntimes)
	}
	return fmt.Sprintf("%s:%d: %v (%s)", strings.Replace(filepath.Base(file), "plain", "kernels", 1), line, value, kind)
}

func launch(f func(*data), d *data) (panicked string) {
	defer func() {
		value := recover()
		err, _ := value.(error)
		if p, ok := errors.AsType[*target.PanicError](err); ok {
			panicked = describe(p.Source.File, p.Source.Line, p.Value)
		} else if value != nil {
			fmt.Println(value)
			os.Exit(1)
		}
	}()
	f(d)
	return ""
}

// try runs one iteration of a plain loop.
func try(iteration func()) {
	defer func() {
		value := recover()
		if value == nil {
			return
		}
		pcs := make([]uintptr, 64)
		for frames := runtime.CallersFrames(pcs[:runtime.Callers(2, pcs)]); ; {
			if f, more := frames.Next(); strings.HasPrefix(f.Function, "main.") || !more {
				possible[describe(f.File, f.Line, value)] = true
				return
			}
		}
	}()
	iteration()
}

func sameBits(a, b float64) bool {
	return math.Float64bits(a) == math.Float64bits(b) || a != a && b != b
}

// difference says where two values first differ, if they do.
func difference(got, want reflect.Value) string {
	same := true
	switch got.Kind() {
	case reflect.Pointer, reflect.Interface:
		if same = got.IsNil() == want.IsNil(); same && !got.IsNil() {
			return difference(got.Elem(), want.Elem())
		}
	case reflect.Func: // What a closure writes has another name too.
	case reflect.Struct:
		for i := range got.NumField() {
			if d := difference(got.Field(i), want.Field(i)); d != "" {
				return "." + got.Type().Field(i).Name + d
			}
		}
	case reflect.Slice, reflect.Array:
		same = got.Len() == want.Len()
		for i := 0; same && i < got.Len(); i++ {
			if d := difference(got.Index(i), want.Index(i)); d != "" {
				return fmt.Sprintf("[%d]%s", i, d)
			}
		}
	case reflect.Float32, reflect.Float64:
		same = sameBits(got.Float(), want.Float())
	case reflect.Complex64, reflect.Complex128:
		same = sameBits(real(got.Complex()), real(want.Complex())) && sameBits(imag(got.Complex()), imag(want.Complex()))
	default:
		same = got.Equal(want)
	}
	if same {
		return ""
	}
	return fmt.Sprintf(" is %v, want %v", got, want)
}
