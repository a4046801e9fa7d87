// Package reflection tests kernels that call by reflection. Such a kernel may reach any func value of its program,
// so these have a package of their own.
package reflection

import (
	"io"
	"reflect"
	"testing"
	"text/template"

	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/check"
)

var byType, byValue, byTemplate, byCall int

type counter struct{}

func (counter) A()     { byType++ }
func (counter) B()     { byValue++ }
func (counter) C() int { byTemplate++; return 0 }

var hidden any = func() { byCall++ }

func TestKernelSeesWhatItsReflectiveCallsWrite(t *testing.T) {
	byType, byValue, byTemplate, byCall = 0, 0, 0, 0
	seen := make([]int, 4)
	//omp:target
	{
		reflect.TypeFor[counter]().Method(0).Func.Interface().(func(counter))(counter{})
		seen[0] = byType
	}
	//omp:target
	{
		reflect.ValueOf(counter{}).MethodByName("B").Call(nil)
		seen[1] = byValue
	}
	//omp:target
	if template.Must(template.New("").Parse("{{.C}}")).Execute(io.Discard, counter{}) == nil {
		seen[2] = byTemplate
	}
	//omp:target
	{
		reflect.ValueOf(hidden).Call(nil)
		seen[3] = byCall
	}
	check.List(t, "the counts", seen, 1, 1, 1, 1)
}
