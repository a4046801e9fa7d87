package raw

import (
	"reflect"
	"unsafe"
)

// IsDirect reports whether an interface holds a value of the type in its second word. Only then is that word nil for
// the zero value.
func IsDirect(t reflect.Type) bool {
	if t.Size() != Word {
		return false
	}
	zero := reflect.Zero(t).Interface()
	return (*[2]unsafe.Pointer)(unsafe.Pointer(&zero))[1] == nil // Package reflect does not tell.
}
