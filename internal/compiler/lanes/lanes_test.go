package lanes

import (
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

// TestAnalyse runs the files in testdata. The command analyse prints a function with its plan as comments. The
// flag -rewrite updates the expected output.
func TestAnalyse(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			funcs, err := ir.Parse(d.Input)
			if err != nil {
				d.Fatalf(t, "%v", err)
			}
			f := funcs[0]
			f.SortBlocks()
			if err := f.VerifyFinal(); err != nil {
				d.Fatalf(t, "%v", err)
			}
			plan := Analyse(f)
			if plan == nil {
				return "cannot be vectorised"
			}
			return ir.Format(plan.Notes(), f)
		})
	})
}
