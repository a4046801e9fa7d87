// Package profiled turns on the profile in a program that imports it. ompgo adds the import under
// -profile. Do not import it yourself.
//
// This package is outside the module's promise of compatibility, and may change with every
// version: the code that uses it is never stored. It can be imported only because that code
// lies in the user's packages.
package profiled

import "github.com/omptarget-go/omptarget/internal/runtime/observe/profile"

func init() { profile.Install() }
