//go:build ompgo

package deviceaddr

import (
	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/target"
)

const noBase = "A Go pointer cannot lie before the device's storage, so directives translate one to a mapped element, and the base is checked as an untyped argument."

// use_device_ptr.
func init() {
	const (
		prefix                   = pointerTests + "target_data_use_device_ptr_"
		nullify, nullifyCommit   = prefix + "var_fallback_nullify.cpp", "92109af13f4dd5edd00ed3f00bcb6bc5d118a2a3"
		preserve, preserveCommit = prefix + "var_fallback_preserve.cpp", "3a479a4dd27709c9d81799c30c704e2e7604d7cb"
	)
	disabled := []string{"OMP_TARGET_OFFLOAD=disabled"}
	suite.Add(suite.Case{
		Upstream: pointerTests + "array_section_use_device_ptr.c", Commit: "457c67942fecca8718ea8e6a30794c7defbb3f99",
		About:   "A pointer to the start of an array finds the section of it that is mapped.",
		Differs: "A slice that is mapped only in part fails, since a Go pointer cannot lie before the device's storage; the base is checked as an untyped argument.",
		Run:     baseOfSection,
	}, suite.Case{
		Upstream: prefix + "existing.cpp", Commit: "f0768202bcb65ddd81dc9295fb390e365f5bb09b",
		About:   "A pointer finds an earlier mapping, whether or not the construct maps the pointer or its pointee again.",
		Differs: noBase, Run: mappedPointees,
	}, suite.Case{
		Upstream: prefix + "not_existing.cpp", Commit: "fe9f535bed52841086b443fe0fcd4388e7720f99",
		About:   "A pointer is translated if the same construct maps its pointee, but not if that maps only the pointer.",
		Differs: missed + noBase, Run: absentPointees,
	}, suite.Case{
		Upstream: prefix + "var_fallback.c", Commit: "1bbf4f7f4b6dc0017007c86467054e150e22638c",
		About: "A pointer to absent data keeps its value.",
		Run:   fallback(plainFallback, false),
	}, suite.Case{
		Upstream: nullify, Commit: nullifyCommit, Variant: "device",
		About: "With fb_nullify, a pointer to absent data is nil in the region.",
		Run:   fallback(nullifyFallback, true),
	}, suite.Case{
		Upstream: nullify, Commit: nullifyCommit, Variant: "disabled",
		About: "With offloading disabled, fb_nullify leaves a pointer as it is.",
		Env:   disabled, Run: fallback(nullifyFallback, false),
	}, suite.Case{
		Upstream: preserve, Commit: preserveCommit, Variant: "device",
		About: "With fb_preserve, a pointer to absent data keeps its value.",
		Run:   fallback(preserveFallback, false),
	}, suite.Case{
		Upstream: preserve, Commit: preserveCommit, Variant: "disabled",
		About: "With offloading disabled, fb_preserve leaves a pointer as it is.",
		Env:   disabled, Run: fallback(preserveFallback, false),
	})
}

func baseOfSection(t *suite.T) {
	const lo, hi = 40, 140
	s := make([]float32, 300)
	part := s[lo:hi]
	//omp:target enter data map(to: s[lo:hi])
	baseTranslated(t, &s[0], &s[lo])
	//omp:target data use_device_ptr(part)
	translated(t, "the section", &part[0], &s[lo])
	t.Fails("use_device_ptr of the whole slice", target.ErrPartlyMapped, func() {
		//omp:target data use_device_ptr(s)
		t.True("the region is not entered", false)
	})
	suite.Counts(t, "the section", &s[lo], 1, 0)
	//omp:target exit data map(delete: s[lo:hi])
}

// A cursor is like C's pointer: mapping it does not map what it refers to.
type cursor struct {
	at    *int32 `omp:"-"`
	Steps int    // gives the mapped struct some bytes to copy
}

// eachShape runs a case for a slice, and for the row of a nested array that is not the first.
func eachShape(t *suite.T, run func(t *suite.T, s []int32)) {
	run(t, make([]int32, 10))
	run(t, new([3][2][10]int32)[1][0][:])
}

func mappedPointees(t *suite.T) {
	eachShape(t, func(t *suite.T, s []int32) {
		c := cursor{at: &s[3]}
		check := func(what string, got *int32) {
			translated(t, what, got, &s[3])
			baseTranslated(t, &s[0], &s[3])
		}
		//omp:target enter data map(to: s[3:7])
		//omp:target data use_device_ptr(c.at)
		check("the pointee", c.at)
		//omp:target data map(c) use_device_ptr(c.at)
		check("the pointee, beside a map of the pointer", c.at)
		//omp:target data map(s[3:5]) use_device_ptr(c.at)
		check("the pointee, mapped again", c.at)
		//omp:target data map(c) map(s[3:5]) use_device_ptr(c.at)
		check("the pointee, mapped again with the pointer", c.at)
		suite.Counts(t, "the section", &s[3], 1, 0)
		//omp:target exit data map(release: s[3:7])
	})
}

func absentPointees(t *suite.T) {
	eachShape(t, func(t *suite.T, s []int32) {
		c := cursor{at: &s[3]}
		check := func(what string, got *int32) {
			translated(t, what, got, &s[3])
			baseTranslated(t, &s[0], &s[3])
		}
		//omp:target data use_device_ptr(c.at)
		kept(t, "the pointee", c.at, &s[3])
		//omp:target data map(c) use_device_ptr(c.at)
		kept(t, "the pointee of a mapped pointer", c.at, &s[3])
		//omp:target data map(s[3:5]) use_device_ptr(c.at)
		check("the pointee", c.at)
		//omp:target data map(c) map(s[3:5]) use_device_ptr(c.at)
		check("the pointee, mapped with the pointer", c.at)
	})
}

// These return what p is inside a region, and after it.

func plainFallback(p *int32) (inside, after *int32) {
	//omp:target data use_device_ptr(p)
	inside = p
	return inside, p
}

func nullifyFallback(p *int32) (inside, after *int32) {
	//omp:target data use_device_ptr(fb_nullify: p)
	inside = p
	return inside, p
}

func preserveFallback(p *int32) (inside, after *int32) {
	//omp:target data use_device_ptr(fb_preserve: p)
	inside = p
	return inside, p
}

func fallback(region func(p *int32) (inside, after *int32), wantNil bool) func(*suite.T) {
	return func(t *suite.T) {
		p := new(int32)
		want := suite.Address(p)
		if wantNil {
			want = 0
		}
		inside, after := region(p)
		suite.Equal(t, "the pointer in the region", suite.Address(inside), want)
		t.True("the pointer is as it was after the region", after == p)
	}
}
