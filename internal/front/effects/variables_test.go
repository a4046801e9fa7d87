package effects_test

import (
	"go/ast"
	"go/types"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/internal/front/effects"
)

// TestVariables checks each package variable in testdata/variables/variables.go whose line ends in
// a comment. The comment lists what the analysis must find, or is "constant".
func TestVariables(t *testing.T) {
	s := check(t, "testdata/variables/variables.go", nil)
	variables := effects.FindVariables([]effects.Source{{Syntax: s.syntax, Info: s.info}}, s.IsStandard)
	checked := 0
	for n := range ast.Preorder(s.syntax) {
		spec, ok := n.(*ast.ValueSpec)
		if !ok || spec.Comment == nil {
			continue
		}
		for _, name := range spec.Names {
			checked++
			got, want := describeVariable(variables.Of(s.info.Defs[name].(*types.Var))), strings.TrimSpace(spec.Comment.Text())
			if got != want {
				t.Errorf("%s is %s, want %s", name.Name, got, want)
			}
		}
	}
	if checked == 0 {
		t.Error("no variable has a comment")
	}
}

func describeVariable(v effects.Variable) string {
	var words []string
	for _, fact := range []struct {
		word  string
		holds bool
	}{{"constant", v.IsConstant()}, {"assigned", v.Assigned}, {"reassigned", v.Reassigned}, {"escapes", v.Escapes}, {"exported", v.Exported}} {
		if fact.holds {
			words = append(words, fact.word)
		}
	}
	return strings.Join(words, " ")
}
