// Package grid is a library for kernels. Most of it has no directive, and needs a
// kernel's context only for the sake of package units.
package grid

import "github.com/omptarget-go/omptarget/internal/integration/language/testdata/units"

// A Grid has fields that other packages cannot name.
type Grid struct {
	cells []int
	names map[string]int
}

// New returns a grid of the cells.
func New(cells ...int) *Grid { return &Grid{cells, map[string]int{"first": 0}} }

// Cells returns the cells.
func (g *Grid) Cells() []int { return g.cells }

// Convert converts one cell in place.
func (g *Grid) Convert(i int) { g.cells[i] = convert(g.cells[i]) }

func convert(n int) int { return units.Convert(n) }

// Double runs a kernel of its own.
func (g *Grid) Double() {
	//omp:target teams distribute parallel for
	for i := range g.cells {
		g.cells[i] *= 2
	}
}

// Sign shares its loop among the threads of its caller.
func Sign[T ~int | ~float64](s []T) {
	//omp:for schedule(static, 1)
	for i := range s {
		s[i] += T(units.Thread() + 1)
	}
}

// A Window is mapped without its history.
type Window struct{ Data, History []int }

//omp:declare mapper(w Window) map(w.Data)
