package omprt

import (
	"context"
	"errors"
	"runtime/debug"

	"github.com/omptarget-go/omptarget/internal/runtime/site"
	"github.com/omptarget-go/omptarget/target"
)

// This file serves the clause ompx_error.

// Catch calls the code of a construct, and returns the failure with which that panics. The host
// evaluates clauses and loop headers too, and a panic in those counts as the construct's.
func (s *Site) Catch(construct func()) (err error) {
	defer func() {
		value := recover()
		err, _ = value.(error)
		if _, isFailure := errors.AsType[*target.Error](err); value != nil && !isFailure {
			err = &target.Error{Device: target.InitialDevice, Source: s.Source,
				Err: &target.PanicError{Value: value, Source: site.OfPanic(), Stack: debug.Stack()}}
		}
	}()
	construct()
	return nil
}

// CatchTask is like [Site.Catch] for a construct with nowait, which passes on the clause that it
// gets. A failure to start the task reaches *variable in the same way as a failure of the task.
func (s *Site) CatchTask(tasks *target.Group, variable *error, construct func(stores target.Clause)) {
	stores := target.StoreError(variable)
	if err := s.Catch(func() { construct(stores) }); err != nil {
		Check(tasks.Go(func() error { return err }, stores))
	}
}

// Await is [Wait] for a construct with depend but not nowait. The construct cannot run after any
// failure of those tasks, so Await also panics with one that has been stored in a variable.
func Await(tasks *target.Group, depends ...target.Clause) {
	var failure error
	Check(tasks.Wait(context.Background(), append(depends, target.StoreError(&failure))...))
	Check(failure)
}

// ErrorVariable is the type of a pointer to the variable of an ompx_error clause.
type ErrorVariable = *error

// EndStoring is like [End], but stores the failure of each region that has a variable. It keeps a
// failure that is there already.
func EndStoring(regions []target.Region, variables []ErrorVariable) {
	var first error
	for i := len(regions) - 1; i >= 0; i-- {
		variable := &first
		if variables[i] != nil {
			variable, variables[i] = variables[i], nil
		}
		if err := regions[i].End(); err != nil && *variable == nil {
			*variable = err
		}
	}
	Check(first)
}
