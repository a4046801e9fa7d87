package strided

import (
	"fmt"
	"slices"

	"github.com/omptarget-go/omptarget/conformance/internal/suite"
)

type number interface{ int32 | float64 }

// A row is mapped data, and the indices in it that an update should move.
type row[E number] struct {
	data  []E
	moved []int
}

func at[E number](data []E, moved ...int) row[E] { return row[E]{data, moved} }

// uploads checks that update copies the rows' named elements to the device, and no others.
func uploads[E number](t *suite.T, update func(), rows ...row[E]) { moves(t, true, update, rows) }

// downloads is uploads for the other direction.
func downloads[E number](t *suite.T, update func(), rows ...row[E]) { moves(t, false, update, rows) }

// exchanges checks an update in each direction, for the same elements.
func exchanges[E number](t *suite.T, from, to func(), rows ...row[E]) {
	downloads(t, from, rows...)
	uploads(t, to, rows...)
}

// moves gives each element a value of its own on either side, so that any copy shows.
func moves[E number](t *suite.T, up bool, update func(), rows []row[E]) {
	var host, device [][]E
	next := E(0)
	for _, r := range rows {
		here := suite.Make(len(r.data), func(int) E { next++; return next })
		there := suite.Make(len(r.data), func(i int) E { return -here[i] })
		copy(r.data, here)
		suite.Poke(t, r.data, there)
		for _, i := range r.moved {
			if up {
				there[i] = here[i]
			} else {
				here[i] = there[i]
			}
		}
		host, device = append(host, here), append(device, there)
	}
	update()
	for i, r := range rows {
		suite.Equal(t, fmt.Sprintf("row %d on the host", i), r.data, host[i])
		suite.Equal(t, fmt.Sprintf("row %d on the device", i), suite.Peek(t, r.data), device[i])
	}
}

// pieces names the parts of an array that have the given size and offsets, in bytes.
// The rows are all of the array, in order.
func pieces[E number](rows [][]E, size uintptr, offsets ...uintptr) []row[E] {
	base := suite.Address(&rows[0][0])
	return suite.Make(len(rows), func(n int) row[E] {
		r := at(rows[n])
		for i := range r.data {
			offset := suite.Address(&r.data[i]) - base
			if slices.ContainsFunc(offsets, func(start uintptr) bool { return start <= offset && offset < start+size }) {
				r.moved = append(r.moved, i)
			}
		}
		return r
	})
}

// byStep has the indices below 10 for two steps. A case that tries both on one directive
// shows that the step is read each time.
func byStep() map[int][]int { return map[int][]int{2: {0, 2, 4, 6, 8}, 3: {0, 3, 6, 9}} }

// A span is the bound and the step of a section from 0, and the indices that they name.
type span struct {
	end, step int
	moved     []int
}

func spans() []span { return []span{{10, 2, []int{0, 2, 4, 6, 8}}, {7, 3, []int{0, 3, 6}}} }
