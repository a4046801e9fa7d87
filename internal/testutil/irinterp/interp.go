// Package irinterp interprets the kernel compiler's IR, for tests. It defines what the IR means without clang,
// so that a test can run a function before and after a pass.
//
// It shares no code with the optimiser or the emitter, and is stricter than a CPU: an access outside an object,
// or a division that would trap, ends the run as [Undefined]. Each Alloca or Allocate that runs makes a new object, as in Go.
//
// Read interp.go first, which runs blocks and calls. arithmetic.go computes the pure operations, and memory.go
// has the objects that addresses point into.
package irinterp

import (
	"fmt"
	"math"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

// An Ending says how a run has ended.
type Ending string

const (
	Returned  Ending = "returns"
	Panicked  Ending = "panics"    // a panic has left the outermost call
	Stopped   Ending = "stops"     // it has reached an Unsupported, or an intrinsic that ends the thread
	Undefined Ending = "undefined" // it has done what the IR gives no meaning
	TooLong   Ending = "too long"  // it has used up its steps or its stack
)

// An Outcome is all that can be observed of a run.
type Outcome struct {
	Ending Ending
	// Results has the bits of each result, zero-extended.
	Results []uint64
	// Message is the text of a panic, or says why the run has not returned. Place is where the panic is.
	Message, Place string

	memory *Memory
}

func (o Outcome) String() string {
	switch o.Ending {
	case Returned:
		return fmt.Sprintf("returns %#x", o.Results)
	case Panicked:
		return fmt.Sprintf("panics at %s: %s", o.Place, o.Message)
	}
	return fmt.Sprintf("%s: %s", o.Ending, o.Message)
}

// IsConclusive reports whether every correct pass must preserve the outcome.
func (o Outcome) IsConclusive() bool { return o.Ending != Undefined && o.Ending != TooLong }

// Bytes returns the contents of the object at an address when the run ended.
func (o Outcome) Bytes(address uint64) []byte { return o.memory.bytesOf(idOf(address)) }

// Difference says how a run differs from an earlier one on the same inputs, or returns "".
func (o Outcome) Difference(earlier Outcome) string {
	if o.String() != earlier.String() {
		return fmt.Sprintf("got %q, want %q", o, earlier)
	}
	return o.memory.difference(earlier.memory)
}

// A Machine runs functions on one thread.
type Machine struct {
	*Memory
	// Steps is how many more values it may execute.
	Steps int
	// Environment gives the value of each Global and Arg, and of each intrinsic other than those for panics.
	// args has the values of v's arguments.
	Environment func(v *ir.Value, args []uint64) uint64
	// Tags has the host's words that a Translate knows. It may be nil.
	Tags *abi.TagTable

	depth   int
	pending Outcome   // the panic that has been raised or caught
	isFatal bool      // no deferred call may see it
	saved   []Outcome // the panics that have been saved; memory holds an index
}

// PlaceTags returns the address of a new copy of the slots of m.Tags.
func (m *Machine) PlaceTags() uint64 {
	slots := m.New(16 * int64(len(m.Tags.Slots)))
	for i, s := range m.Tags.Slots {
		m.Store(slots+16*uint64(i), 8, s.Word)
		m.Store(slots+16*uint64(i)+8, 8, s.Tag)
	}
	return slots
}

// Run calls run, which uses [Machine.Call] and returns the results, and reports how that has ended.
func (m *Machine) Run(run func() []uint64) (o Outcome) {
	defer func() {
		switch end := recover().(type) {
		case nil:
		case Outcome:
			o = end
		default:
			panic(end)
		}
		o.memory = m.Memory
	}()
	return Outcome{Ending: Returned, Results: run()}
}

// end unwinds to [Machine.Run].
func end(ending Ending, format string, args ...any) {
	panic(Outcome{Ending: ending, Message: fmt.Sprintf(format, args...)})
}

// A frame is the state of one call.
type frame struct {
	*Machine
	params  []uint64
	values  map[*ir.Value]uint64
	results map[*ir.Value][]uint64 // of each call that it has made
}

// Call runs a valid function, and returns its results. It must be called inside [Machine.Run].
func (m *Machine) Call(f *ir.Func, args ...uint64) []uint64 {
	const maxDepth = 1000
	m.depth++
	defer func() { m.depth-- }()
	if m.depth > maxDepth {
		end(TooLong, "more than %d calls are nested", maxDepth)
	}
	fr := &frame{m, args, map[*ir.Value]uint64{}, map[*ir.Value][]uint64{}}
	for b := f.Body()[0]; ; {
		m.Steps -= len(b.Values) + 1
		if m.Steps < 0 {
			end(TooLong, "it has not ended within its steps")
		}
		for _, v := range b.Values {
			if v.Op != ir.Phi {
				fr.values[v] = truncate(v.Type, fr.execute(v))
			}
		}
		if len(b.Succs) == 0 {
			return fr.operands(b.Controls)
		}
		next := b.Succs[0]
		if len(b.Succs) == 2 && fr.operand(b.Controls[0]) == 0 {
			next = b.Succs[1]
		}
		fr.assignPhis(b, next)
		b = next
	}
}

// assignPhis follows an edge. All phis read their arguments before any changes, so that two can swap.
func (fr *frame) assignPhis(from, to *ir.Block) {
	phis, edge := to.Phis(), slices.Index(to.Preds, from)
	incoming := make([]uint64, len(phis))
	for i, phi := range phis {
		incoming[i] = fr.operand(phi.Args[edge])
	}
	for i, phi := range phis {
		fr.values[phi] = incoming[i]
	}
}

func (fr *frame) operand(v *ir.Value) uint64 {
	switch v.Op {
	case ir.Const, ir.Tag:
		return v.Unsigned()
	case ir.Static:
		return fr.Static(v.Aux.(*ir.Data))
	case ir.Global:
		return fr.Environment(v, nil)
	}
	return fr.values[v]
}

func (fr *frame) operands(values []*ir.Value) []uint64 {
	bits := make([]uint64, len(values))
	for i, v := range values {
		bits[i] = fr.operand(v)
	}
	return bits
}

// execute runs one value other than a phi. The caller truncates the result to the value's type.
func (fr *frame) execute(v *ir.Value) uint64 {
	args := fr.operands(v.Args)
	switch v.Op {
	case ir.Param:
		return fr.params[v.Int]
	case ir.Result:
		return fr.results[v.Args[0]][v.Int]
	case ir.Translate:
		if fr.Tags == nil {
			return args[0]
		}
		return fr.Tags.Translate(args[0])
	case ir.Setting, ir.Arg, ir.Machine, ir.Lookup, ir.Runtime:
		return fr.intrinsic(v, args)
	case ir.Alloca:
		return fr.New(v.Int)
	case ir.Allocate:
		return fr.New(int64(args[0]))
	case ir.Load, ir.TagOf:
		return fr.Load(args[0], v.Type.Size())
	case ir.Store:
		fr.Store(args[0], v.Args[1].Type.Size(), args[1])
	case ir.Move:
		fr.Move(args[0], args[1], int64(args[2]))
	case ir.Clear:
		clear(fr.writable(args[0], int64(args[1])))
	case ir.Atomic:
		return fr.atomic(v, args)
	case ir.Call:
		fr.call(v, v.Aux.(*ir.Func), args)
	case ir.Dispatch:
		fr.call(v, target(v, int64(args[0])), args[1:])
	case ir.Failed:
		return bit(fr.pending.Ending != "")
	case ir.Check:
		if args[0] == 0 {
			fr.raise(v, args[1:])
			panic(fr.pending)
		}
	case ir.Raise:
		fr.raise(v, args)
	case ir.Unsupported:
		end(Stopped, "it %s", v.Aux.(*ir.Refusal).What)
	default:
		return compute(v, args)
	}
	return 0
}

// call makes a call. If that is caught and panics, it leaves the panic pending.
func (fr *frame) call(v *ir.Value, callee *ir.Func, args []uint64) {
	if v.IsCaught() {
		defer func() {
			cause := recover()
			if o, _ := cause.(Outcome); cause != nil && o.Ending != Panicked {
				panic(cause)
			}
		}()
	}
	fr.results[v] = make([]uint64, len(callee.Results))
	fr.results[v] = fr.Call(callee, args...)
}

func (fr *frame) intrinsic(v *ir.Value, args []uint64) uint64 {
	switch v.Aux {
	case intrinsic.Abort, intrinsic.FallBack:
		end(Stopped, "%v", v.Aux)
	case intrinsic.Rethrow:
		if fr.pending.Ending == "" {
			end(Undefined, "no panic is pending")
		}
		panic(fr.pending)
	case intrinsic.IsFatal:
		return bit(fr.isFatal)
	case intrinsic.SavePanic:
		fr.Store(args[0], 8, uint64(len(fr.saved)))
		fr.saved, fr.pending = append(fr.saved, fr.pending), Outcome{}
	case intrinsic.RestorePanic:
		fr.pending = fr.saved[fr.Load(args[0], 8)]
	case intrinsic.Cold:
	default:
		return fr.Environment(v, args)
	}
	return 0
}

func target(dispatch *ir.Value, tag int64) *ir.Func {
	targets := dispatch.Aux.(*ir.Targets)
	if tag <= 0 || slices.Contains(targets.Tried, tag) || targets.For(tag) == nil {
		end(Undefined, "the tag %d reaches a dispatch that does not expect it", tag)
	}
	return targets.For(tag)
}

func (fr *frame) atomic(v *ir.Value, args []uint64) uint64 {
	op, t := v.Aux.(ir.AtomicOp), v.Type
	if len(v.Args) > 1 {
		t = v.Args[1].Type
	}
	old := fr.Load(args[0], t.Size())
	store := func(x uint64) { fr.Store(args[0], t.Size(), x) }
	switch op {
	case ir.AtomicStore, ir.AtomicRelaxedStore, ir.AtomicSwap:
		store(args[1])
	case ir.AtomicAdd, ir.AtomicRelaxedAdd:
		store(binary(ir.Add, t, old, args[1]))
	case ir.AtomicAnd:
		store(old & args[1])
	case ir.AtomicOr:
		store(old | args[1])
	case ir.AtomicCompareAndSwap:
		if old == args[1] {
			store(args[2])
		}
		return bit(old == args[1])
	}
	return old
}

// raise makes the panic of a Check or a Raise pending. bits has its details.
func (fr *frame) raise(check *ir.Value, bits []uint64) {
	fault, operands := check.Aux.(*abi.Fault), check.Args[len(check.Args)-len(bits):]
	var details []any
	for _, kind := range fault.Args {
		var detail any = bits[0]
		switch t := operands[0].Type; kind {
		case reflect.String:
			detail = fr.Text(bits[0], int64(bits[1]))
			bits, operands = bits[1:], operands[1:]
		case reflect.Bool:
			detail = bits[0] != 0
		case reflect.Float32:
			detail = math.Float32frombits(uint32(bits[0]))
		case reflect.Float64:
			detail = math.Float64frombits(bits[0])
		case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
			detail = signed(t, bits[0])
		}
		details = append(details, detail)
		bits, operands = bits[1:], operands[1:]
	}
	message := fmt.Sprintf(fault.Format, details...)
	if fault.Negative != "" && details[0].(int64) < 0 {
		message = fmt.Sprintf(fault.Negative, details[0])
	} else if fault.Format == "" {
		message = fmt.Sprint(details...)
	}
	if fault.Kind == abi.RuntimeError {
		message = "runtime error: " + message
	}
	place := fmt.Sprint("line ", check.Site.Position.Line)
	if name := check.Site.Position.Filename; name != "" {
		place = fmt.Sprint(filepath.Base(name), ":", check.Site.Position.Line)
	}
	fr.pending, fr.isFatal = Outcome{Ending: Panicked, Message: message, Place: place}, fault.Fatal
}
