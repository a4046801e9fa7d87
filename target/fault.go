package target

import (
	"fmt"
	"math"
	"reflect"

	"github.com/omptarget-go/omptarget/internal/abi"
)

// panicOf returns the panic that a compiled kernel has recorded.
func panicOf(form *abi.Form, fault *abi.FaultRecord) *PanicError {
	if fault.Site > uint64(len(form.Faults)) {
		return &PanicError{Value: fmt.Errorf("the kernel reports its panic number %d, and has only %d", fault.Site, len(form.Faults))}
	}
	at := &form.Faults[fault.Site-1]
	return &PanicError{Value: panicValue(at, fault), Source: Source{File: at.File, Line: at.Line}, skipsDeferred: form.SkipsDeferred,
		isLimit: at.Fatal && at.Kind == abi.RuntimeError}
}

// panicValue builds the value that Go code would have panicked with. at is the compiler's
// description of the panic, and fault holds the operands that the kernel recorded.
func panicValue(at *abi.Fault, fault *abi.FaultRecord) any {
	args, words := faultArgs(at.Args, fault), &fault.Args
	format := at.Format
	if at.Negative != "" && len(args) != 0 {
		if first := reflect.ValueOf(args[0]); first.CanInt() && first.Int() < 0 {
			format, args = at.Negative, args[:1]
		}
	}
	switch {
	case at.Kind == abi.Section:
		return &abi.SectionError{Index: int(words[0]), Lo: int(words[1]), Mapped: int(words[2]), Len: int(words[3])}
	case at.Kind == abi.Value && len(args) != 0:
		return args[0]
	case at.Kind == abi.RuntimeError:
		return runtimeError("runtime error: " + fmt.Sprintf(format, args...))
	case at.Kind == abi.Assertion:
		return runtimeError(fmt.Sprintf(format, args...))
	case at.Kind == abi.Error:
		return fmt.Errorf(format, args...)
	}
	return fmt.Sprintf(format, args...)
}

// faultArgs decodes the operands of a recorded panic. The word of a string operand is its length,
// and the bytes of all strings follow one another in fault.Text, as far as they fit.
func faultArgs(kinds []reflect.Kind, fault *abi.FaultRecord) (args []any) {
	text := fault.Text[:]
	for i, kind := range kinds[:min(len(kinds), len(fault.Args))] {
		bits := fault.Args[i]
		if kind != reflect.String {
			args = append(args, fromBits(kind, bits))
			continue
		}
		n := min(bits, uint64(len(text)))
		s := string(text[:n])
		text = text[n:]
		if n < bits {
			s += "..."
		}
		args = append(args, s)
	}
	return args
}

// fromBits converts a recorded word to a value of the given kind.
func fromBits(kind reflect.Kind, bits uint64) any {
	switch kind {
	case reflect.Bool:
		return uint8(bits) != 0
	case reflect.Int:
		return int(bits)
	case reflect.Int8:
		return int8(bits)
	case reflect.Int16:
		return int16(bits)
	case reflect.Int32:
		return int32(bits)
	case reflect.Int64:
		return int64(bits)
	case reflect.Uint:
		return uint(bits)
	case reflect.Uint8:
		return uint8(bits)
	case reflect.Uint16:
		return uint16(bits)
	case reflect.Uint32:
		return uint32(bits)
	case reflect.Uintptr:
		return uintptr(bits)
	case reflect.Float32:
		return math.Float32frombits(uint32(bits))
	case reflect.Float64:
		return math.Float64frombits(bits)
	}
	return bits
}

// A runtimeError is the [runtime.Error] of a compiled kernel.
type runtimeError string

func (runtimeError) RuntimeError()   {}
func (e runtimeError) Error() string { return string(e) }
