package dynamic

import (
	"errors"
	"image"
	"image/color"
	"image/draw"
	"io"
	"testing"

	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/check"
)

func TestMethodsOfTrees(t *testing.T) {
	check.Clean(t)
	shapes := scene()
	check.Same(t, "without a clause", distances(shapes...), serial(shapes...))
	check.Same(t, "under a clause", distancesUnderClause(shapes...), serial(shapes...))
	check.Same(t, "in a package variable", distancesOfVariable(Group(shapes)), serial(Group(shapes)))
}

func TestSharedSubtreesAreWalkedOnce(t *testing.T) {
	var deep Shape = Ball{1}
	for range 64 {
		deep = Union{deep, deep}
	}
	shapes, out := []Shape{Ball{2}, deep}, make([]float64, n)
	//omp:target teams distribute parallel for
	for i := range out {
		out[i] = shapes[0].Dist(float64(i))
	}
	check.Same(t, "out", out, serial(Ball{2}))
}

func TestVariablesAndFields(t *testing.T) {
	type world struct {
		Near, Far Shape
		Layers    [2]Shape
		unused    Shape
	}
	w := &world{Near: Ball{1}, Far: Level(9), Layers: [2]Shape{Empty{}, &Ball{3}}, unused: Mapped{}}
	var one Shape = Union{Ball{5}, Level(2)}
	out, want := make([]float64, n), make([]float64, n)
	for i := range want {
		want[i] = w.Near.Dist(1) + w.Far.Dist(2) + w.Layers[i%2].Dist(3) + one.Dist(float64(i))
	}
	//omp:target teams distribute parallel for
	for i := range out {
		out[i] = w.Near.Dist(1) + w.Far.Dist(2) + w.Layers[i%2].Dist(3) + one.Dist(float64(i))
	}
	check.Same(t, "out", out, want)

	//omp:target teams distribute parallel for map(to: one) nowait
	for i := range out {
		dist := Union{one, Empty{}}.Dist // The kernel makes this one itself.
		out[i] = dist(float64(i))
	}
	//omp:taskwait
	check.Same(t, "under a clause", out, serial(one))
}

func TestMethodsWrite(t *testing.T) {
	check.Clean(t)
	for name, run := range map[string]func(...Shape) []float64{"without a clause": distances, "under a clause": distancesUnderClause,
		"in a package variable": func(shapes ...Shape) []float64 { return distancesOfVariable(Group(shapes)) }} {
		counted := &Counted{Calls: 100}
		tally = 0
		run(Union{Wrapped{Shape: counted}, Union{Tallied{3}, Level(1)}})
		check.List(t, name, []int64{counted.Calls, tally}, 100+n, 3*n)
	}
}

type Filler interface{ Fill(row []int, i int) }

type (
	Constant int
	Copier   struct{ To []int }
	Both     [2]Filler
)

func (c Constant) Fill(row []int, i int) { row[i] += int(c) }
func (c Copier) Fill(row []int, i int)   { c.To[i] = row[i] }
func (b Both) Fill(row []int, i int) {
	b[0].Fill(row, i)
	b[1].Fill(row, i)
}

func TestMethodsWriteArguments(t *testing.T) {
	row, to := check.Count(0, 4), make([]int, 4)
	var f Filler = Both{Both{Constant(10), Constant(20)}, Copier{to}}
	//omp:target teams distribute parallel for
	for i := range row {
		f.Fill(row, i)
	}
	check.List(t, "row", row, 30, 31, 32, 33)
	check.List(t, "to", to, 30, 31, 32, 33)

	f = Copier{row[:]}
	from := check.Count(5, 4)
	//omp:target teams distribute parallel for
	for i := range row {
		f.Fill(from, i)
		row[i] *= 2
	}
	check.List(t, "an alias behind the interface", row, 10, 12, 14, 16)
}

func TestTypeSwitches(t *testing.T) {
	type point struct{ X, Y int }
	number := 4
	values := []any{nil, 3, 300, "four", "", []int{1, 2}, point{5, 6}, &number, Ball{2}, 2.5, [2]int{8, 9}, &Table{At: []float64{6}}}
	out := make([]int, len(values))
	//omp:target teams distribute parallel for
	for i, value := range values {
		switch v := value.(type) {
		case nil:
			out[i] = -1
		case int:
			out[i] = v
		case string:
			out[i] = len(v)
		case []int:
			v[0] += 10
			out[i] = v[1]
		case point:
			out[i] = v.X * v.Y
		case *int:
			*v++
		case [2]int:
			out[i] = v[1]
		case Shape:
			out[i] = int(v.Dist(10))
		default:
			out[i] = -2
		}
	}
	check.List(t, "out", out, -1, 3, 300, 4, 0, 2, 30, 0, 8, -2, 9, 6)
	check.List(t, "what was written", []int{number, values[5].([]int)[0]}, 5, 11)
}

func TestComparisons(t *testing.T) {
	a, b := &Ball{1}, &Ball{1}
	left := []Shape{a, a, Ball{1}, Union{a, Level(1)}, Union{a, Level(1)}, nil, Level(1), (*Table)(nil)}
	right := []Shape{a, b, Ball{1}, Union{a, Level(1)}, Union{b, Level(1)}, nil, Ball{1}, nil}
	same, isA := make([]bool, len(left)), make([]bool, len(left))
	//omp:target teams distribute parallel for
	for i := range left {
		same[i], isA[i] = left[i] == right[i], right[i] == a
	}
	check.List(t, "same", same, true, false, true, true, false, true, false, false)
	check.List(t, "isA", isA, true, false, false, false, false, false, false, false)
}

var errOdd = errors.New("odd")

func TestSentinelErrors(t *testing.T) {
	errs, kinds := []error{nil, errOdd, errors.New("odd"), io.EOF}, make([]int, 4)
	run := func() {
		//omp:target teams distribute parallel for
		for i, err := range errs {
			switch err {
			case nil:
				kinds[i] = 1
			case errOdd:
				kinds[i] = 2
			case io.EOF:
				kinds[i] = 3
			}
		}
		check.List(t, "kinds", kinds, 1, 2, 0, 3)
	}
	if *check.Compiled {
		run()
	} else { // Go code finds only the host's variables.
		inPlaceOnly(t, run, "could tell the two apart")
	}
}

func TestPanics(t *testing.T) {
	check.Fails(t, func() { distances(Ball{}, nil) }, nil, "nil pointer dereference")
	shapes, out := []Shape{Level(1)}, make([]float64, 1)
	check.Fails(t, func() {
		//omp:target
		out[0] = shapes[0].(Ball).R
	}, nil, "dynamic.Level, not dynamic.Ball")
}

func TestResidentDataKeepsItsTypes(t *testing.T) {
	check.Clean(t)
	table := &Table{At: []float64{1, 2}}
	shapes, other := []Shape{Union{table, Level(9)}, Ball{2}}, []Shape{Mapped{}}
	_ = other // Its type is in the table, but out of reach.
	want := serial(shapes...)
	//omp:target data map(to: shapes, other)
	{
		shapes[1], table.At[0] = Mapped{}, -5
		check.Same(t, "as mapped", distances(shapes...), want)
		check.Same(t, "behind an absent value", distances(Wrapped{Shape: table}), serial(&Table{At: []float64{1, 2}}))
		shapes[1] = Level(4)
		//omp:target update to(shapes)
		check.Same(t, "after an update", distances(shapes...), serial(shapes[0], Ball{2}))
		//omp:target data map(always, to: shapes)
		{
			check.Same(t, "after always", distances(shapes...), serial(shapes...))
		}
	}
}

func sum[S Shape](shapes []S, x float64) (total float64) {
	for _, s := range shapes {
		total += s.Dist(x)
	}
	return total
}

func TestGenericCallee(t *testing.T) {
	shapes, out := scene(), make([]float64, n)
	//omp:target teams distribute parallel for
	for i := range out {
		out[i] = sum(shapes, float64(i))
	}
	check.Same(t, "out", out, serial(Group(shapes)))
}

// Stripes is an image of the program's own, whose colours are of its own type too.
type (
	Stripes struct{ image.Rectangle }
	Shade   uint16
)

func (s Stripes) At(x, y int) color.Color { return Shade(x%2*0x8000 + y) }
func (s Shade) RGBA() (r, g, b, a uint32) { return uint32(s), 0, uint32(s), 0xffff }

func TestImages(t *testing.T) {
	r := image.Rect(1, 2, 6, 5)
	rgba, gray, paletted := image.NewRGBA(r), image.NewGray(r), image.NewPaletted(r, color.Palette{color.Black, Shade(0x4000), color.NRGBA{1, 2, 3, 255}})
	ycc := image.NewYCbCr(r, image.YCbCrSubsampleRatio420)
	for _, pix := range [][]uint8{rgba.Pix, gray.Pix, paletted.Pix, ycc.Y} {
		for i := range pix {
			pix[i] = uint8(i % 3)
		}
	}
	for _, src := range []image.Image{rgba, gray, paletted, ycc, Stripes{r}, image.NewUniform(Shade(9))} {
		for _, blank := range []func() draw.Image{func() draw.Image { return image.NewNRGBA(r) }, func() draw.Image { return image.NewGray16(r) }} {
			dst, want := blank(), blank()
			for y := r.Min.Y; y < r.Max.Y; y++ {
				for x := r.Min.X; x < r.Max.X; x++ {
					want.Set(x, y, src.At(x, y))
				}
			}
			//omp:target teams distribute parallel for
			for y := r.Min.Y; y < r.Max.Y; y++ {
				for x := dst.Bounds().Min.X; x < dst.Bounds().Max.X; x++ {
					dst.Set(x, y, src.At(x, y))
				}
			}
			check.Same(t, "dst", dst, want)
		}
	}
}

func TestColorModels(t *testing.T) {
	colors, out := []color.Color{Shade(0x1234), color.Gray{9}, color.NRGBA{200, 100, 0, 128}}, make([]color.RGBA, 3)
	//omp:target teams distribute parallel for
	for i, c := range colors {
		out[i] = color.RGBAModel.Convert(c).(color.RGBA)
	}
	check.List(t, "out", out, color.RGBA{0x12, 0, 0x12, 255}, color.RGBA{9, 9, 9, 255}, color.RGBA{100, 50, 0, 128})
}

func TestMethodsCalledByTheKernelsOwnValues(t *testing.T) {
	row, to := check.Count(0, 4), make([]int, 4)
	fillers := []Filler{Constant(10), Copier{to}}
	//omp:target teams distribute parallel for map(to: fillers[:1])
	for i := range row {
		Both{fillers[0], Both{Constant(1), Constant(2)}}.Fill(row, i)
	}
	check.List(t, "row", row, 13, 14, 15, 16)
}

func TestBoxesAreNeverCopiedBack(t *testing.T) {
	check.Clean(t)
	to, from := make([]int, 2), []int{4, 5}
	fillers := []Filler{Copier{to}, Constant(1000)}
	//omp:target map(from: fillers)
	{
		fillers[0].Fill(from, 0)
		fillers[0].Fill(from, 1)
	}
	check.List(t, "to", to, 4, 5)
	check.Same(t, "the constant", fillers[1], Filler(Constant(1000)))
}

func TestSharedBoxesMayOverlap(t *testing.T) {
	check.Clean(t)
	// Go keeps small integers in one table, and all zero values at one address.
	first, second, out := []any{uint8(7), ""}, []any{7, []int(nil), uint8(7)}, make([]int, 1)
	//omp:target data map(to: first)
	{
		//omp:target map(second)
		out[0] = int(first[0].(uint8)) + len(first[1].(string)) + second[0].(int) + len(second[1].([]int))
		//omp:target
		out[0] += second[0].(int) + len(second[1].([]int)) + int(second[2].(uint8))
	}
	check.List(t, "out", out, 28)
}

type Op[T any] interface{ Apply(T) T }

type Times int

func (k Times) Apply(x int) int { return int(k) * x }

func apply[T any](xs []T, op Op[T]) {
	//omp:target teams distribute parallel for
	for i := range xs {
		xs[i] = op.Apply(xs[i])
	}
}

func TestGenericInterface(t *testing.T) {
	xs := check.Count(1, 3)
	apply(xs, Times(3))
	check.List(t, "xs", xs, 3, 6, 9)
}

type settings struct{ shape Shape }

var declared = settings{Union{Ball{4}, Level(5)}}

//omp:declare target enter(declared)

func TestDeclaredVariable(t *testing.T) {
	out := make([]float64, n)
	//omp:target teams distribute parallel for
	for i := range out {
		out[i] = declared.shape.Dist(float64(i))
	}
	check.Same(t, "out", out, serial(declared.shape))
}

func TestKernelsTakeTheCurrentValue(t *testing.T) {
	var s Shape
	out := [3][]float64{make([]float64, n), make([]float64, n), make([]float64, n)}
	for level, row := range out[:2] {
		s = Level(level + 1)
		//omp:target teams distribute parallel for nowait
		for i := range row {
			row[i] = s.Dist(0)
		}
	}
	s = Ball{3}
	//omp:target teams distribute parallel for firstprivate(s)
	for i := range n {
		out[2][i] = s.Dist(10)
	}
	//omp:taskwait
	check.All(t, "the first task", out[0], 1)
	check.All(t, "the second task", out[1], 2)
	check.All(t, "firstprivate", out[2], 7)
}

// Large data has transfers of its own, which the footprint narrows.
func TestLargeValues(t *testing.T) {
	const size = 4 << 10
	var a, b [size]int
	b[size-1] = 1
	values, same := []any{a, b, b}, make([]bool, 2)
	//omp:target teams distribute parallel for
	for i := range same {
		same[i] = values[i] == values[i+1]
	}
	check.List(t, "same", same, false, true)

	row, from := make([]int, 2*size), check.Count(1, size)
	var f Filler = Copier{row[size:]}
	//omp:target teams distribute parallel for
	for i := range from {
		row[i] = -1
		f.Fill(from, i)
	}
	check.All(t, "what the kernel wrote", row[:size], -1)
	check.Same(t, "what the method wrote", row[size:], from)
}

// Probe counts the reads of its pixels.
type Probe struct {
	image.Rectangle
	Reads []int
}

func (p Probe) At(x, y int) color.Color {
	p.Reads[x]++
	return Shade(x)
}

func reds[I image.Image](src I, under color.Color, out []uint32) {
	//omp:target teams distribute parallel for
	for x := range out {
		r, _, _, _ := src.At(x, 0).RGBA()
		more, _, _, _ := under.RGBA()
		out[x] = r + more
	}
}

func TestImageAsTypeArgument(t *testing.T) {
	probe, out := Probe{Reads: make([]int, 3)}, make([]uint32, 3)
	reds(probe, Shade(10), out)
	check.List(t, "out", out, 10, 11, 12)
	check.All(t, "reads", probe.Reads, 1)
}
