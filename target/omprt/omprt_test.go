package omprt_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"testing"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/plugins/generic"
	"github.com/omptarget-go/omptarget/rtl"
	"github.com/omptarget-go/omptarget/target"
	"github.com/omptarget-go/omptarget/target/omprt"
)

func TestCheckFormat(t *testing.T) {
	for format := 1; format <= omprt.Format; format++ {
		if !omprt.CheckFormat(format, "x_omp.go") {
			t.Errorf("format %d is refused", format)
		}
	}
	for _, format := range []int{0, omprt.Format + 1} {
		panics(t, func() { omprt.CheckFormat(format, "x_omp.go") }, "x_omp.go", fmt.Sprint("format ", format), "ompgo gen")
	}
}

func newDevice(t *testing.T) *target.Device {
	rt, err := target.New(target.Config{Config: envcfg.Default(), Providers: []rtl.Provider{generic.Provider()}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { omprt.Check(rt.Close()) })
	d, err := rt.Device(0)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

// inSection calls body in a kernel that has the section [lo:hi] of 0, 1, … 5.
func inSection(t *testing.T, lo, hi int, body func(*target.View[int])) {
	s := []int{0, 1, 2, 3, 4, 5}
	k := target.NewKernel("section", func(_ *target.Thread, v *target.View[int]) { body(v) })
	if err := k.Launch(newDevice(t), target.ViewOf(s), target.Section(target.To, s, lo, hi)); err != nil {
		t.Fatal(err)
	}
}

func TestPart(t *testing.T) {
	inSection(t, 2, 5, func(v *target.View[int]) {
		for lo := -1; lo <= 7; lo++ {
			for hi := -1; hi <= 7; hi++ {
				if empty := lo == hi && 0 <= lo && hi <= 6; !empty && (lo < 2 || hi < lo || hi > 5) {
					panics(t, func() { omprt.Part(v, lo, hi) }, fmt.Sprintf("[%d:%d]", lo, hi), "section [2:5]")
				} else if got := omprt.Part(v, lo, hi); !slices.Equal(got, []int{0, 1, 2, 3, 4, 5}[lo:hi]) {
					t.Errorf("the part [%d:%d] is %v", lo, hi, got)
				}
			}
		}
		if omprt.IsWhole(v) {
			t.Error("a section is taken for the whole")
		}
		panics(t, func() { omprt.Whole(v) }, "[0:6]", "section [2:5]")
	})
	inSection(t, 0, 6, func(v *target.View[int]) {
		if got := omprt.Whole(v); !omprt.IsWhole(v) || !slices.Equal(got, []int{0, 1, 2, 3, 4, 5}) {
			t.Errorf("the whole is %v", got)
		}
		panics(t, func() { omprt.Part(v, 1, 7) }, "slice bounds out of range")
	})
}

func TestSiteHasOneKernelForEachType(t *testing.T) {
	var site omprt.Site
	var ints [8]*target.Kernel[int]
	var floats [8]*target.Kernel[float64]
	var group sync.WaitGroup
	for i := range ints {
		group.Go(func() { ints[i] = omprt.Kernel(&site, "k", func(*target.Thread, *int) {}) })
		group.Go(func() { floats[i] = omprt.Kernel(&site, "k", func(*target.Thread, *float64) {}) })
	}
	group.Wait()
	for i := range ints {
		if ints[i] == nil || floats[i] == nil || ints[i] != ints[0] || floats[i] != floats[0] {
			t.Fatalf("got the kernels %v and %v, want one of each", ints, floats)
		}
	}
}

func TestSiteNamesItselfInAFailure(t *testing.T) {
	site := omprt.Site{Source: target.Source{File: "user.go", Line: 7}}
	panics(t, func() { site.Check(&target.Error{Err: errors.New("the cause")}) }, "user.go:7", "the cause")
}

func TestEndGoesFromTheInnermostRegion(t *testing.T) {
	d, s := newDevice(t), []int{1}
	regions := make([]target.Region, 3) // The last has not begun.
	regions[0] = omprt.Begin(d.Data(target.Slice(target.ToFrom, s)))
	regions[1] = omprt.Begin(d.Data(target.Slice(target.To, s)))
	s[0] = 2
	omprt.End(regions)
	if s[0] != 1 || len(d.Mappings()) != 0 {
		t.Errorf("s is %v and the mappings are %v, want the device's 1 and none", s, d.Mappings())
	}
}

func TestCriticalIsLeftByAPanic(t *testing.T) {
	panics(t, func() {
		omprt.Critical("a", func() { omprt.Critical("b", func() { panic("inside") }) })
	}, "inside")
	var group sync.WaitGroup
	n := 0
	for range 50 {
		group.Go(func() { omprt.Critical("a", func() { n++ }) })
	}
	group.Wait()
	if n != 50 {
		t.Errorf("%d of 50 increments are left", n)
	}
}

func TestIdentities(t *testing.T) {
	type named int16
	for _, c := range []struct{ got, want any }{
		{omprt.Highest(int8(0)), int8(math.MaxInt8)},
		{omprt.Lowest(named(0)), named(math.MinInt16)},
		{omprt.Highest(int64(0)), int64(math.MaxInt64)},
		{omprt.Lowest(int64(0)), int64(math.MinInt64)},
		{omprt.Highest(uint64(0)), uint64(math.MaxUint64)},
		{omprt.Lowest(uint8(1)), uint8(0)},
		{omprt.Highest(float32(0)), float32(math.Inf(1))},
		{omprt.Lowest(0.0), math.Inf(-1)},
		{omprt.AllBits(named(0)), named(-1)},
	} {
		if c.got != c.want {
			t.Errorf("got the %T %[1]v, want %v", c.got, c.want)
		}
	}
}
