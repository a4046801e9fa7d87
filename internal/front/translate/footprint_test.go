package translate_test

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/internal/front/translate"
	"github.com/omptarget-go/omptarget/internal/runtime/footprint"
	"github.com/omptarget-go/omptarget/target"
)

var (
	footprintText = regexp.MustCompile(`Footprint: "([^"]*)"`)
	paramsText    = regexp.MustCompile(`(?s)type kernelParams struct \{(.*?)\}`)
	paramText     = regexp.MustCompile(`(?m)^\s*(\w+) +(\S+)$`)
)

// footprintOf evaluates the footprint of a generated kernel, whose slices and arrays have 10 ints,
// and whose ints are 4. It lists regions by index: r or w, in upper case if the region is exact.
func footprintOf(t *testing.T, generated string) string {
	var fields []reflect.StructField
	var names []string
	var values []any
	var bases []uintptr
	for i, m := range paramText.FindAllStringSubmatch(paramsText.FindStringSubmatch(generated)[1], -1) {
		s := slices.Repeat([]int{4}, 10)
		value := map[string]any{"int": 4, "bool": true, "*int": &s[0], "[]int": s, "target.View[int]": target.ViewOf(s), "*[10]int": (*[10]int)(s), "*[]int": &s}[m[2]]
		fields = append(fields, reflect.StructField{Name: fmt.Sprint("F", i), Type: reflect.TypeOf(value)})
		names, values, bases = append(names, m[1]), append(values, value), append(bases, reflect.ValueOf(s).Pointer())
	}
	params := reflect.New(reflect.StructOf(fields))
	for i, value := range values {
		params.Elem().Field(i).Set(reflect.ValueOf(value))
	}
	p, err := footprint.Compile(footprintText.FindStringSubmatch(generated)[1], params.Type().Elem())
	if err != nil {
		t.Fatal(err)
	}
	var f footprint.Footprint
	p.Evaluate(params.UnsafePointer(), footprint.Flat, &f)
	var words []string
	for _, r := range f.Regions {
		how := map[bool]string{false: "r", true: "w"}[r.Write]
		if r.Exact {
			how = strings.ToUpper(how)
		}
		words = append(words, fmt.Sprintf("%s:%s[%d:%d]", names[r.Param], how, (r.Begin-bases[r.Param])/8, (r.End()-bases[r.Param])/8))
	}
	for i, name := range names {
		if !f.KnownWrites.Has(i) {
			words = append(words, name+":?")
		}
	}
	slices.Sort(words)
	if !f.CannotPanic {
		words = append(words, "panics")
	}
	return strings.Join(words, " ")
}

func TestFootprintsOfDirectives(t *testing.T) {
	const loop = "//omp:target teams distribute parallel for "
	for _, c := range []struct{ kernel, want string }{
		{loop + "collapse(2)\nfor i := range 2 { for j := range n { y[i*n+j] = 1 } }", "y:W[0:8]"},
		{loop + "reduction(+: sum)\nfor _, v := range x { sum += v }", "sum:R[0:1] sum:W[0:1] x:R[0:10]"},
		{loop + "reduction(+: y)\nfor i := range n { y[i]++ }", "y:R[0:10] y:W[0:10]"},
		{loop + "reduction(+: y)\nfor i := range n { y[i+7]++ }", "y:R[0:10] y:W[0:10] panics"},
		{loop + "reduction(+: y[:2])\nfor i := range n { y[i]++ }", "y:? panics"},
		{loop + "reduction(+: sum)\nfor range n { sum++; y[sum] = 1 }", "sum:R[0:1] sum:W[0:1] y:w[0:10] panics"},
		{loop + "lastprivate(sum)\nfor i := range n { sum = i; y[sum] = 1 }", "sum:R[0:1] sum:W[0:1] y:W[0:4]"},
		{loop + "lastprivate(sum)\nfor i := range n - 4 { sum = i }", ""},
		{loop + "private(sum)\nfor i := range n { sum = i + 1; y[sum] = 1 }", "y:W[1:5]"},
		{loop + "firstprivate(x)\nfor i := range n { x[i] = 1 }", "x:R[0:10]"},
		{loop + "schedule(static, n-4)\nfor i := range y { y[i] = 1 }", "y:W[0:10] panics"},
		{loop + "schedule(static, n)\nfor i := range y { y[i] = 1 }", "y:W[0:10]"},
		{loop + "\nfor i := 0; i < 8; i += n - 4 { y[0] = i }", "y:w[0:1] panics"},
		{loop + "map(y[:2])\nfor i := range n { y[i] = 1 }", "y:W[0:4] panics"},
		{loop + "has_device_addr(x)\nfor i := range n { y[i] = x[i] }", "x:? y:W[0:4] panics"},
		{loop + "\nfor i := range s.n { s.data[i], table[i] = 1, 1 }", "s_data:W[0:4] s_n:R[0:1] table:W[0:4]"},
		{loop + "\nfor i := range n { y[i] = target.ThreadNum() }", "y:W[0:4]"},
		{loop + "\nfor i := range n {\n//omp:atomic\ny[i] += x[i]\n}", "x:r[0:4] y:r[0:4] y:w[0:4]"},
		{loop + "\nfor i := range n { count(&y[i]) }", "y:r[0:4] y:w[0:4]"},
		{loop + "\nfor range n {\n//omp:critical\ny[x[0]]++\n}", "x:R[0:1] y:r[0:10] y:w[0:10] panics"},
		{"//omp:target teams distribute\nfor i := range 2 {\n//omp:parallel for\nfor j := range n { y[i*n+j] = 1 }\n}", "y:W[0:8]"},
		// Another thread may store to k between the two statements.
		{"//omp:target\n{\nvar k int\n//omp:parallel\n{\n//omp:atomic write\nk = 1\n//omp:barrier\ny[k] = 1\n}\n}", "y:w[0:10] panics"},
		{"//omp:target parallel\n{\n//omp:single\ny[0] = 1\n}", "y:w[0:1] panics"},
	} {
		source := sources{"p/p.go": `package p

import "github.com/omptarget-go/omptarget/target"

var _ = target.ThreadNum

type solver struct { data []int; n int }

func count(p *int) {
	//omp:atomic
	*p++
}

func f(x, y []int, table [10]int, s *solver, n, sum int) {
` + c.kernel + "\n}\n"}
		result := translate.Translate(source.check(t), translate.Standalone)
		if result.Files == nil {
			t.Fatalf("%s: %v", c.kernel, result.Diagnostics)
		}
		if got := footprintOf(t, string(result.Files["p/p.go"])); got != c.want {
			t.Errorf("%s\ngot %q, want %q", c.kernel, got, c.want)
		}
	}
}
