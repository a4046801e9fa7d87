package cases

import (
	"flag"
	"fmt"
	"image"
	"os"
	"slices"
	"strings"
	"testing"
)

// The parent package also runs these tests alone, to see what they copy and how much memory they take.

var large = flag.Bool("large", false, "use the full sizes, and check the process's peak memory")

func sized(small, full int) int {
	if *large {
		return full
	}
	return small
}

// checkGrowth fails the test, under -large, if launch raises the peak memory by more than limit bytes.
func checkGrowth(t *testing.T, limit int, launch func()) {
	t.Helper()
	if !*large {
		launch()
		return
	}
	//omp:target
	{
		// This opens the device.
	}
	before := memory(t, "VmRSS")
	launch()
	if growth := memory(t, "VmHWM") - before; growth > limit {
		t.Errorf("the launch has added %d bytes, want at most %d", growth, limit)
	}
}

// memory returns a field of Linux's /proc/self/status in bytes.
func memory(t *testing.T, field string) (bytes int) {
	status, err := os.ReadFile("/proc/self/status")
	if err == nil {
		_, rest, _ := strings.Cut(string(status), field+":")
		_, err = fmt.Sscan(rest, &bytes)
	}
	if err != nil {
		t.Fatal(err)
	}
	return bytes << 10
}

func TestTileOfALargeImage(t *testing.T) {
	side := sized(256, 4096)
	repeat(t, func() {
		m := image.NewGray(image.Rect(0, 0, side, side))
		brighten(tileOf(m, 100, 150, 64))
		row := slices.Concat(make([]byte, 100), filled[byte](64, 1), make([]byte, side-164))
		for y := range side {
			if got := m.Pix[y*side:][:side]; y < 150 || y >= 214 {
				all(t, "a row outside the tile", got, 0)
			} else {
				same(t, "a row of the tile is right", slices.Equal(got, row), true)
			}
		}
	})
}

func dot(a, b []float32) (sum float32) {
	for i := range a {
		sum += a[i] * b[i]
	}
	return sum
}

func TestScanOfRecordsBehindPointers(t *testing.T) {
	type document struct{ vector []float32 }
	n, width := sized(200, 20000), sized(16, 768)
	documents, query := make([]*document, n), filled[float32](width, 2)
	for i := range documents {
		documents[i] = &document{filled[float32](width, 1)}
	}
	repeat(t, func() {
		scores := make([]float32, n)
		checkGrowth(t, n*width*4/20, func() {
			//omp:target teams distribute parallel for
			for i, d := range documents {
				scores[i] = dot(query, d.vector)
			}
		})
		all(t, "scores", scores, float32(2*width))
	})
}

func TestUpdateOfALargeSlice(t *testing.T) {
	n := sized(1<<10, 1<<23)
	repeat(t, func() {
		x := filled(n, 1.0)
		checkGrowth(t, n*8/20, func() {
			//omp:target teams distribute parallel for
			for i := range x {
				x[i] *= 3
			}
		})
		all(t, "x", x, 3)
	})
}

func TestListOfSmallNodes(t *testing.T) {
	type node struct {
		next, previous *node
		v              int
	}
	n := sized(1000, 200000)
	repeat(t, func() {
		head, sum := &node{v: 1}, []int{0}
		for p, i := head, 1; i < n; p, i = p.next, i+1 {
			p.next = &node{previous: p, v: 1}
		}
		checkGrowth(t, n*24*18, func() {
			//omp:target
			for p := head; p != nil; p = p.next {
				sum[0] += p.v
				p.v++
			}
		})
		same(t, "sum", sum[0], n)
		for p := head; p != nil && !t.Failed(); p = p.next {
			same(t, "a node's value", p.v, 2)
		}
	})
}
