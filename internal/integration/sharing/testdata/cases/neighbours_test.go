package cases

import (
	"bytes"
	"image"
	"testing"
)

// The goroutines of these tests each have a part of the same data.

func double(dst, src []float64, lo, hi int) {
	//omp:target teams distribute parallel for
	for i := lo; i < hi; i++ {
		dst[i] = 2 * src[i]
	}
}

func TestRangesOfOneSlice(t *testing.T) {
	const n = 1 << 13
	repeat(t, func() {
		x, y := make([]float64, workers*n), make([]float64, workers*n)
		together(t, func(g int) {
			lo, hi := g*n, (g+1)*n
			for i := lo; i < hi; i++ {
				x[i] = 1
			}
			double(y, x, lo, hi)
			all(t, "after the kernel", y[lo:hi], 2)
		})
		all(t, "after all goroutines", y, 2)
	})
}

func brighten(m *image.Gray) {
	w, h := m.Rect.Dx(), m.Rect.Dy()
	//omp:target teams distribute parallel for
	for y := range h {
		for x := range w {
			m.Pix[y*m.Stride+x]++
		}
	}
}

func tileOf(m *image.Gray, x, y, side int) *image.Gray {
	return m.SubImage(image.Rect(x, y, x+side, y+side)).(*image.Gray)
}

func TestTilesOfOneImage(t *testing.T) {
	const side = 101
	repeat(t, func() {
		m := image.NewGray(image.Rect(0, 0, 2*side, 2*side))
		together(t, func(g int) {
			tile := tileOf(m, g%2*side, g/2*side, side)
			brighten(tile)
			all(t, "after the kernel", tile.Pix[:side], 1)
		})
		all(t, "after all goroutines", m.Pix, 1)
	})
}

// A large output that starts as zeros is compared without a copy of its old contents.
func TestAlternateBytesOfANewSlice(t *testing.T) {
	const n = 600_001
	for _, preset := range []int{-1, 0, n / 2, n - 1} {
		got, want := make([]byte, n+3)[3:], make([]byte, n)
		if preset >= 0 {
			got[preset], want[preset] = 9, 9
		}
		indices := make([]int32, n/2+1)
		for i := range indices {
			indices[i] = int32(2 * i)
			want[2*i] += byte(i)
		}
		//omp:target teams distribute parallel for
		for i, at := range indices {
			got[at] += byte(i)
		}
		same(t, "whether the bytes agree", bytes.Equal(got, want), true)
	}
}

func TestFieldsOfOneElement(t *testing.T) {
	type particle struct {
		x    float64
		hits int
	}
	const launches = 3
	repeat(t, func() {
		p := make([]particle, 1<<13)
		steps := beside(func() {
			for i := range p {
				p[i].hits++
			}
		}, func() {
			for range launches {
				//omp:target teams distribute parallel for
				for i := range p {
					p[i].x++
				}
			}
		})
		all(t, "particles", p, particle{launches, steps})
	})
}

func TestNeighbouringBytes(t *testing.T) {
	const n = workers << 11
	owner := make([]uint8, n)
	for i := range owner {
		owner[i] = uint8(i % workers)
	}
	repeat(t, func() {
		b := make([]byte, n)
		together(t, func(g int) {
			//omp:target teams distribute parallel for
			for i := g; i < n; i += workers {
				b[i]++
			}
			for i := g; i < n; i += workers {
				b[i] += 2
			}
			//omp:target teams distribute parallel for
			for i := range b {
				if int(owner[i]) == g {
					b[i] += 4
				}
			}
		})
		all(t, "bytes", b, 7)
	})
}

type view struct{ data []float64 }

func (v *view) at(i int) float64 { return v.data[i] }

func sumOfSlice(v *view) (sum float64) {
	x := v.data
	//omp:target teams distribute parallel for reduction(+: sum)
	for i := range x {
		sum += x[i]
	}
	return sum
}

func sumByField(v *view) (sum float64) {
	//omp:target teams distribute parallel for reduction(+: sum)
	for i := range len(v.data) {
		sum += v.data[i]
	}
	return sum
}

func sumByMethod(v *view) (sum float64) {
	n := len(v.data)
	//omp:target teams distribute parallel for reduction(+: sum)
	for i := range n {
		sum += v.at(i)
	}
	return sum
}

func TestReadersOfOverlappingWindows(t *testing.T) {
	const n = 1 << 12
	x := filled((workers+1)*n, 1.0)
	repeat(t, func() {
		for _, sum := range []func(*view) float64{sumOfSlice, sumByField, sumByMethod} {
			together(t, func(g int) { same(t, "sum", sum(&view{x[g*n : (g+2)*n]}), 2*n) })
		}
	})
}

// The other goroutines' rows change their lengths, so a header that is read meanwhile may be torn.
func TestRowsThatOtherGoroutinesReassign(t *testing.T) {
	const each = 16
	repeat(t, func() {
		rows := make([][]float64, workers*each)
		together(t, func(g int) {
			lo, hi := g*each, (g+1)*each
			for pass := range 4 {
				for i := lo; i < hi; i++ {
					rows[i] = filled([]int{1, 300, 0, 40}[(i+pass)%4], float64(i))
				}
				//omp:target teams distribute parallel for
				for i := lo; i < hi; i++ {
					for j := range rows[i] {
						rows[i][j] += 0.5
					}
				}
				for i := lo; i < hi; i++ {
					all(t, "row", rows[i], float64(i)+0.5)
				}
			}
		})
	})
}
