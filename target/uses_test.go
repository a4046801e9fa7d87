package target_test

import (
	"testing"

	"github.com/omptarget-go/omptarget/target"
)

type usedNode struct {
	read, written, unused int
	in, out, other        []int
	next                  *usedNode
}

func newUsedNode(next *usedNode) *usedNode {
	return &usedNode{1, 2, 3, []int{4}, []int{5}, []int{6}, next}
}

func (n *usedNode) values() []int {
	return []int{n.read, n.written, n.unused, n.in[0], n.out[0], n.other[0]}
}

func TestOnlyMovesWhatIsUsed(t *testing.T) {
	uses := target.NewUses("read in", "written out")
	onBoth(t, func(r *rig) {
		host := newUsedNode(newUsedNode(nil))
		run(r, host, func(n *usedNode) {
			n.written += n.read
			n.out[0] += n.in[0]
			same(r, "unused references are followed", n.other != nil || n.next != nil, false)
			host.read, host.unused, host.in[0], host.other[0] = 10, 30, 40, 60
		}, target.Var(target.ToFrom, host).Only(uses))
		same(r, "the host's", host.values(), []int{10, 3, 30, 40, 9, 60})
	})
}

func TestOnlyLooksThroughReferences(t *testing.T) {
	uses := target.NewUses("next.next._ in", "next.written")
	onBoth(t, func(r *rig) {
		list := []usedNode{*newUsedNode(newUsedNode(newUsedNode(nil))), *newUsedNode(newUsedNode(nil))}
		run(r, list, func(list []usedNode) {
			for i := range list {
				if list[i].next.next != nil {
					list[i].next.written += list[i].in[0]
				}
			}
		}, target.Slice(target.ToFrom, list).Only(uses))
		same(r, "the first", list[0].next.values(), []int{1, 6, 3, 4, 5, 6})
		same(r, "the second", list[1].next.values(), []int{1, 2, 3, 4, 5, 6})
	})
}

func TestOnlyOfAWholeValue(t *testing.T) {
	onBoth(t, func(r *rig) {
		s := count(1, 2)
		run(r, s, increment, target.Slice(target.ToFrom, s).Only(target.NewUses(".", "")))
		same(r, "read", s, count(1, 2))
		run(r, s, increment, target.Slice(target.ToFrom, s).Only(target.NewUses("", ".")))
		same(r, "written", s, count(2, 2))
		run(r, s, increment, target.Slice(target.To, s).Only(target.NewUses("", ".")))
		same(r, "written under To", s, count(2, 2))
	})
}

func TestOnlyUsesWhatIsPresent(t *testing.T) {
	uses := target.NewUses("read in", "written")
	add := func(n *usedNode) { n.written = n.read + n.in[0] }
	onBoth(t, func(r *rig) {
		n := newUsedNode(nil)
		r.enter(target.Slice(target.To, n.in))
		n.read, n.in[0] = 10, 40
		run(r, n, add, target.Var(target.ToFrom, n).Only(uses))
		same(r, "with a resident slice", n.written, 14)

		r.enter(target.Var(target.To, n))
		n.read, n.written = 100, 0
		run(r, n, add, target.Var(target.ToFrom, n).Only(uses))
		same(r, "the host's, while the struct is resident", n.written, 0)
		r.exit(target.Var(target.From, n), target.Slice(target.Release, n.in))
		same(r, "with a resident struct", n.written, 14)
	})
}

func TestOnlyHidesItsCopy(t *testing.T) {
	r, n := onGeneric(t), newUsedNode(nil)
	run(r, n, func(*usedNode) {
		same(r, "present", target.IsPresent(r.dev, n), false)
		same(r, "what another kernel sees", look(r, n, (*usedNode).values), count(1, 6))
	}, target.Var(target.ToFrom, n).Only(target.NewUses("read", "")))
}

func TestOnlyMistakes(t *testing.T) {
	r, n, uses := onGeneric(t), newUsedNode(nil), target.NewUses("read", "")
	try := func(cl target.Clause) error { return launch(r.dev, n, func(*usedNode) {}, cl) }
	r.fails(try(target.Var(target.To, n).Only(nil)), target.ErrInvalid, "Only")
	r.fails(try(target.Teams(1).Only(uses)), target.ErrInvalid, "Only")
	r.fails(try(target.Var(target.To, n).Only(target.NewUses("next.missing", ""))), target.ErrInvalid, "usedNode", "missing")
	r.fails(try(target.Var(target.MapType(1<<40), n).Only(uses)), target.ErrInvalid, "map type")
	r.fails(r.dev.Enter(target.Var(target.To, n).Only(uses)), target.ErrInvalid, "Only")
	r.ok(try(target.Var(target.To, (*usedNode)(nil)).Only(uses)))
}

func TestAttached(t *testing.T) {
	onBoth(t, func(r *rig) {
		n := newUsedNode(nil)
		n.other = nil
		first := n.in
		same(r, "before the device is used", &target.Attached(r.dev, &n.in)[0] == &first[0], true)
		r.enter(target.Var(target.To, n))
		n.in, n.other = count(7, 3), count(1, 1)
		got := target.Attached(r.dev, &n.in)
		same(r, "while mapped, it is the first", len(got) == 1 && &got[0] == &first[0], true)
		same(r, "a field that was nil", target.Attached(r.dev, &n.other), nil)
		same(r, "on another device", target.Attached(r.other, &n.in), count(7, 3))
		same(r, "on the host", target.Attached(r.host, &n.in), count(7, 3))
		r.exit(target.Var(target.Release, n))
		same(r, "afterwards", target.Attached(r.dev, &n.in), count(7, 3))
		same(r, "no field", target.Attached[int](r.dev, nil), nil)
	})
}

func TestCombine(t *testing.T) {
	appendDigit := func(a, b int) int { return 10*a + b }
	for threads, want := range map[int][2]int{1: {1, 11}, 3: {123, 123123}} {
		r := onGeneric(t)
		totals, seen := make([]int, 2), make([][2]int, 2*threads)
		k := target.NewKernel("combine", func(t *target.Thread, totals *[]int) {
			total := &(*totals)[t.TeamNum()]
			for round := range 2 {
				target.Reduce(t, total, t.ThreadNum()+1, appendDigit)
				t.Combine()
				seen[t.TeamNum()*threads+t.ThreadNum()][round] = *total
			}
		})
		r.ok(k.Launch(r.dev, totals, target.Teams(2), target.Threads(threads)))
		for _, got := range seen {
			same(r, "what a thread saw after each round", got, want)
		}
		same(r, "the totals, combined only once", totals, []int{want[1], want[1]})
	}
}

func TestCombineWithAPanic(t *testing.T) {
	r := onGeneric(t)
	for name, body := range map[string]func(*target.Thread, *[]int){
		"in an operator": func(t *target.Thread, s *[]int) {
			target.Reduce(t, &(*s)[0], 1, func(_, _ int) int { panic("in an operator") })
		},
		"in a thread": func(t *target.Thread, _ *[]int) {
			if t.ThreadNum() == 1 {
				panic("in a thread")
			}
		},
	} {
		k := target.NewKernel(name, func(t *target.Thread, s *[]int) {
			body(t, s)
			t.Combine()
			r.Errorf("thread %d went on after a panic %s", t.ThreadNum(), name)
		})
		r.panicked(k.Launch(r.dev, []int{0}, target.Threads(3)), name)
	}
}
