// Package suite has the checks that conformance cases are written with, and the list of all cases.
// Read case.go first, and then t.go. "Upstream" is LLVM's repository, llvm-project.
package suite

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Needs are what a case asks of the device. The case is skipped on a device that lacks one of them.
type Needs uint8

const (
	// Kernels is for a case that launches a kernel on the device.
	Kernels Needs = 1 << iota
	// TwoDevices is for a case that uses [T.Other].
	TwoDevices
	// UnifiedMemory runs the case under `requires unified_shared_memory`.
	UnifiedMemory
	// Locks is for a case that locks host memory, which not every plugin can do.
	Locks
)

// A Case is one conformance test.
type Case struct {
	// Upstream is the path of the test in llvm-project that the case is ported from, at Commit.
	Upstream, Commit string
	// Variant tells the cases of one upstream test apart. It is the whole name of a
	// case that has no upstream test.
	Variant string
	// About says in a sentence what the case shows.
	About string
	// Differs says where the case asserts something different from the upstream test, and why.
	Differs string
	// NotInGo is why the upstream test has no meaning in Go. Such a case has no Run.
	NotInGo string

	Needs Needs
	// Env has settings, as NAME=value, for the process that runs the case. They override the
	// runner's flags, so a case that needs a particular lock mode sets it here.
	Env []string
	// Run must leave no mapping, allocation or lock behind. Each process runs it at most once.
	Run func(t *T)
}

// Name is the upstream path below the test directory, then ":" and the variant.
func (c *Case) Name() string {
	_, path, _ := strings.Cut(c.Upstream, "/test/")
	if path != "" && c.Variant != "" {
		return path + ":" + c.Variant
	}
	return cmp.Or(path, c.Variant)
}

var cases []*Case

// Add registers cases. It is called from init functions, and panics if a case is malformed.
func Add(list ...Case) {
	for _, c := range list {
		if problem := c.check(); problem != "" {
			panic(fmt.Sprintf("conformance case %q: %s", c.Name(), problem))
		}
		cases = append(cases, &c)
	}
}

func (c *Case) check() (problem string) {
	switch {
	case c.Name() == "" || c.Upstream != "" && !strings.Contains(c.Upstream, "/test/"):
		return "it needs an upstream path or a name"
	case c.Upstream != "" && len(c.Commit) != 40:
		return "it needs the whole upstream commit"
	case (c.Run == nil) == (c.NotInGo == ""):
		return "it needs either Run or NotInGo"
	case c.Run != nil && c.About == "":
		return "it needs About"
	case Find(c.Name()) != nil:
		return "the name is taken"
	}
	return ""
}

// All returns every case, sorted by name.
func All() []*Case {
	return slices.SortedFunc(slices.Values(cases), func(a, b *Case) int { return cmp.Compare(a.Name(), b.Name()) })
}

// Find returns the case with that name, or nil.
func Find(name string) *Case {
	if i := slices.IndexFunc(cases, func(c *Case) bool { return c.Name() == name }); i >= 0 {
		return cases[i]
	}
	return nil
}
