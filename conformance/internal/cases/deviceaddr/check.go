package deviceaddr

import (
	"unsafe"

	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/target"
)

const (
	mappingTests = "offload/test/mapping/"
	addressTests = mappingTests + "use_device_addr/"
	pointerTests = mappingTests + "use_device_ptr/"
)

// translated checks that got is the address of the device's copy of *host.
func translated[E any](t *suite.T, what string, got, host *E) {
	there := target.MappedPtr(t.Dev, host)
	t.True(what+" has a copy of its own on the device", there != nil && there != host)
	suite.Equal(t, "the address of "+what, suite.Address(got), suite.Address(there))
}

// kept checks that *host is absent, and that got is its address.
func kept[E any](t *suite.T, what string, got, host *E) {
	suite.Absent(t, what, host)
	suite.Equal(t, "the address of "+what, suite.Address(got), suite.Address(host))
}

// returnParam is LLVM's bit for an argument whose device address is asked for.
const returnParam target.MapType = 0x40

// baseTranslated checks what C's use_device_ptr makes of a pointer to *base: one from
// which the same offset leads to the device's copy of *element. Go can hold that
// address only as a number, so this takes an untyped argument.
func baseTranslated[E any](t *suite.T, base, element *E) {
	args := []target.Arg{{Base: unsafe.Pointer(base), Begin: unsafe.Pointer(base), Type: returnParam}}
	region, err := t.Dev.Data(target.Raw(args))
	t.Must(err)
	offset := suite.Address(element) - suite.Address(base)
	suite.Present(t, "the element", element)
	suite.Equal(t, "the element's address by the device's base", uintptr(args[0].Device)+offset, suite.Address(target.MappedPtr(t.Dev, element)))
	t.Must(region.End())
}
