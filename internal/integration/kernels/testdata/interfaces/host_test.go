package interfaces

import (
	"bytes"
	"errors"
	"image"
	"image/color"
	"image/png"
	"slices"
	"testing"

	"github.com/omptarget-go/omptarget/internal/integration/kernels/testdata/interfaces/field"
)

func hostValues() []any {
	c := &counter{4}
	return []any{nil, 5, "text", 2.5, number(3), number(1000), pair{2, 3}, &pair{4, 5}, c, handle{c}, (*counter)(nil), nothing{},
		long{39: 8}, list{1, 2}, boxed{1, 5}, boxed{1, list{}}, embedding{embedding{pair{6, 7}}}, generic[number]{9}, generic[int]{10},
		[2]int8{1, 2}}
}

func TestValuesOfTheHost(t *testing.T) {
	values := hostValues()
	got := make([]int, len(values))
	//omp:target teams distribute parallel for
	for i := range values {
		got[i] = describe(values[i])
	}
	for i, v := range values {
		if want := describe(v); got[i] != want {
			t.Errorf("%#v: got %d, want %d", v, got[i], want)
		}
	}
}

func TestPanicsOfValuesOfTheHost(t *testing.T) {
	values, twins := hostValues(), hostValues()
	for operation := range numRisks {
		for i, x := range values {
			for _, y := range []any{x, twins[i], number(3)} {
				got := outcome(func() (n int) {
					//omp:target map(from: n)
					n = risk(operation, x, y)
					return n
				})
				if want := outcome(func() int { return risk(operation, x, y) }); got != want {
					t.Errorf("operation %d on %#v and %#v: got %q, want %q", operation, x, y, got, want)
				}
			}
		}
	}
}

type (
	expression interface{ eval(x float64) float64 }

	constant float64
	variable struct{}
	add      struct{ a, b expression }
	multiply struct{ a, b expression }
	minimum  []expression
	shifted  struct {
		expression
		by float64
	}
)

func (c constant) eval(float64) float64    { return float64(c) }
func (variable) eval(x float64) float64    { return x }
func (e add) eval(x float64) float64       { return e.a.eval(x) + e.b.eval(x) }
func (e *multiply) eval(x float64) float64 { return e.a.eval(x) * e.b.eval(x) }
func (e shifted) eval(x float64) float64   { return e.expression.eval(x + e.by) }

func (e minimum) eval(x float64) float64 {
	least := e[0].eval(x)
	for _, other := range e[1:] {
		least = min(least, other.eval(x))
	}
	return least
}

func TestDeepTree(t *testing.T) {
	var tree expression = variable{}
	for i := range 24 {
		tree = []expression{add{tree, constant(i)}, &multiply{constant(0.5), tree}, minimum{constant(99), tree}, shifted{tree, 0.25}}[i%4]
	}
	got := make([]float64, 37)
	//omp:target teams distribute parallel for
	for i := range got {
		var e expression = shifted{tree, 1} // The kernel's own value refers to the host's.
		if i%2 == 0 {
			e = tree
		}
		got[i] = e.eval(float64(i))
	}
	for i := range got {
		if want := tree.eval(float64(i + i%2)); got[i] != want {
			t.Errorf("got[%d] = %v, want %v", i, got[i], want)
		}
	}
}

func grow(seed int) (tree expression) {
	tree = variable{}
	for i := range 8 {
		tree = [...]expression{add{tree, constant(i)}, &multiply{constant(3), tree}, minimum{constant(99), tree}, shifted{tree, 2}}[(seed+i)%4]
	}
	return tree
}

func TestTreeThatTheKernelMakes(t *testing.T) {
	got := make([]float64, 5)
	//omp:target teams distribute parallel for
	for i := range got {
		got[i] = grow(i).eval(float64(i))
	}
	for i := range got {
		if want := grow(i).eval(float64(i)); got[i] != want {
			t.Errorf("got[%d] = %v, want %v", i, got[i], want)
		}
	}
}

// stripes is an image with a colour type of its own.
type (
	stripes struct{ image.Rectangle }
	shade   uint8
)

func (stripes) At(x, y int) color.Color   { return shade(x + y) }
func (s shade) RGBA() (r, g, b, a uint32) { return uint32(s), 1, 2, 0xffff }

func luminance(img image.Image, x, y int) uint32 {
	r, g, b, a := img.At(x, y).RGBA()
	return 2*r + 5*g + b + a
}

func TestImages(t *testing.T) {
	bounds := image.Rect(0, 0, 9, 5)
	source := image.NewNRGBA64(bounds)
	paletted := image.NewPaletted(bounds, color.Palette{color.Black, color.RGBA{9, 8, 7, 255}, shade(3)})
	chroma := image.NewYCbCr(bounds, image.YCbCrSubsampleRatio420)
	for _, pix := range [][]uint8{source.Pix, chroma.Y, chroma.Cb} {
		for i := range pix {
			pix[i] = uint8(37 * i)
		}
	}
	for i := range paletted.Pix {
		paletted.Pix[i] = uint8(i % 3)
	}
	var file bytes.Buffer
	if err := png.Encode(&file, chroma); err != nil {
		t.Fatal(err)
	}
	decoded, err := png.Decode(&file) // Only the library converts its type.
	if err != nil {
		t.Fatal(err)
	}
	for _, img := range []image.Image{source, paletted, chroma, decoded, stripes{bounds}, image.NewUniform(color.Gray{7})} {
		got := make([]uint32, 9*5)
		//omp:target teams distribute parallel for
		for i := range got {
			got[i] = luminance(img, i%9, i/9)
		}
		for i := range got {
			if want := luminance(img, i%9, i/9); got[i] != want {
				t.Fatalf("%T: got[%d] = %d, want %d", img, i, got[i], want)
			}
		}
	}
}

var errEmpty, errFull = errors.New("empty"), errors.New("full")

func TestErrorsAreCompared(t *testing.T) {
	errs := []error{nil, errEmpty, errFull, errors.New("full")}
	got := make([]int, len(errs))
	//omp:target teams distribute parallel for
	for i, err := range errs {
		if err != nil {
			got[i] = 4 + bit(err == errEmpty) + 2*bit(err == errFull)
		}
	}
	if want := []int{0, 5, 6, 4}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

type step struct{ at int }

func (s step) At(x int) int { return 100 * bit(x >= s.at) }

func TestTypeOfTheImporter(t *testing.T) {
	if got, want := field.Sample(field.Sum(field.Ramp(2), step{2}), 4), []int{0, 2, 104, 106}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

type box[A, B any] struct {
	a A
	b B
}

// The compiler and the runtime must spell each of these types alike, or the kernel does not run.
func TestNamesOfTypes(t *testing.T) {
	type local struct{ x int }
	values := []any{byte(1), 'x', []any{1}, &[3]string{}, local{}, box[byte, *image.Point]{}, box[box[any, error], []local]{},
		struct {
			x int `tag:"a b"`
			image.Point
		}{}, box[struct{ X, y int }, [2]func(...int) (int, error)]{}, (*interface{ size() int })(nil)}
	got := make([]bool, len(values))
	//omp:target teams distribute parallel for
	for i, v := range values {
		_, got[i] = v.(local)
	}
	if slices.Index(got, true) != 4 || slices.Contains(got[5:], true) {
		t.Errorf("got %v, want only the fifth", got)
	}
}
