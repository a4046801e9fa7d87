package passes

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"go/types"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/compiler/ir"
	"github.com/omptarget-go/omptarget/internal/compiler/kernel"
	"github.com/omptarget-go/omptarget/internal/compiler/lower"
	"github.com/omptarget-go/omptarget/internal/integration/passes/testdata/programs"
	"github.com/omptarget-go/omptarget/internal/testutil/harness"
	"github.com/omptarget-go/omptarget/internal/testutil/irinterp"
	"github.com/omptarget-go/omptarget/internal/testutil/oracle"
)

func compile(t *testing.T, observe func(kernel.Step)) []*kernel.Package {
	t.Helper()
	harness.SkipIfRace(t)
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("kernels compute what gc does on linux/amd64")
	}
	harness.DependOnPackages(t, lower.RuntimePath+"/...", harness.Module+"/target/omprt/...")
	packages, err := oracle.Compile([]string{"./testdata/programs"}, observe)
	harness.Must(t, err)
	return packages
}

// nameOf returns the name of the function whose first statement is a step's kernel.
func nameOf(step kernel.Step) (name string) {
	start := 0 // the line of the last function that starts before the directive
	for candidate, f := range programs.Kernels {
		fn := runtime.FuncForPC(reflect.ValueOf(f).Pointer())
		if _, line := fn.FileLine(fn.Entry()); start < line && line <= step.Directive.Line+2 {
			name, start = candidate, line
		}
	}
	return name
}

func bytesOf(d *programs.Data) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(d)), unsafe.Sizeof(*d))
}

// inputs returns data for a kernel, each with the outcome that gc gives. Some make kernels panic.
func inputs(step kernel.Step) (list []*oracle.Input) {
	for i, d := range []programs.Data{
		{N: 22, Shift: 3, Divisor: 7}, {N: 0, Shift: 0, Divisor: 1}, {N: 24, Shift: 9, Divisor: -1},
		{N: 11, Shift: 70, Divisor: 3}, {N: 5, Shift: -1, Divisor: 2}, {N: 7, Shift: 2, Divisor: 0},
	} {
		random := rand.New(rand.NewPCG(uint64(i), 0))
		for j := range d.In {
			d.In[j] = int64(random.Uint64()) >> random.IntN(64)
			d.X[j] = 300 * random.NormFloat64()
		}
		d.In[1], d.In[2], d.X[1] = math.MinInt64, 0, 2.5
		in := &oracle.Input{Name: fmt.Sprintf("N=%d", d.N), Variables: map[string]uint64{}}
		address := in.Add("d", slices.Clone(bytesOf(&d)))
		in.Params = in.Add("params", paramsFor(step, address))

		panicked := call(programs.Kernels[nameOf(step)], &d)
		in.Check = func(got irinterp.Outcome) string {
			if got.Message != panicked {
				return fmt.Sprintf("got %q, and gc has the panic %q", got, panicked)
			} else if !bytes.Equal(got.Bytes(address), bytesOf(&d)) {
				return fmt.Sprintf("got %+v, and gc has %+v", *(*programs.Data)(unsafe.Pointer(&got.Bytes(address)[0])), d)
			}
			return ""
		}
		list = append(list, in)
	}
	return list
}

// paramsFor returns the parameters that the translator's code would pass for the Data at an address. Each is d
// itself, the address of a number such as d_N, a view of an array such as d_In, or the flag has_d,
// which says that d is not nil.
func paramsFor(step kernel.Step, d uint64) []byte {
	fields := slices.Collect(step.Params.Underlying().(*types.Struct).Fields())
	offsets := types.SizesFor("gc", "amd64").Offsetsof(fields)
	params := make([]byte, lower.Sizeof(step.Params))
	for i, param := range fields {
		if param.Name() == "has_d" {
			params[offsets[i]] = 1
			continue
		}
		words := []uint64{d}
		if field, ok := reflect.TypeFor[programs.Data]().FieldByName(strings.TrimPrefix(param.Name(), "d_")); ok {
			words[0] += uint64(field.Offset)
			if field.Type.Kind() == reflect.Array {
				n := uint64(field.Type.Len())
				words = append(words, n, n, 0, n)
			}
		}
		for j, word := range words {
			binary.LittleEndian.PutUint64(params[offsets[i]:][8*j:], word)
		}
	}
	return params
}

// call returns the message of a function's panic, or "".
func call(f func(*programs.Data), d *programs.Data) (panicked string) {
	defer func() {
		if value := recover(); value != nil {
			panicked = fmt.Sprint(value)
		}
	}()
	f(d)
	return ""
}

func TestEveryPassKeepsTheResultOfGC(t *testing.T) {
	t.Parallel()
	o := oracle.Oracle{Inputs: inputs}
	kernels, variants := map[string]bool{}, map[string]bool{}
	packages := compile(t, func(step kernel.Step) {
		kernels[nameOf(step)], variants[step.Variant] = true, true
		o.Observe(step)
		if step.Pass == ir.PassDevirtualise || step.Pass == kernel.PassVariables || step.Pass == kernel.PassFinal {
			checkTextParsesBack(t, step.Changed)
		}
	})
	for _, finding := range o.Findings {
		t.Error(finding)
	}
	for _, refused := range packages[0].Refusals {
		t.Errorf("%v: %s", refused.Directive, refused.Reason)
	}
	if len(kernels) != len(programs.Kernels) || len(variants) < 5 || o.Endings[irinterp.Panicked] == 0 {
		t.Errorf("too little has run: the kernels %v, the variants %v, and the endings %v", kernels, variants, o.Endings)
	}
	for _, pass := range kernel.Passes {
		if o.Runs[pass] == 0 && pass != ir.PassLower && pass != kernel.PassStart && pass != kernel.PassLanes {
			t.Errorf("no kernel has run after the pass %s", pass)
		}
	}
}

func checkTextParsesBack(t *testing.T, funcs []*ir.Func) {
	text := ir.Format(ir.Notes{}, funcs...)
	parsed, err := ir.Parse(text)
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	} else if again := ir.Format(ir.Notes{}, parsed...); again != text {
		t.Fatalf("the text\n%s\nparses as\n%s", text, again)
	}
}

// A plantedFault is what a wrong pass might do to the values of one kernel. It leaves the IR valid.
type plantedFault struct {
	pass  ir.Pass
	plant func(*ir.Value)
}

func replaceOp(old, wrong ir.Op) func(*ir.Value) {
	return func(v *ir.Value) {
		if v.Op == old {
			v.Op = wrong
		}
	}
}

var plantedFaults = map[string]plantedFault{
	// These change what the kernel writes.
	"Arithmetic": {ir.PassFold, replaceOp(ir.ShrS, ir.ShrU)},
	"Conditions": {ir.PassThread, replaceOp(ir.Sub, ir.Add)},
	"Unrolled":   {ir.PassUnroll, replaceOp(ir.Sub, ir.Xor)},
	"Recursion":  {ir.PassMem2Reg, replaceOp(ir.Add, ir.Sub)},
	// This loses the panic of an index that is out of range.
	"Window": {ir.PassHoist, func(v *ir.Value) {
		if v.Op == ir.LtU {
			v.Args[0] = ir.Word(0)
		}
	}},
	// This changes only the numbers in a panic's message.
	"Panics": {ir.PassCSE, func(v *ir.Value) {
		if v.Op == ir.Check && len(v.Args) == 3 {
			v.Args[1] = v.Args[2]
		}
	}},
}

func TestAPlantedFaultIsBlamedOnItsPass(t *testing.T) {
	harness.SkipIfShort(t)
	t.Parallel()
	o := oracle.Oracle{Inputs: func(step kernel.Step) []*oracle.Input {
		if step.Variant != "native" {
			return nil
		}
		return inputs(step)
	}}
	compile(t, func(step kernel.Step) {
		fault, planned := plantedFaults[nameOf(step)]
		if planned && step.Pass == fault.pass && step.Variant == "native" {
			for v := range step.Changed[0].Values {
				fault.plant(v)
			}
		}
		o.Observe(step)
	})
	blamed := map[string]ir.Pass{}
	for _, finding := range o.Findings {
		t.Log(finding)
		name := nameOf(kernel.Step{Directive: finding.Directive})
		blamed[name] = finding.Pass
		if _, planned := plantedFaults[name]; !planned {
			t.Errorf("%s has no fault, but: %v", name, finding)
		}
	}
	for name, fault := range plantedFaults {
		if blamed[name] != fault.pass {
			t.Errorf("the fault in %s is blamed on %q, want %s", name, blamed[name], fault.pass)
		}
	}
}
