package target

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/runtime/compiled"
	"github.com/omptarget-go/omptarget/internal/runtime/implicit"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
)

// This file chooses how to run a kernel that uses the host's interface or func values. Their dynamic
// types decide, and there are three outcomes:
//
//   - The translator has analysed each type, and the form has a tag for it. The form runs.
//   - Some type has no tag. The Go form runs, on the same data.
//   - Some type's methods are unknown, or need the host's own memory. The Go form runs, and gets its
//     data as the directive's fallback says.
//
// A GPU fails in the last two cases.

// A typeChecker checks dynamic types for one form of a kernel.
type typeChecker struct {
	plan   *compiled.Dynamic // nil if the translator has seen no use of an interface value
	tags   *compiled.Tags    // nil for the Go form
	routes *implicit.Routes
	known  sync.Map // *layout.Dynamic to verdict
}

// A verdict says why some dynamic types do not suit the directive's plan, and why they do not suit its
// compiled form.
type verdict struct{ unplanned, uncompiled error }

func (v verdict) err() error {
	if v.unplanned != nil {
		return v.unplanned
	}
	return v.uncompiled
}

func (c *typeChecker) uses(t *layout.InterfaceType) bool {
	return c.plan.Uses(t) || c.tags.Uses(t.Type)
}

// check admits the types to the form's table of tags, and adds its objections to v.
func (c *typeChecker) check(v verdict, types iter.Seq[*layout.Dynamic]) verdict {
	for d := range types {
		known := c.knownVerdictOn(d)
		if v.unplanned == nil {
			v.unplanned = known.unplanned
		}
		if v.uncompiled == nil {
			v.uncompiled = known.uncompiled
		}
	}
	return v
}

func (c *typeChecker) isUnplanned(d *layout.Dynamic) bool {
	return c.knownVerdictOn(d).unplanned != nil
}

func (c *typeChecker) knownVerdictOn(d *layout.Dynamic) verdict {
	known, ok := c.known.Load(d)
	if !ok {
		known = c.verdictOn(d)
		c.known.Store(d, known)
	}
	return known.(verdict)
}

func (c *typeChecker) verdictOn(d *layout.Dynamic) (v verdict) {
	if !c.uses(d.Interface) {
		return v
	}
	v.unplanned = c.plan.Check(d)
	if v.unplanned == nil && c.tags != nil {
		if err := c.admit(d); c.tags.Uses(d.Interface.Type) {
			v.uncompiled = err
		}
	}
	if d.Inner != nil {
		return c.check(v, slices.Values([]*layout.Dynamic{d.Inner}))
	}
	return v
}

func (c *typeChecker) admit(d *layout.Dynamic) error {
	switch {
	case d.Func == nil:
		return c.tags.AdmitType(d.Word, d.Type)
	case !c.plan.Calls(d.Interface):
		return fmt.Errorf("a func value holds %v: the kernel calls it in a way that ompgo cannot follow", d.Func)
	}
	return c.tags.AdmitFunc(d.Word, d.Func)
}

// typeChecker returns the checker for the launch's form.
func (k *kernelRun) typeChecker() *typeChecker {
	var tags *compiled.Tags
	if k.native != nil {
		tags = k.native.Tags
	} else if k.gpu != nil {
		tags = k.gpu.Tags
	}
	if c, ok := k.signature.checkers.Load(tags); ok {
		return c.(*typeChecker)
	}
	c := &typeChecker{plan: k.directive.Dynamic, tags: tags}
	c.routes = implicit.NewRoutes(c.uses, c.isUnplanned)
	k.signature.checkers.Store(tags, c)
	return c
}

// chooseForTypes looks at the dynamic types that the kernel can reach, and turns to the Go form or the
// fallback if they ask for it. It follows addRoots. The cause says why it has taken the fallback.
func (k *kernelRun) chooseForTypes() (cause string, err error) {
	d, plan := k.device, k.directive.Dynamic
	hasFallback := plan == nil || plan.HasFallback
	if k.native == nil && k.gpu == nil && k.ctx == nil && hasFallback && d.inPlacePolicy() >= implicit.IfRight && k.construct.Len() == 0 && d.table.IsEmpty() &&
		!k.implicit.Writes() {
		k.fallBack() // Go code reads all of it in place, whatever the types are.
		return "", nil
	}
	v := k.surveyTypes()
	switch {
	case v.err() == nil:
		return "", nil
	case k.gpu != nil:
		return "", k.finalError(fmt.Errorf("%w: a GPU cannot run it: %w", ErrWrongImage, v.err()))
	case v.unplanned != nil && !hasFallback:
		return "", k.finalError(invalid("it needs the host's own memory (%v), but a clause gives it a copy", v.unplanned))
	}
	if k.native != nil {
		d.runtime.log.Printf(envcfg.InfoKernel, d.num, "Kernel %s falls back to Go code: %v", k.launch.Kernel.Name, v.err())
		k.native = nil
	}
	if v.unplanned == nil {
		return "", nil
	}
	k.fallBack()
	if plan != nil && plan.WritesCopies {
		err = k.checkClosures(v.unplanned)
	}
	return v.unplanned.Error(), err
}

func (k *kernelRun) fallBack() {
	k.implicit.FallBack()
	k.fellBack = true
}

var errUnsettled = errors.New("other goroutines keep changing the interface values that it can reach")

// surveyTypes finds and checks the dynamic types that the kernel can reach.
func (k *kernelRun) surveyTypes() (v verdict) {
	c, survey, table := k.typeChecker(), &k.survey, k.device.table
	survey.Start(c.routes, table)
	defer survey.Clear()
	survey.AddRoots(&k.implicit)
	v.unplanned = k.surveyVariables()
	if c.plan != nil && c.plan.OnDevice {
		k.surveyDeclared()
	}
	for n := range k.construct.Len() {
		survey.AddClause(k.construct.Clause(n))
	}
	if !survey.Run() {
		return verdict{unplanned: errUnsettled}
	}
	v = c.check(v, slices.Values(survey.Found))
	// The types that have ever been mapped are few. Only if one is in the way does it matter where it is.
	if survey.MetPresent() && c.check(verdict{}, table.Dynamics()).err() != nil {
		return c.check(v, table.DynamicsFrom(survey.Present()))
	}
	return v
}

// surveyVariables adds the package variables of the kernel to the survey. It fails if it cannot find one.
func (k *kernelRun) surveyVariables() error {
	add := func(v *compiled.Variable) {
		k.survey.AddVariable(k.variableSource(v, false), v.Pointer.UnsafePointer())
	}
	isCompiled := k.native != nil || k.gpu != nil
	for i := 0; isCompiled && i < len(k.lastForm.variables); i++ {
		if v := &k.lastForm.variables[i]; v.Kind == abi.Provided {
			add(v)
		}
	}
	if k.directive.Dynamic == nil {
		return nil
	}
	for _, name := range k.directive.Dynamic.Holders {
		use := k.directive.UseOf(name)
		if v, ok := k.directive.Resolve(&use); ok { // A compiled form may have it as a constant.
			add(&v)
		} else if !isCompiled {
			return fmt.Errorf("it calls a func or the method of an interface value in %s, which the launch cannot look into", name)
		}
	}
	return nil
}

// surveyDeclared adds the kernel's declare target variables to the survey.
func (k *kernelRun) surveyDeclared() {
	if k.native == nil && k.gpu == nil { // Only a compiled form says which they are.
		k.survey.AddTable()
		return
	}
	for i := range k.lastForm.variables {
		if v := &k.lastForm.variables[i]; v.Kind == abi.Declared || v.Kind == abi.LinkedSlice {
			k.survey.AddVariable(k.variableSource(v, false), v.Pointer.UnsafePointer())
		}
	}
}
