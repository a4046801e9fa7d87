package loopnest

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"slices"
	"strings"
	"sync"

	"github.com/omptarget-go/omptarget/internal/front/effects"
)

// library executes a call of a function without source, and reports whether it is known.
func (x *executor) library(e *ast.CallExpr, f *types.Func, args []value, used bool) (value, bool) {
	if f.Pkg() == nil {
		return nil, false
	}
	name := f.Name()
	switch f.Pkg().Path() {
	case "math", "math/cmplx":
		return nil, true
	case "math/bits":
		for _, count := range []string{"Len", "OnesCount", "LeadingZeros", "TrailingZeros"} {
			if strings.HasPrefix(name, count) {
				width := map[string]int64{"8": 8, "16": 16, "32": 32, "64": 64, "": 64}[name[len(count):]]
				return x.operate(Min, x.natural(127), x.number(width)), true
			}
		}
		return nil, !strings.HasPrefix(name, "Div") && !strings.HasPrefix(name, "Rem")
	case "fmt":
		return nil, (strings.HasPrefix(name, "Sprint") || strings.HasPrefix(name, "Print") || name == "Errorf") && x.harmlessCall(e, f, args)
	case "cmp", "errors", "image", "image/color", "strconv", "strings", "unicode", "unicode/utf8":
		return nil, x.harmlessCall(e, f, args)
	case "sync/atomic":
		return nil, x.atomicCall(e.Pos(), f, args, used)
	}
	return nil, x.program.IsQuery(f)
}

// harmlessCall executes a call that may panic, and reports true, if the function gets no way to write
// to the program's memory. An argument with methods is a way, if it goes into an interface.
func (x *executor) harmlessCall(e *ast.CallExpr, f *types.Func, args []value) bool {
	var given []types.Type
	if receiver := f.Signature().Recv(); receiver != nil {
		given = append(given, receiver.Type())
	}
	for _, arg := range e.Args {
		given = append(given, x.info.TypeOf(arg))
	}
	for _, t := range given {
		_, isPredeclared := t.(*types.Basic)
		if x.refers(t) && !x.isBasic(t, types.IsString) || !isPredeclared && takesInterface(f) {
			return false
		}
	}
	x.lose(args...)
	x.check(e.Pos(), x.no)
	return true
}

func takesInterface(f *types.Func) bool {
	return slices.ContainsFunc(slices.Collect(f.Signature().Params().Variables()), func(v *types.Var) bool {
		if list, ok := v.Type().(*types.Slice); ok {
			return types.IsInterface(list.Elem())
		}
		return types.IsInterface(v.Type())
	})
}

// atomicCall executes a function or a method of sync/atomic, and reports true, if it works on a number.
func (x *executor) atomicCall(pos token.Pos, f *types.Func, args []value, used bool) bool {
	if strings.Contains(f.FullName(), "Pointer") || strings.Contains(f.FullName(), "Value") {
		return false
	}
	first := f.Signature().Recv()
	if first == nil {
		first = f.Signature().Params().At(0)
	}
	t := first.Type().(*types.Pointer).Elem()
	p := x.deref(pos, x.typed(args[0], first.Type()))
	x.maybe(func() {
		x.access(pos, p, false)
		if !strings.HasPrefix(f.Name(), "Load") {
			x.store(pos, p, nil, t)
		}
	})
	if used { // The result may tell the kernel that another goroutine has finished writing.
		x.storeClass(Everything)
	}
	return true
}

// imageModel does to memory what some methods of package image do. Its structs have the same fields.
const imageModel = `package image

type Point struct{ X, Y int }
type Rectangle struct{ Min, Max Point }

func Pt(x, y int) Point { return Point{x, y} }
func Rect(a, b, c, d int) Rectangle { return Rectangle{Point{min(a, c), min(b, d)}, Point{max(a, c), max(b, d)}} }
func (p Point) Add(q Point) Point { return Point{p.X + q.X, p.Y + q.Y} }
func (p Point) Sub(q Point) Point { return Point{p.X - q.X, p.Y - q.Y} }
func (p Point) In(r Rectangle) bool { return r.has(p.X, p.Y) }
func (r Rectangle) Dx() int { return r.Max.X - r.Min.X }
func (r Rectangle) Dy() int { return r.Max.Y - r.Min.Y }
func (r Rectangle) has(x, y int) bool { return x >= r.Min.X && x < r.Max.X && y >= r.Min.Y && y < r.Max.Y }

type one struct{ Y uint8 }
type four struct{ R, G, B, A uint8 }

func get(pix []uint8, at int) four { b := pix[at : at+4 : at+4]; return four{b[0], b[1], b[2], b[3]} }
func put(pix []uint8, at int) { clear(pix[at : at+4 : at+4]) }

func (m *Gray) GrayAt(x, y int) (c one) { if m.Rect.has(x, y) { c.Y = m.Pix[m.PixOffset(x, y)] }; return }
func (m *Gray) SetGray(x, y int, c one) { if m.Rect.has(x, y) { m.Pix[m.PixOffset(x, y)] = c.Y } }
func (m *RGBA) RGBAAt(x, y int) (c four) { if m.Rect.has(x, y) { c = get(m.Pix, m.PixOffset(x, y)) }; return }
func (m *RGBA) SetRGBA(x, y int, c four) { if m.Rect.has(x, y) { put(m.Pix, m.PixOffset(x, y)) } }
func (m *NRGBA) NRGBAAt(x, y int) (c four) { if m.Rect.has(x, y) { c = get(m.Pix, m.PixOffset(x, y)) }; return }
func (m *NRGBA) SetNRGBA(x, y int, c four) { if m.Rect.has(x, y) { put(m.Pix, m.PixOffset(x, y)) } }
`

// pictureModel is the part of imageModel for a type NAME whose pixels have SIZE bytes.
const pictureModel = `
type NAME struct { Pix []uint8; Stride int; Rect Rectangle }

func (m *NAME) Bounds() Rectangle { return m.Rect }
func (m *NAME) PixOffset(x, y int) int { return SIZE*(x-m.Rect.Min.X) + m.Stride*(y-m.Rect.Min.Y) }
`

// models has the functions of imageModel, by their full names.
var models = sync.OnceValue(func() map[string]*effects.Func {
	source := imageModel
	for name, size := range map[string]string{"Gray": "1", "Gray16": "2", "RGBA": "4", "NRGBA": "4"} {
		source += strings.NewReplacer("NAME", name, "SIZE", size).Replace(pictureModel)
	}
	fset := token.NewFileSet()
	// The positions lie above those of any program, so they stand for no source.
	fset.AddFile("", 1<<30, 0)
	file, err := parser.ParseFile(fset, "", source, parser.SkipObjectResolution)
	if err != nil {
		panic(err)
	}
	info := &types.Info{Types: map[ast.Expr]types.TypeAndValue{}, Defs: map[*ast.Ident]types.Object{}, Uses: map[*ast.Ident]types.Object{},
		Selections: map[*ast.SelectorExpr]*types.Selection{}}
	if _, err := new(types.Config).Check("image", fset, []*ast.File{file}, info); err != nil {
		panic(err)
	}
	all := map[string]*effects.Func{}
	for _, decl := range file.Decls {
		if decl, ok := decl.(*ast.FuncDecl); ok {
			all[info.Defs[decl.Name].(*types.Func).FullName()] = &effects.Func{Decl: decl, Info: info}
		}
	}
	return all
})

// modelOf returns source that stands for a function of the standard library, or nil.
func modelOf(f *types.Func) *effects.Func {
	if f.Pkg() == nil || f.Pkg().Path() != "image" {
		return nil
	}
	return models()[f.FullName()]
}
