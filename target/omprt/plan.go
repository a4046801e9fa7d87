package omprt

import (
	"reflect"

	"github.com/omptarget-go/omptarget/internal/runtime/compiled"
)

// A Plan is what a launch must know about a kernel besides its parameters.
type Plan struct {
	// Data lists the parameters whose data no clause names.
	Data []Data
	// Footprint describes the kernel's accesses, or is empty.
	Footprint string
	// Variables leaves out those that the kernel only reads, if they have no aliases.
	Variables []Variable
	// CallsUnknown says that the kernel may call code that was unknown when it was
	// translated, and so may write other variables.
	CallsUnknown bool
	Overruns     []Overrun
	// Blocks says where the kernel may use a lock or a channel, or start a goroutine, or is empty.
	Blocks string
	// Signals says that it may exchange data with other goroutines through package sync/atomic.
	Signals bool
	// Dynamic is nil unless the kernel uses the host's interface values.
	Dynamic *Dynamic
}

// A Data is a pointer, slice, string or view among a kernel's parameters, for which the user has
// written no clause. The launch gives the kernel its data under the serial rule.
type Data struct {
	// Param is the index of the field in the struct of parameters.
	Param int
	Name  string
	// Reads and Writes are the paths that the kernel uses, as for [target.NewUses].
	Reads, Writes string
	Access        Access
	// Cause says where and how the kernel does what HostOnly, Replaces or Awaits stands for.
	Cause string
	// Generic lists the uses whose effect depends on a type argument.
	Generic []Generic
}

// An Access is a set of facts about the way in which a kernel uses a [Data] and all that it reaches.
type Access uint16

const (
	// Adds says that the kernel may add to a number atomically, without using the result.
	Adds Access = 1 << iota
	// Synchronises says that it may write with another atomic operation, or in a critical section.
	Synchronises
	// Awaits says that it may wait for another goroutine to change a number.
	Awaits
	// Reslices says that it may reslice with a bound that lies beyond a slice's length.
	Reslices
	// Grows says that it may use all the capacity of a slice, as append does.
	Grows
	// Compares says that it may compare a pointer into the data with another that is not nil.
	Compares
	// Reinterprets says that it may write a part of a number, through package unsafe.
	Reinterprets
	// Replaces says that it may overwrite a reference or a field that stays on the host. On a
	// device's copy, the launch fails if that would have an effect.
	Replaces
	// HostOnly says that only Go code on the host's own memory can give Go's result.
	HostOnly
	// Reduced says that the data is a number to which a reduction or lastprivate gives its result.
	Reduced
)

// An Overrun says that a kernel uses package unsafe to reach beyond the pointee of
// a pointer, so that the pointee must be a part of something larger that is mapped.
type Overrun struct {
	// Name is that of an implicit clause.
	Name string
	// Inner says that the pointer lies in the clause's data. Otherwise the clause maps the pointee.
	Inner bool
}

// A Variable is a package variable that a kernel or its callees use by name.
type Variable struct {
	// Name is as for [Provide].
	Name string
	Use  Use
	// Access has none of the facts that need a cause, other than Awaits.
	Access Access
	// Address is a pointer to an [Aliased] variable. If it is nil, the variable's
	// own package may [Provide] it.
	Address any
}

// A Use is a set of facts about a kernel's use of a package variable, and of the
// memory that the variable refers to.
type Use uint8

const (
	// Aliased says that the memory may have a copy on the device under another name.
	Aliased Use = 1 << iota
	// Written says that the kernel may write it.
	Written
	// StoresReferences says that the kernel may store a pointer, slice or string in
	// it, which only Go code can do.
	StoresReferences
	// Unlocated says that some of the kernel's Go code uses it without [target.Locate].
	Unlocated
	// Locked says that the kernel may take a lock before it uses the variable.
	Locked
)

// directive describes the site's kernel with parameters of type params.
func (s *Site) directive(params reflect.Type) *compiled.Directive {
	d := &compiled.Directive{Registry: &compiled.Program, Source: s.Source, Params: params}
	if s.Plan == nil {
		return d
	}
	d.CallsUnknown = s.Plan.CallsUnknown
	d.Footprint, d.Blocks, d.Signals = s.Plan.Footprint, s.Plan.Blocks, s.Plan.Signals
	d.Data, d.Dynamic = describe(s.Plan.Data, params), s.Plan.Dynamic.describe(params)
	for _, o := range s.Plan.Overruns {
		d.Overruns = append(d.Overruns, compiled.Overrun(o))
	}
	for _, v := range s.Plan.Variables {
		d.Variables = append(d.Variables, compiled.VariableUse{Name: v.Name, Pointer: reflect.ValueOf(v.Address),
			Aliased: v.Use&Aliased != 0, Written: v.Use&Written != 0, StoresReferences: v.Use&StoresReferences != 0,
			Unlocated: v.Use&Unlocated != 0, Locked: v.Use&Locked != 0, Access: compiled.Access(v.Access)})
	}
	return d
}
