// Package face has a type whose methods reach the language tests only through package clock.
package face

import "github.com/omptarget-go/omptarget/target"

// A Face has a number of hands.
type Face struct{ Hands int }

// Show returns the number of hands plus the number of threads.
func (f Face) Show() int { return f.Hands + target.NumThreads() }
