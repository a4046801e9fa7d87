package ir_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
	"github.com/omptarget-go/omptarget/internal/compiler/ir"
	"github.com/omptarget-go/omptarget/internal/testutil/irinterp"
)

// TestDataDriven runs the files in testdata. The input of each command is IR, of which it takes the first function.
//
//	PASS            runs the pass and then Fold, and prints the function, or "unchanged". The IR must stay valid,
//	                and the interpreter must get the same outcomes after each step as before the first.
//	tables fill=N   first replaces the line "fill" by N stores of bytes to the variable t. It runs the pass twice.
//	outline weight=N
//	                also prints the new functions.
//	escapes         prints what needs scratch memory, in all functions. The first is the entry point.
//	verify [final]  prints what the verifier finds.
//	parse           prints all that it has read, or the error.
//	run args=(...)  prints what the interpreter makes of the function.
//
// The flag -rewrite updates the expected output.
func TestDataDriven(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			funcs, err := ir.Parse(fill(t, d))
			switch {
			case err != nil && d.Cmd == "parse":
				return err.Error()
			case err != nil:
				d.Fatalf(t, "%v", err)
			case d.Cmd == "parse":
				return ir.Format(ir.Notes{}, funcs...)
			case d.Cmd == "verify":
				return verify(funcs[0], d.HasArg("final"))
			}
			for _, f := range funcs {
				if err := f.Verify(); err != nil {
					d.Fatalf(t, "%v", err)
				}
			}
			switch d.Cmd {
			case "escapes":
				return escapes(funcs, 1)
			case "run":
				return runWithArgs(t, d, funcs[0])
			}
			return checkPass(t, d, funcs[0])
		})
	})
}

func fill(t *testing.T, d *datadriven.TestData) string {
	if !d.HasArg("fill") {
		return d.Input
	}
	var n int
	d.ScanArgs(t, "fill", &n)
	var stores string
	for i := range n {
		stores += fmt.Sprintf("fill%d = ptradd ptr t %[1]d\nstore fill%[1]d %d:i8\n", i, 'a'+i%26)
	}
	return strings.Replace(d.Input, "fill\n", stores, 1)
}

func verify(f *ir.Func, final bool) string {
	err := f.Verify()
	if final {
		f.SortBlocks()
		err = f.VerifyFinal()
	}
	if err != nil {
		return err.Error()
	}
	return "valid"
}

func escapes(funcs []*ir.Func, numRoots int) string {
	for _, f := range funcs {
		f.SortBlocks()
	}
	l, lines := ir.FindLifetimes(funcs, numRoots, 1<<10), []string{}
	for _, v := range l.Scratch {
		line := "an allocate needs scratch memory"
		if v.Op == ir.Alloca {
			line = fmt.Sprintf("the alloca of %d bytes escapes", v.Int)
		}
		if v == l.Leak {
			line += ", and leaks"
		}
		lines = append(lines, line)
	}
	if l.Accumulates {
		lines = append(lines, "memory accumulates")
	}
	return cmp.Or(strings.Join(lines, "\n"), "nothing escapes")
}

func runWithArgs(t *testing.T, d *datadriven.TestData, f *ir.Func) string {
	var texts []string
	for _, arg := range d.CmdArgs {
		texts = append(texts, arg.Vals...)
	}
	s := sample{Inputs: new(irinterp.Inputs)}
	for _, text := range texts {
		n, err := strconv.ParseInt(text, 0, 64)
		if err != nil {
			d.Fatalf(t, "%v", err)
		}
		s.args = append(s.args, uint64(n))
	}
	return s.run(f).String()
}

func checkPass(t *testing.T, d *datadriven.TestData, f *ir.Func) string {
	samples := samplesFor(f)
	if len(samples) == 0 {
		d.Fatalf(t, "the function is undefined or endless for every input")
	}
	f.AfterPass = func(pass ir.Pass, f *ir.Func) {
		if err := f.Verify(); err != nil {
			d.Fatalf(t, "after %s: %v\n%s", pass, err, ir.Format(ir.Notes{}, f))
		}
		for _, s := range samples {
			if difference := s.run(f).Difference(s.want); difference != "" {
				d.Fatalf(t, "%s changes the outcome for %#x: %s\n%s", pass, s.args, difference, ir.Format(ir.Notes{}, f))
			}
		}
	}
	f.SortBlocks()
	if d.Cmd != string(ir.PassFold) {
		f.Fold()
	}
	before := ir.Format(ir.Notes{}, f)
	added := runPass(t, d, f)
	f.Fold()
	if after := ir.Format(ir.Notes{}, append([]*ir.Func{f}, added...)...); after != before {
		return after
	}
	return "unchanged"
}

// scratchRuntime takes the place of the kernel runtime, with functions that are named after their roles.
const scratchRuntime = `
func allocate(ptr i64) (ptr) {
b0:
  size = param i64 [1]
  p = allocate ptr size
  return p
}
func setMark(ptr ptr) {
b0:
  return
}
func release(ptr ptr) {
b0:
  return
}`

// runPass returns the functions that the pass has added.
func runPass(t *testing.T, d *datadriven.TestData, f *ir.Func) (added []*ir.Func) {
	switch pass := ir.Pass(d.Cmd); pass {
	case ir.PassFold:
	case ir.PassTables: // It takes one of its two steps at a time.
		for range 2 {
			f.Fold()
			f.RunScalarPass(pass)
		}
	case ir.PassUnroll:
		f.Unroll()
	case ir.PassOutline:
		var weight int
		d.ScanArgs(t, "weight", &weight)
		for _, part := range f.Outline(weight) {
			if err := part.Verify(); err != nil {
				d.Fatalf(t, "%v\n%s", err, ir.Format(ir.Notes{}, part))
			}
			part.Simplify()
			added = append(added, part)
		}
	case ir.PassScratch:
		runtime, err := ir.Parse(scratchRuntime)
		if err != nil {
			d.Fatalf(t, "%v", err)
		}
		ir.FindLifetimes([]*ir.Func{f}, 1, 1<<10).PlaceScratch(func(role intrinsic.Role) *ir.Func {
			return runtime[slices.IndexFunc(runtime, func(f *ir.Func) bool { return f.Name == string(role) })]
		})
	case ir.PassHoist:
		f.HoistChecks(d.HasArg("vectorised"))
	case ir.PassInline:
		f.Inline(slices.DeleteFunc(slices.Collect(f.Values), func(v *ir.Value) bool {
			return v.Op != ir.Call && (v.Op != ir.Dispatch || !v.MakeDirect())
		}))
	case ir.PassDevirtualise:
		for _, tag := range ir.TagsIn([]*ir.Func{f}) {
			for _, v := range slices.Collect(f.Values) {
				if targets, ok := v.Aux.(*ir.Targets); ok && targets.For(tag) != nil {
					f.Devirtualise(v, tag)
				}
			}
		}
		f.FailDispatches()
	case ir.PassTranslate:
		f.ExpandTranslations(0, func(v *ir.Value) bool { return v.Args[0].MayBeHostWord() })
	default:
		if !f.RunScalarPass(pass) {
			d.Fatalf(t, "%s is not a command", d.Cmd)
		}
	}
	return added
}

// A sample is one input of a function, with its outcome before any pass.
type sample struct {
	*irinterp.Inputs
	args []uint64
	lane uint64
	want irinterp.Outcome
}

const numLanes = 4

// hostTags has some of the numbers that samples have as its words. It is the kernel's only argument.
var hostTags = abi.NewTagTable([]abi.TagSlot{{Word: 5, Tag: 1}, {Word: 9, Tag: 2}, {Word: 11, Tag: 1}})

func (s sample) run(f *ir.Func) irinterp.Outcome {
	m := irinterp.Machine{Memory: s.NewMemory(), Steps: 3000, Tags: hostTags}
	m.Environment = func(v *ir.Value, _ []uint64) uint64 {
		switch {
		case v.IsIntrinsic(intrinsic.Lanes):
			return numLanes
		case v.Op == ir.Arg && v.Type == ir.Ptr:
			return m.PlaceTags()
		case v.Op == ir.Arg:
			return hostTags.Key
		}
		return s.lane
	}
	return m.Run(func() []uint64 { return m.Call(f, s.args...) })
}

// samplesFor makes up inputs, and keeps those for which the function's outcome is defined. An integer is small, or
// at a limit of its type. An address is nil, that of new memory, or the same as the one before.
func samplesFor(f *ir.Func) (samples []sample) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		s := sample{Inputs: new(irinterp.Inputs), lane: random.Uint64N(numLanes)}
		var address uint64
		for i, t := range f.Params {
			n := random.Int64N(14) - 2
			switch odd := random.IntN(8) == 0; {
			case t == ir.Ptr && odd:
				n = int64(address)
			case t == ir.Ptr:
				words := make([]byte, 1024)
				for at := 0; at < len(words); at += 8 {
					words[at] = byte(random.IntN(12))
				}
				address = s.Add(fmt.Sprint("parameter ", i), words)
				n = int64(address)
			case t.IsFloat():
				n = ir.Float(t, []float64{0, math.Copysign(0, -1), 1.5, -7, math.Inf(1), math.NaN()}[random.IntN(6)]).Int
			case odd:
				n = 1<<(8*t.Size()-1) - random.Int64N(3)
			}
			s.args = append(s.args, ir.Int(t, n).Unsigned())
		}
		s.want = s.run(f)
		if s.want.IsConclusive() {
			samples = append(samples, s)
		}
	}
	return samples
}

func TestEachPassHasAFile(t *testing.T) {
	var files []string
	datadriven.Walk(t, "testdata", func(_ *testing.T, path string) { files = append(files, path[len("testdata/"):]) })
	for _, pass := range ir.Passes {
		if pass != ir.PassLower && !slices.Contains(files, string(pass)) {
			t.Errorf("testdata has no file for the pass %s", pass)
		}
	}
}

// Constant folding and the interpreter each implement the integer operations, so each checks the other.
func TestFoldingAgreesWithTheInterpreter(t *testing.T) {
	for _, op := range ir.Ops() {
		for _, typ := range []ir.Type{ir.Bool, ir.I8, ir.I16, ir.I32, ir.I64} {
			result, least := typ, int64(-1)<<(8*typ.Size()-1)
			if op.IsComparison() {
				result = ir.Bool
			}
			numbers := []int64{0, 1, 2, 7, -1, -3, least, least - 1}
			for i := range len(numbers) * len(numbers) {
				x, y := ir.Int(typ, numbers[i/len(numbers)]), ir.Int(typ, numbers[i%len(numbers)])
				f := &ir.Func{Results: []ir.Type{result}}
				b := f.NewBlock()
				b.Controls = []*ir.Value{b.Append(&ir.Value{Op: op, Type: result, Args: []*ir.Value{x, y}})}
				isShift := op == ir.Shl || op == ir.ShrS || op == ir.ShrU
				if f.Verify() != nil || isShift && y.Unsigned() >= uint64(8*typ.Size()) {
					continue
				}
				s := sample{Inputs: new(irinterp.Inputs)}
				want := s.run(f)
				f.Fold()
				if difference := s.run(f).Difference(want); difference != "" && want.IsConclusive() {
					t.Errorf("%v %v %d %d: %s", op, typ, x.Int, y.Int, difference)
				}
			}
		}
	}
}

// The text form cannot express these mistakes, which a pass makes by editing the fields.
func TestVerifierFindsBrokenFields(t *testing.T) {
	for want, spoil := range map[string]func(f *ir.Func, add *ir.Value){
		"the operation is unknown":      func(_ *ir.Func, add *ir.Value) { add.Op = 200 },
		"the Aux cannot be ir.OfParams": func(_ *ir.Func, add *ir.Value) { add.Aux = ir.OfParams{} },
		"is not the block that lists":   func(f *ir.Func, add *ir.Value) { add.Block = f.Blocks[1] },
		"the value is listed twice":     func(_ *ir.Func, add *ir.Value) { add.Block.Append(add) },
		"the block is listed twice":     func(f *ir.Func, _ *ir.Value) { f.Blocks = append(f.Blocks, f.Blocks[1]) },
		"leads outside the function":    func(f *ir.Func, _ *ir.Value) { f.Blocks = f.Blocks[:1] },
		"argument 1 is nil":             func(_ *ir.Func, add *ir.Value) { add.Args[1] = nil },
		"argument 0 is not in the":      func(_ *ir.Func, add *ir.Value) { add.Block.Values = add.Block.Values[1:] },
		"more bits than its type":       func(_ *ir.Func, add *ir.Value) { add.Args[1].Int = 255 },
		"the value has no site":         func(_ *ir.Func, add *ir.Value) { add.Block.Values[2].Site = nil },
		"the blocks are not sorted":     func(f *ir.Func, _ *ir.Value) { f.Blocks[1].Index = 0 },
	} {
		funcs, err := ir.Parse("func f(i8) (i8) {\nb0:\nx = param i8 [0]\ny = add i8 x 1:i8\ncall {f} y\njump -> b1\nb1:\nreturn y\n}")
		if err != nil {
			t.Fatal(err)
		}
		f := funcs[0]
		f.SortBlocks()
		spoil(f, f.Blocks[0].Values[1])
		if err := f.VerifyFinal(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
