package lang

import (
	"reflect"
	"testing"

	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/check"
	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/clock"
	"github.com/omptarget-go/omptarget/target"
)

type knob int

func (d knob) Plus(a, b int) knob { return d + knob(a*b*target.NumThreads()) }

type tower struct {
	*clock.Clock
	knob
}

func twoAndThree() (int, int)          { return 2, 3 }
func knobAndTwoInts() (knob, int, int) { return 1, 2, 3 }

func TestClonesOfMethodsAreCalled(t *testing.T) {
	check.Clean(t)
	var got [12]int
	//omp:target parallel num_threads(2)
	if target.ThreadNum() == 0 {
		var c clock.Clock
		c.Hands = 10
		w, d := tower{&c, 100}, knob(7)
		var marks clock.Marks[[]float64, float64]
		var train clock.Train[int]
		train.Teeth = 5
		got[0] = c.Wind(1)
		got[1] = w.Wind(2)
		got[2] = w.Show()
		got[3] = int(w.Plus(1, 1).
			Plus(
				2, 2))
		got[4] = int(knob.Plus(1, 1, 1))
		got[5] = int((*knob).Plus(&d, 1, 1))
		got[6] = int((&d).Plus(twoAndThree()))
		got[7] = int(knob.Plus(knobAndTwoInts()))
		got[8] = marks.Count()
		got[9] = int((marks.Sum)(1, 2))
		got[10], got[11] = train.Turn()
	}
	check.List(t, "results", got[:], 2, 6, 12, 110, 3, 9, 19, 13, 2, 5, 5, 2)
}

func TestClonesLeaveMethodSetsAlone(t *testing.T) {
	for _, c := range []struct {
		value any
		want  []string
	}{
		{knob(0), []string{"Plus"}},
		{tower{}, []string{"Plus", "Show", "Wind"}},
		{clock.Clock{}, []string{"Show"}},
		{new(clock.Marks[[]int, int]), []string{"Count", "Sum"}},
		{clock.Train[int]{}, []string{"Turn"}},
	} {
		typ := reflect.TypeOf(c.value)
		var names []string
		for m := range typ.Methods() {
			names = append(names, m.Name)
		}
		check.Same(t, typ.String(), names, c.want)
	}
}
