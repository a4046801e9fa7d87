package compiled

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/omptarget-go/omptarget/internal/abi"
)

// A VariableUse is a kernel's use of a package variable by name. Package omprt's Variable describes
// the fields.
type VariableUse struct {
	Name    string
	Pointer reflect.Value // zero if the directive cannot name the variable

	Aliased, Written, StoresReferences, Unlocated, Locked bool
	Access                                                Access
}

// UseOf returns the kernel's use of the variable with the given name. It is zero for a variable
// that the kernel only reads, and that has no aliases.
func (d *Directive) UseOf(name string) VariableUse {
	if i := slices.IndexFunc(d.Variables, func(use VariableUse) bool { return use.Name == name }); i >= 0 {
		return d.Variables[i]
	}
	return VariableUse{}
}

// MayWrite reports whether a compiled form may write one of its variables. Such a form runs only for the
// dynamic types that d.Dynamic allows.
func (d *Directive) MayWrite(v *Variable) bool {
	if d.Dynamic != nil && d.Dynamic.KnowsWrites {
		return slices.Contains(d.Dynamic.Writes, v.Name)
	}
	return d.UseOf(v.Name).Written || v.MayChange && d.CallsUnknown
}

// HasAliases reports whether a launch must look for copies of the kernel's package variables. d may
// be nil.
func (d *Directive) HasAliases() bool {
	return d != nil && slices.ContainsFunc(d.Variables, func(use VariableUse) bool { return use.Aliased })
}

// Resolve returns an aliased variable with its address. It returns false for any other, and for one
// whose package has not provided it.
func (d *Directive) Resolve(use *VariableUse) (Variable, bool) {
	v := Variable{abi.Variable{Name: use.Name, Kind: abi.Provided}, use.Pointer}
	if use.Aliased && !v.Pointer.IsValid() {
		d.Registry.mu.Lock()
		defer d.Registry.mu.Unlock()
		v.Pointer = d.Registry.variables[use.Name]
	}
	return v, use.Aliased && v.Pointer.IsValid()
}

// checkCompilable returns an error if only the kernel's Go form can be right.
func (d *Directive) checkCompilable(form *abi.Form) error {
	for _, v := range form.Variables {
		if d.UseOf(v.Name).StoresReferences {
			return fmt.Errorf("it stores a reference in the package variable %s", v.Name)
		}
	}
	return nil
}
