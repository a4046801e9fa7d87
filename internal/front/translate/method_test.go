package translate_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/internal/front/translate"
)

const (
	clockLibrary = `package lib

import "github.com/omptarget-go/omptarget/target"

type Clock struct{}

func (Clock) Tick() int { return target.TeamNum() }
`
	clockUser = `package p

import "lib"

func f() {
	//omp:target
	lib.Clock{}.Tick()
}
`
)

// The first release cloned methods as methods, and such libraries and their
// importers are generated at different times.
func TestACloneThatWasAMethodStaysOne(t *testing.T) {
	s := sources{"lib/lib.go": clockLibrary, "p/p.go": clockUser}
	if got := s.generate(t, translate.Standalone)["p/p.go"]; !strings.Contains(got, "lib.Omp_Clock_Tick(thread, lib.Clock{})") {
		t.Errorf("a new clone is not a function:\n%s", got)
	}

	earlier := sources{"lib/lib.go": clockLibrary + "\nfunc (Clock) Omp_Tick(thread *target.Thread) int { return thread.TeamNum() }\n"}
	program := s.check(t)
	program.EarlierOutput = func(name string) []byte { return []byte(earlier[name]) }
	generated := filesOf(t, translate.Translate(program, translate.Standalone))
	if got := generated["p/p.go"]; !strings.Contains(got, "lib.Clock{}.Omp_Tick(thread)") {
		t.Errorf("the call is not that of the first release:\n%s", got)
	}
	generated.check(t)
	maps.Copy(generated, earlier)
	generated.check(t)
}

func TestACloneThatCannotBeNamedIsAMethod(t *testing.T) {
	s := sources{
		"lib/internal/hidden/lib.go": clockLibrary,
		"lib/lib.go":                 "package lib\n\nimport hidden \"lib/internal/hidden\"\n\ntype Clock = hidden.Clock\n",
		"p/p.go":                     clockUser,
	}
	result := translate.Translate(s.check(t), translate.Overlay)
	if d := result.Diagnostics; len(d) != 1 || !d[0].Warning || !strings.Contains(d[0].Message, "the extra method Omp_Tick") {
		t.Errorf("got the diagnostics %v, want a warning of the extra method", d)
	}
	result.Diagnostics = nil
	maps.Copy(s, filesOf(t, result))
	s.check(t)
}
