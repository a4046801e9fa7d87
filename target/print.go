package target

import (
	"fmt"
	"reflect"
	"strconv"
	"unsafe"
)

// appendPrinted appends the value of a basic kind at p, as the built-in function print writes it.
func appendPrinted(text []byte, kind reflect.Kind, p unsafe.Pointer) []byte {
	switch kind {
	case reflect.String:
		return append(text, *(*string)(p)...)
	case reflect.Float32:
		return strconv.AppendFloat(text, float64(*(*float32)(p)), 'g', -1, 32)
	case reflect.Float64:
		return strconv.AppendFloat(text, *(*float64)(p), 'g', -1, 64)
	case reflect.Complex64:
		return append(text, strconv.FormatComplex(complex128(*(*complex64)(p)), 'g', -1, 64)...)
	case reflect.Complex128:
		return append(text, strconv.FormatComplex(*(*complex128)(p), 'g', -1, 128)...)
	case reflect.UnsafePointer:
		return fmt.Appendf(text, "%#x", *(*uintptr)(p))
	}
	return fmt.Append(text, fromBits(kind, *(*uint64)(p)))
}
