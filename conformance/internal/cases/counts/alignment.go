//go:build ompgo

package counts

import (
	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/target"
)

// Members of a struct, and the padding that keeps them aligned on the device.
func init() {
	suite.Add(suite.Case{
		Upstream: mappingTests + "low_alignment.c", Commit: "e288141b33c763e22329e74af1e2cf1d3e7f2912",
		About: "Members of a struct that is aligned to only 4 bytes are mapped without a false overlap.",
		Needs: suite.Kernels, Run: lowAlignment,
	}, suite.Case{
		Upstream: mappingTests + "padding_not_mapped.c", Commit: "169cbf0015b251e05c28b599ce622b0ecfff3136",
		About: "The padding before a struct's mapped members does not make the member there present.",
		Run:   paddingIsAbsent,
	}, suite.Case{
		Upstream: mappingTests + "power_of_two_alignment.c", Commit: "e6de370cb2b63b12ed1bebc676e52f2b91544b1a",
		About: "At any address, the mapped members of a struct leave room to map its two neighbours.",
		Run:   neighboursAtAnyAddress,
	})
}

// misaligned returns a variable whose address is 4 past a multiple of 8.
func misaligned[S any]() *S {
	return &new(struct {
		_ int64
		_ int32
		s S
	}).s
}

type sextet struct{ A, B, C, D, E, F int32 }

func lowAlignment(t *suite.T) {
	p := misaligned[pair]()
	//omp:target data map(tofrom: p)
	{
		//omp:target map(from: p.First, p.Second)
		p.First, p.Second = 1, 2
		suite.Equal(t, "the host's pair in the region", *p, pair{})
	}
	suite.Equal(t, "the pair", *p, pair{1, 2})

	s := misaligned[sextet]()
	//omp:target data map(from: s.E, s.F)
	{
		//omp:target map(from: s.A)
		s.A, s.E, s.F = 1, 5, 6
		suite.Equal(t, "the host's struct in the region", *s, sextet{A: 1})
	}
	suite.Equal(t, "the struct", *s, sextet{A: 1, E: 5, F: 6})
}

func paddingIsAbsent(t *suite.T) {
	s := struct {
		left, small int32
		wide        float64
	}{left: 9}
	check := func() {
		suite.Equal(t, "the device's address of wide, modulo 8", suite.Address(target.MappedPtr(t.Dev, &s.wide))%8, 0)
		suite.Present(t, "small", &s.small)
		suite.Absent(t, "left", &s.left)
		copies(t, func() {
			//omp:target update from(s.left)
		})
		suite.Equal(t, "left", s.left, 9)
		refused(t, "enter data", target.ErrNotPresent, extentOf(&s.left, 1), func() {
			//omp:target enter data map(present, alloc: s.left)
		})
		//omp:target exit data map(release: s.small, s.wide)
	}
	//omp:target enter data map(alloc: s.small, s.wide)
	check()

	// Only members that share an entry need padding, and a directive gives each its own.
	t.Must(t.Dev.Enter(target.Member(&s, target.Var(target.Alloc, &s.small)), target.Member(&s, target.Var(target.Alloc, &s.wide))))
	suite.Equal(t, "the size of the members' entry", suite.Entry(t, &s.small).Size, 12)
	check()
}

// An odd has 17 bytes and needs no alignment, so 16 in a row start at every address modulo 16.
type odd struct {
	tag   byte
	short [7]byte
	long  [9]byte
}

func neighboursAtAnyAddress(t *suite.T) {
	row := make([]odd, 18)
	for i := 1; i <= 16; i++ {
		left, s, right := &row[i-1], &row[i], &row[i+1]
		mapNeighbours := func() {
			//omp:target data map(to: left, right)
			{
				suite.Present(t, "the first member", &s.short)
				suite.Absent(t, "the tag", &s.tag)
				suite.Counts(t, "the left neighbour", left, 1, 0)
				suite.Counts(t, "the right neighbour", right, 1, 0)
			}
		}
		//omp:target data map(to: s.short, s.long)
		mapNeighbours()

		region, err := t.Dev.Data(target.Member(s, target.Var(target.To, &s.short)), target.Member(s, target.Var(target.To, &s.long)))
		t.Must(err)
		shared := suite.Entry(t, &s.long)
		suite.Equal(t, "the entry that the members share", extent{shared.Host, shared.Size}, extentOf(&s.short[0], 16))
		mapNeighbours()
		t.Must(region.End())
	}
}
