package target

import (
	"fmt"
	"strings"

	"github.com/omptarget-go/omptarget/internal/runtime/maptable"
)

// A MapType says how a clause's data is mapped: one type, and any modifiers joined
// to it with |. The values are LLVM's, where it has them.
type MapType uint64

// The map types.
const (
	// To copies the data to the device, unless it is mapped already.
	To = MapType(maptable.To)
	// From copies the data back when its last mapping ends.
	From   = MapType(maptable.From)
	ToFrom = To | From
	// Alloc maps the data without copying it. Slices and pointers in it are still attached; its
	// other bytes are undefined.
	Alloc MapType = 0
	// Release ends one mapping without copying back.
	Release MapType = 0
	// Delete ends all mappings of the data except those with Hold. With From it copies back.
	Delete = MapType(maptable.Delete)

	// Private gives a kernel zeroed storage of its own, which all its threads share.
	Private = MapType(maptable.Private)
	// FirstPrivate gives a kernel a copy of its own, which all its threads share.
	FirstPrivate = Private | To
	// DeviceAddr says that a kernel's parameter is device memory already:
	// is_device_ptr and has_device_addr. Memory from [Allocate], [MappedSlice] and
	// [UseDevice] is recognised without it.
	DeviceAddr MapType = 0x100
)

// The modifiers.
const (
	// Always copies even if the data is mapped already, or stays mapped.
	Always = MapType(maptable.Always)
	// Present fails the construct unless the data is mapped already.
	Present = MapType(maptable.Present)
	// Close makes a device copy even under [UnifiedSharedMemory].
	Close = MapType(maptable.Close)
	// Hold is ompx_hold: the data stays mapped until its region ends, even if [Device.Exit]
	// releases or deletes it meanwhile.
	Hold = MapType(maptable.Hold)
	// Implicit marks a clause that the programmer did not write. If only a part of the data is
	// mapped already, the construct uses that part instead of failing.
	Implicit = MapType(maptable.Implicit)
	// ReadOnly|To replaces ToFrom for data that a kernel does not write, and normally saves the
	// copy back. But if a concurrent kernel has written the data and this kernel ends the last
	// mapping, the data is still copied back.
	ReadOnly = MapType(maptable.ReadOnly)

	// modifiers are those that may be joined to any map type. ReadOnly is not among them, because
	// it goes only with To.
	modifiers = Always | Present | Close | Hold | Implicit
)

// String spells t as a map clause would, such as "always, to".
func (t MapType) String() string {
	var words []string
	for _, w := range []struct {
		bits MapType
		word string
	}{
		{Always, "always"}, {Present, "present"}, {Close, "close"}, {Hold, "ompx_hold"}, {Implicit, "implicit"}, {ReadOnly, "read-only"},
		{FirstPrivate, "firstprivate"}, {Private, "private"}, {DeviceAddr, "has_device_addr"},
		{ToFrom, "tofrom"}, {To, "to"}, {From, "from"}, {Delete, "delete"},
	} {
		// The table lists the modifiers first, and FirstPrivate is its first map type. If no bits
		// remain by then, the type is Alloc.
		if w.bits == FirstPrivate && t == 0 {
			words = append(words, "alloc")
		}
		if t&w.bits == w.bits {
			words = append(words, w.word)
			t &^= w.bits
		}
	}
	if t != 0 {
		words = append(words, fmt.Sprintf("%#x", uint64(t)))
	}
	return strings.Join(words, ", ")
}

// A constructKind says which directive or routine a construct carries out.
type constructKind uint8

const (
	enterData constructKind = iota
	exitData
	update
	beginRegion
	endRegion
	launch
	routine // not a directive: a device routine or a host function, which may also run as a task
)

func (k constructKind) String() string {
	return [...]string{"Enter", "Exit", "Update", "Data", "Data", "Launch", "this call"}[k]
}

// allows reports whether this kind of construct accepts a clause of type t.
func (k constructKind) allows(t MapType) bool {
	base := t &^ modifiers
	switch k {
	case enterData:
		return t&Hold == 0 && (base == Alloc || base == To || base == ToFrom)
	case exitData:
		return t&Hold == 0 && (base&^(From|Delete) == 0 || base == ToFrom)
	case update:
		return t&(Hold|Close|Always) == 0 && (base == To || base == From)
	case launch:
		return base&^ToFrom == 0 || base == To|ReadOnly || t&^(To|Implicit) == Private || t == DeviceAddr
	}
	return k != routine && base&^ToFrom == 0
}
