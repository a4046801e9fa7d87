// Kernels that reach the program's own methods through a name that the library also uses.
package p

import (
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"log"
	"sort"
)

type counting struct {
	x     []int
	calls int
}

func (c *counting) Len() int                     { return len(c.x) }
func (c *counting) Less(i, j int) bool           { c.calls++; return c.x[i] < c.x[j] }
func (c *counting) Swap(i, j int)                {}
func (c *counting) String() string               { c.calls++; return "" }
func (c *counting) MarshalJSON() ([]byte, error) { c.calls++; return nil, nil }
func (c *counting) RGBA() (r, g, b, a uint32)    { c.calls++; return }
func (c *counting) Write([]byte) (int, error)    { c.calls++; return 0, nil }

type picture struct {
	image.Rectangle
	calls int
}

func (p *picture) RGBA64At(x, y int) color.RGBA64 { p.calls++; return color.RGBA64{} }

type failure struct{ seen int }

func (f *failure) Error() string { return "" }

type plain struct{ a, b int }

func (p *plain) String() string { return fmt.Sprint(p.a) }
func (p *plain) Reset()         { p.a = 0 }

// Finds: v writes .
func methodOfATypeParameter[T sort.Interface](v T) { v.Less(0, 1) }

// Finds: e writes .; m writes .; s writes .
func otherMethodsOfTypeParameters[E error, M image.Image, S fmt.Stringer](e E, m M, s S) {
	_, _, _ = e.Error(), m.Bounds(), s.String()
}

// Finds: v writes .
func printsATypeParameter[T any](v T) { fmt.Println(v) }

// At least: c writes calls
func asksWhetherSorted(c *counting) { sort.IsSorted(c) }

// At least: list writes calls; pair writes c.calls; c writes calls
func printsElements(list []*counting, pair struct{ c *counting }, c *counting) {
	fmt.Println(list, pair)
	fmt.Println([]any{struct{ V any }{c}})
}

// At least: c writes calls; list writes calls
func marshals(c *counting, list []counting) {
	json.Marshal(c)
	json.Marshal(list)
}

// At least: c writes calls; d writes calls
func convertsAColour(c, d *counting) {
	new(image.Gray).Set(0, 0, c)
	color.Palette{d}.Index(color.Black)
}

// At least: p writes calls
func drawsThroughAnOptionalMethod(dst *image.RGBA, p *picture) {
	draw.Draw(dst, dst.Rect, p, image.Point{}, draw.Src)
}

// At least: c writes calls
func logsToAWriter(c *counting) { log.New(c, "", 0).Print() }

// At least: f writes seen
func unwraps(f *failure) {
	var found *failure
	errors.As(fmt.Errorf("%w", f), &found)
	found.seen++
}

// Finds: p reads .; m reads .; src reads .
func onlyReads(p *plain, m, src *image.Gray) {
	fmt.Println(p)
	image.Image(m).At(0, 0)
	draw.Draw(image.NewGray(src.Rect), src.Rect, src, image.Point{}, draw.Src)
}
