package codeobject

import (
	"fmt"
	"slices"
	"strings"
)

// A Target is a processor and the settings of its features: a target ID.
type Target struct {
	Processor      string // such as gfx90a or gfx11-generic
	SRAMECC, XNACK Setting
}

// A Setting is the sign that follows a feature's name.
type Setting string

// A feature that is not named is Any: the code runs either way, or the processor
// lacks the feature.
const (
	Any Setting = ""
	Off Setting = "-"
	On  Setting = "+"
)

// ParseTarget reads a name such as amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-, which
// is how both metadata and the driver spell a target.
func ParseTarget(name string) (Target, error) {
	rest, hsa := strings.CutPrefix(name, "amdgcn-amd-amdhsa-")
	_, id, _ := strings.Cut(rest, "-") // The triple's environment is nearly always empty.
	parts := strings.Split(id, ":")
	t := Target{Processor: parts[0]}
	if !hsa || t.Processor == "" {
		return Target{}, fmt.Errorf("%.80q is no amdhsa target", name)
	}
	for _, feature := range parts[1:] {
		switch feature {
		case "sramecc+", "sramecc-":
			t.SRAMECC = Setting(feature[len("sramecc"):])
		case "xnack+", "xnack-":
			t.XNACK = Setting(feature[len("xnack"):])
		default:
			return Target{}, fmt.Errorf("target %.80q has the unknown feature %.20q", name, feature)
		}
	}
	return t, nil
}

// String returns the target as clang's -mcpu takes it.
func (t Target) String() string {
	s := t.Processor
	if t.SRAMECC != Any {
		s += ":sramecc" + string(t.SRAMECC)
	}
	if t.XNACK != Any {
		s += ":xnack" + string(t.XNACK)
	}
	return s
}

// RunsOn reports whether code for t runs on a GPU that has the target gpu.
func (t Target) RunsOn(gpu Target) bool {
	return t.Processor == gpu.Processor &&
		(t.SRAMECC == Any || t.SRAMECC == gpu.SRAMECC) && (t.XNACK == Any || t.XNACK == gpu.XNACK)
}

// Mismatch returns a target of o that a GPU with all of those targets cannot run.
func (o *Object) Mismatch(gpu []Target) (Target, bool) {
	for _, t := range o.Targets {
		if !slices.ContainsFunc(gpu, t.RunsOn) {
			return t, true
		}
	}
	return Target{}, false
}
