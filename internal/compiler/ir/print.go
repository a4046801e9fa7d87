package ir

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/omptarget-go/omptarget/internal/abi"
)

// This file writes the text form of the IR, which docs/compiler.md describes, and parse.go reads it.

var typeNames = [...]string{Void: "void", Bool: "bool", I8: "i8", I16: "i16", I32: "i32", I64: "i64", F32: "f32", F64: "f64", Ptr: "ptr"}

func (t Type) String() string { return typeNames[t] }

// Notes supply the comments at the ends of lines. Either function may be nil, or return "".
type Notes struct {
	Value func(*Value) string
	Block func(*Block) string
}

// Format returns the text of functions. It is followed by the data and the variables that they use, and by the
// headings of the other functions that they call. The functions need not be valid.
func Format(notes Notes, funcs ...*Func) string {
	p := newPrinter(funcs...)
	var out strings.Builder
	line := func(text, note string) {
		if note != "" {
			text += " // " + note
		}
		out.WriteString(text + "\n")
	}
	for _, f := range funcs {
		line(p.heading(f)+" {", "")
		for _, b := range f.Blocks {
			line(p.label(b), noteOn(b, notes.Block))
			for _, v := range b.Values {
				line("  "+p.value(v), noteOn(v, notes.Value))
			}
			line("  "+p.terminator(b), "")
		}
		line("}", "")
	}
	for i := 0; i < len(p.undeclared); i++ {
		line(p.declaration(p.undeclared[i]), "")
	}
	return out.String()
}

func noteOn[T any](subject T, note func(T) string) string {
	if note == nil {
		return ""
	}
	return note(subject)
}

type printer struct {
	names      map[any]string // of each value, block, function, variable and piece of data
	homonyms   map[string]int // how many functions have had each name
	numData    int
	undeclared []any   // what has been referred to, but is not among the functions being printed
	tags       []int64 // those that occur in the functions, sorted
}

// newPrinter numbers the blocks of each function, and those of its values that have results, in their order.
func newPrinter(funcs ...*Func) *printer {
	p := &printer{names: map[any]string{}, homonyms: map[string]int{}, tags: TagsIn(funcs)}
	for _, f := range funcs {
		p.name(f)
		n := 0
		for i, b := range f.Blocks {
			p.names[b] = fmt.Sprint("b", i)
			for _, v := range b.Values {
				if v.Type != Void || len(resultsOf(v)) > 0 || v.IsCaught() {
					p.names[v] = fmt.Sprint("v", n)
					n++
				}
			}
		}
	}
	p.undeclared = nil
	return p
}

// TagsIn returns the tags that occur in functions and in the data that they refer to, sorted.
func TagsIn(funcs []*Func) []int64 {
	tags, seen := map[int64]bool{}, map[*Data]bool{}
	var note func(*Value)
	note = func(v *Value) {
		if v == nil {
			return
		}
		if data, ok := v.Aux.(*Data); ok && !seen[data] {
			seen[data] = true
			for _, word := range data.Words {
				note(word)
			}
		} else if v.Op == Tag {
			tags[v.Int] = true
		}
	}
	for _, f := range funcs {
		for _, operand := range f.Operands {
			note(*operand)
		}
	}
	return slices.Sorted(maps.Keys(tags))
}

var plainName = regexp.MustCompile(`^[\w.$#]+$`)

func quoteName(name string) string {
	if plainName.MatchString(name) {
		return name
	}
	return strconv.Quote(name)
}

// name returns the name of anything that has one, or "?" for a value or a block outside the functions.
func (p *printer) name(of any) string {
	if name := p.names[of]; name != "" {
		return name
	}
	var name string
	switch of := of.(type) {
	case *Func:
		name = of.Name
		p.homonyms[name]++
		if n := p.homonyms[name]; n > 1 { // The instantiations of a generic function have one name.
			name += fmt.Sprint("#", n)
		}
		name = quoteName(name)
	case *Data:
		name = fmt.Sprint("@data", p.numData)
		p.numData++
	case *Variable:
		name = "&" + quoteName(of.Name)
	default:
		return "?"
	}
	p.names[of] = name
	p.undeclared = append(p.undeclared, of)
	return name
}

// words joins the texts that are not empty.
func words(texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), " ")
}

func each[T any](list []T, text func(T) string) string {
	var texts []string
	for _, element := range list {
		texts = append(texts, text(element))
	}
	return words(texts...)
}

func wordIf(present bool, word string) string {
	if present {
		return word
	}
	return ""
}

func typeList(types []Type) string { return "(" + each(types, Type.String) + ")" }

func (p *printer) heading(f *Func) string {
	return words("func", p.name(f)+typeList(f.Params), wordIf(len(f.Results) > 0, typeList(f.Results)),
		wordIf(f.Library, "library"), wordIf(f.Runtime, "runtime"), wordIf(f.Anonymous, "anonymous"),
		wordIf(f.NoInline, "noinline"), wordIf(f.Role != "", "role "+string(f.Role)))
}

func (p *printer) declaration(of any) string {
	switch of := of.(type) {
	case *Func:
		return p.heading(of)
	case *Data:
		word := func(offset int64) string { return fmt.Sprintf("[%d] %s", offset, p.operand(of.Words[offset])) }
		return words("data", p.name(of), strconv.QuoteToASCII(string(of.Bytes)), each(slices.Sorted(maps.Keys(of.Words)), word))
	}
	return "var " + p.name(of)
}

func (p *printer) blocks(list []*Block) string {
	return each(list, func(b *Block) string { return p.name(b) })
}

func (p *printer) label(b *Block) string {
	return words(p.name(b)+":", wordIf(len(b.Preds) > 0, "<-"), p.blocks(b.Preds))
}

func (p *printer) terminator(b *Block) string {
	keyword := "branch"
	switch {
	case b.NoReturn:
		keyword = "noreturn"
	case len(b.Succs) == 0:
		keyword = "return"
	case len(b.Succs) == 1:
		keyword = "jump"
	}
	return words(keyword, each(b.Controls, p.operand), wordIf(len(b.Succs) > 0, "->"), p.blocks(b.Succs))
}

func (p *printer) value(v *Value) string {
	showsInt := v.Op.isKnown() && v.Op.has(hasInt) && (v.Int != 0 || !v.Op.HasEffect())
	return words(wordIf(p.names[v] != "", p.names[v]+" ="), v.Op.String(), wordIf(v.Type != Void, v.Type.String()),
		wordIf(showsInt, fmt.Sprintf("[%d]", v.Int)), wordIf(v.Aux != nil, "{"+p.aux(v.Aux)+"}"), each(v.Args, p.operand))
}

func (p *printer) aux(aux any) string {
	switch aux := aux.(type) {
	case *Func:
		return p.name(aux)
	case *Value:
		return p.operand(aux)
	case StaticType:
		return strconv.Quote(string(aux))
	case OfParams:
		return "params"
	case *Refusal:
		return words(strconv.Quote(aux.What), wordIf(aux.Package != "", strconv.Quote(aux.Package)))
	case *abi.Fault:
		return words(string(aux.Kind), strconv.Quote(aux.Format), wordIf(aux.Negative != "", strconv.Quote(aux.Negative)),
			strings.Trim(fmt.Sprint(aux.Args), "[]"))
	case *Targets:
		target := func(tag int64) string {
			if f := aux.For(tag); f != nil {
				return fmt.Sprintf("[%d] %s", tag, p.name(f))
			}
			return ""
		}
		return words(typeList(aux.Results), each(p.tags, target), wordIf(aux.Tried != nil, "tried "+strings.Trim(fmt.Sprint(aux.Tried), "[]")))
	}
	return fmt.Sprint(aux)
}

func (p *printer) operand(v *Value) string {
	switch {
	case v == nil:
		return "?"
	case v.Op == Static || v.Op == Global:
		return p.name(v.Aux)
	case v.Op == Tag:
		return fmt.Sprint(v.Int, ":tag")
	case v.Op != Const:
		return p.name(v)
	case v.Type == Bool:
		return strconv.FormatBool(v.Int != 0)
	case v.Type == I64:
		return fmt.Sprint(v.Int)
	case v.Type == Ptr && v.Int == 0:
		return "nil"
	case !v.Type.IsFloat():
		return fmt.Sprint(v.Int, ":", v.Type)
	}
	x := math.Float64frombits(v.Unsigned())
	if v.Type == F32 {
		x = float64(math.Float32frombits(uint32(v.Int)))
	}
	if math.IsNaN(x) { // Only the bits tell one NaN from another.
		return fmt.Sprintf("%#x:%v", v.Unsigned(), v.Type)
	}
	return strconv.FormatFloat(x, 'g', -1, int(8*v.Type.Size())) + ":" + v.Type.String()
}
