//go:build ompgo

package mappers

import (
	"github.com/omptarget-go/omptarget/conformance/internal/cases/attach/clang"
	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/envcfg"
)

// Mappers of the fields of what a clause names.
func init() {
	suite.Add(suite.Case{
		Upstream: "offload/test/mapping/declare_mapper_nested_default_mappers_var.cpp", Commit: "8592e3836b6e1c684a684136da188edca130f44e",
		About: "The default mappers of a variable's field, and of that field's field, decide what moves.",
		Needs: suite.Kernels, Run: nestedInVariable,
	}, suite.Case{
		Upstream: "offload/test/mapping/declare_mapper_nested_default_mappers_ptr_subscript.cpp", Commit: "15a2f924628168122f5fa00a1c1c411411be1a18",
		About: "Nested default mappers apply to a pointee.",
		Needs: suite.Kernels, Run: nestedInPointee,
	}, suite.Case{
		Upstream: "offload/test/mapping/declare_mapper_nested_default_mappers.cpp", Commit: "15a2f924628168122f5fa00a1c1c411411be1a18",
		About: "Nested default mappers apply behind two pointers.",
		Needs: suite.Kernels, Run: nestedBehindTwoPointers,
	}, suite.Case{
		Upstream: "offload/test/mapping/declare_mapper_nested_default_mappers_array.cpp", Commit: "42915030c33ad76b0c9c2b3144819de1c078d2a4",
		About: "Nested default mappers apply to each element of an array.",
		Needs: suite.Kernels, Run: nestedInArray,
	}, suite.Case{
		Upstream: "offload/test/mapping/declare_mapper_nested_default_mappers_array_subscript.cpp", Commit: "ea0d62a5c5e843c73b78a85162db9a9bb0c669a6",
		About: "Nested default mappers apply to one element of an array, which is mapped alone.",
		Needs: suite.Kernels, Run: nestedInElement,
	}, suite.Case{
		Upstream: "offload/test/mapping/declare_mapper_nested_default_mappers_1.cpp", Commit: "3f21bd80ce0b7dbc9ace84d59b581e7706a2e64c",
		About: "In a section, a field whose mapper only sends it stays behind while its neighbours come back.",
		Needs: suite.Kernels, Run: nestedInSection,
	}, suite.Case{
		Upstream: "offload/test/mapping/declare_mapper_nested_default_mappers_complex_structure.cpp", Commit: "c700bc4e459219be892fa6bb0c68a9aa6566bc10",
		About: "Mappers with sections of their own lengths carry three levels of slices to a kernel's methods and back.",
		Needs: suite.Kernels, Run: nestedSlices,
	}, suite.Case{
		Upstream: "offload/test/mapping/declare_mapper_nested_mappers.cpp", Commit: "5ab9a703f3ebe245420176246ed8ea13348bceed",
		About: "A default mapper applies a named one to a field, and each keeps its own directions.",
		Needs: suite.Kernels, Run: namedInDefault,
	})
}

type (
	sensor struct {
		gain     int32
		readings []float64
	}
	board struct {
		gain     int32
		readings []float64
		sensor   sensor
	}
	rig struct { // It has no mapper.
		serial int32
		board  board
		slots  int32
	}
)

//omp:declare mapper(s sensor) map(to: s.gain) map(from: s.readings[:2])
//omp:declare mapper(b board) map(to: b.gain, b.sensor) map(from: b.readings[:2])

func newRig() rig {
	return rig{1, board{2, []float64{-1, -1}, sensor{3, []float64{-1, -1}}}, 4}
}

// measure records the gains that it finds, and then writes to everything.
func (r *rig) measure() {
	b, s := &r.board, &r.board.sensor
	b.readings[0], b.readings[1] = float64(b.gain), float64(s.gain)
	s.readings[0], s.readings[1] = 0, 0
	r.serial, b.gain, s.gain = 10*r.serial+r.slots, 20, 30
}

// checkRigs checks the rigs that a kernel measures, which were new before it.
func checkRigs(t *suite.T, kernel func(), rigs ...*rig) suite.Log {
	before := suite.Make(len(rigs), func(i int) rig { return *rigs[i] })
	log := t.Trace(envcfg.InfoTransfers|envcfg.InfoMappingChanged, kernel)
	for i, r := range rigs {
		b, s := &r.board, &r.board.sensor
		suite.Equal(t, "the serial, which comes back, and the gains, which do not", [3]int32{r.serial, b.gain, s.gain}, [3]int32{14, 2, 3})
		// The board only sends its sensor, and under to, the sensor's from decays to alloc.
		suite.Equal(t, "the readings", [][]float64{b.readings, s.readings}, [][]float64{{2, 3}, {-1, -1}})
		log.Has(clang.CopiedBack(&b.readings[0], 16))
		t.True("the host's slices are as they were",
			&b.readings[0] == &before[i].board.readings[0] && &s.readings[0] == &before[i].board.sensor.readings[0])
		for _, readings := range [][]float64{b.readings, s.readings} {
			log.Has(clang.Created(&readings[0], 16))
			log.Lacks(clang.CopiedIn(&readings[0], 16))
		}
	}
	return log
}

func nestedInVariable(t *suite.T) {
	r := newRig()
	checkRigs(t, func() {
		//omp:target map(tofrom: r)
		r.measure()
	}, &r)
}

func nestedInPointee(t *suite.T) {
	p := new(newRig())
	checkRigs(t, func() {
		//omp:target map(tofrom: *p)
		p.measure()
	}, p)
}

func nestedBehindTwoPointers(t *suite.T) {
	pp := new(new(newRig()))
	checkRigs(t, func() {
		//omp:target map(tofrom: **pp)
		(**pp).measure()
	}, *pp)
}

func nestedInArray(t *suite.T) {
	rigs := [2]rig{newRig(), newRig()}
	checkRigs(t, func() {
		//omp:target map(tofrom: rigs)
		for i := range rigs {
			rigs[i].measure()
		}
	}, &rigs[0], &rigs[1])
}

func nestedInElement(t *suite.T) {
	var rigs [10]rig // The others have no readings for their mappers to take.
	rigs[1] = newRig()
	checkRigs(t, func() {
		//omp:target map(tofrom: rigs[1])
		rigs[1].measure()
	}, &rigs[1]).Count("Creating new map entry", 3)
}

type (
	limit  struct{ Value int32 }
	policy struct {
		ID    int32
		Limit limit
		Seen  int32
	}
)

//omp:declare mapper(l limit) map(to: l.Value)

func nestedInSection(t *suite.T) {
	policies := [10]policy{1: {ID: 5, Limit: limit{60}}}
	//omp:target map(tofrom: policies[:2])
	{
		policies[0].ID = policies[1].ID + policies[1].Limit.Value
		policies[1].Limit.Value = 70
		policies[1].Seen = policies[1].Limit.Value
	}
	suite.Equal(t, "the policies", policies, [10]policy{{ID: 65}, {5, limit{60}, 70}})
}

type (
	leaf   struct{ Width, Height int32 }
	branch struct {
		Leaves []leaf
		Live   int
	}
	tree struct {
		Branches []branch
		Live     int
	}
)

//omp:declare mapper(b branch) map(b, b.Leaves[:b.Live])
//omp:declare mapper(v tree) map(v, v.Branches[:v.Live])

func (l *leaf) grow() { l.Width, l.Height = l.Width+3, l.Height*5 }

func (b *branch) grow() {
	for i := range b.Live {
		b.Leaves[i].grow()
	}
}

func (v *tree) grow() {
	for i := range v.Live {
		v.Branches[i].grow()
	}
}

// newForest gives each slice a last element that no mapper names.
func newForest(live leaf) []tree {
	return suite.Make(2, func(int) tree {
		return tree{[]branch{{[]leaf{live, live, {}}, 2}, {[]leaf{live, live, {}}, 2}, {}}, 2}
	})
}

func nestedSlices(t *suite.T) {
	forest := newForest(leaf{1, 2})
	//omp:target enter data map(to: forest)
	suite.Absent(t, "a branch past the section", &forest[1].Branches[2])
	suite.Absent(t, "a leaf past the section", &forest[1].Branches[1].Leaves[2])
	//omp:target teams distribute parallel for
	for i := range forest {
		forest[i].grow()
	}
	suite.Equal(t, "the forest before the exit", forest, newForest(leaf{1, 2}))
	//omp:target exit data map(from: forest)
	suite.Equal(t, "the forest", forest, newForest(leaf{4, 10}))
}

type (
	meter struct {
		Scale   int32
		Results []float64
	}
	station struct {
		Status int32
		Meter  meter
		Used   int32
		Log    []int16
	}
)

//omp:declare mapper(oneWay: m meter) map(to: m.Scale) map(from: m.Results[:2])
//omp:declare mapper(default: s station) map(from: s.Status) map(mapper(oneWay), tofrom: s.Meter) map(tofrom: s.Log[:s.Used])

func namedInDefault(t *suite.T) {
	results, entries := []float64{-1, -1}, []int16{7, 8, 9}
	pp := new(&station{1, meter{2, results}, 2, entries})
	log := t.Trace(envcfg.InfoTransfers, func() {
		//omp:target map(tofrom: **pp)
		{
			s := *pp
			s.Meter.Results[0], s.Meter.Results[1] = float64(s.Meter.Scale), float64(s.Log[1])
			s.Status, s.Meter.Scale, s.Log[1] = 10, 20, 80
		}
	})
	s := *pp
	suite.Equal(t, "the station", *s, station{10, meter{2, []float64{2, 8}}, 2, []int16{7, 80, 9}})
	t.True("the host's slices are as they were", &s.Meter.Results[0] == &results[0] && &s.Log[0] == &entries[0])
	log.Has(clang.CopiedIn(&entries[0], 4), clang.CopiedBack(&entries[0], 4))
	log.Has(clang.CopiedBack(&results[0], 16))
	log.Lacks(clang.CopiedIn(&results[0], 16))
}
