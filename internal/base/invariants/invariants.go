// Package invariants lets code check its own consistency in builds with the tag
// "invariants", at no cost to other builds. The race run of .ci/run sets the tag:
//
//	go test -race -tags invariants ./...
//
// Put each check under "if invariants.Enabled". Without the tag the compiler drops
// the check, and does not count it against the function's inlining budget.
package invariants

import "fmt"

// A Violation is the value of the panic that a failed check raises. It always means
// a defect in this module, never a mistake of the program that uses it.
type Violation string

func (v Violation) Error() string { return "invariant violated: " + string(v) }

// Failf panics with a Violation.
func Failf(format string, args ...any) { panic(Violation(fmt.Sprintf(format, args...))) }
