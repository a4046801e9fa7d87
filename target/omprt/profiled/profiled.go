// Package profiled turns the profile on in a program that imports it, as those do that ompgo
// builds with -profile. Do not import it yourself: it may change with every version.
package profiled

import "github.com/omptarget-go/omptarget/internal/observe/profile"

func init() { profile.Install() }
