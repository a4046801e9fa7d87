package target_test

import (
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/omptarget-go/omptarget/target"
)

type node struct {
	value      int
	next, prev *node
}

type record struct {
	id     int
	name   string
	values []int
	best   *int
}

func newRecord(id int) *record {
	return &record{id: id, name: strings.Repeat("r", id), values: count(id, 3), best: new(id)}
}

func (v *record) bump() {
	v.id++
	increment(v.values)
	*v.best += len(v.name)
}

func TestDeepCopy(t *testing.T) {
	type tree struct {
		inline  [2]record
		list    []*record
		rows    [][]int
		pointer **int
		names   []string
	}
	build := func() *tree {
		return &tree{[2]record{*newRecord(1), *newRecord(2)}, []*record{newRecord(3), nil, newRecord(4)},
			[][]int{{1}, nil, {}, {2, 3}}, new(new(5)), []string{"", "ab", "abc"}}
	}
	change := func(v *tree) {
		for _, rec := range []*record{&v.inline[0], &v.inline[1], v.list[0], v.list[2]} {
			rec.bump()
		}
		incrementRows(v.rows)
		**v.pointer += int(v.names[2][2])
	}
	onBoth(t, func(r *rig) {
		v, want := build(), build()
		run(r, v, change, target.Var(target.To, v))
		same(r, "after To", v, want)
		run(r, v, func(there *tree) { same(r, "on the device", there, want); change(there) })
		change(want)
		same(r, "after ToFrom", v, want)
	})
}

func TestDeepCopyFromOnly(t *testing.T) {
	onBoth(t, func(r *rig) {
		v := newRecord(2)
		run(r, v, func(v *record) { v.id, *v.best = 10*len(v.name), 7; copy(v.values, []int{4, 5, 6}) }, target.Var(target.From, v))
		same(r, "host", v, &record{20, "rr", []int{4, 5, 6}, new(7)})
	})
}

func TestAliasingIsKept(t *testing.T) {
	type aliases struct {
		a, b, head, tail []int
		element, own     *int
		number           int
	}
	onBoth(t, func(r *rig) {
		s, u := count(0, 3), count(0, 6)
		v := &aliases{a: s, b: s, head: u[:4], tail: u[2:], element: &s[1]}
		v.own = &v.number
		run(r, v, func(v *aliases) {
			same(r, "entries for the struct, s and u", len(r.dev.Mappings()), 3)
			incrementRows([][]int{v.a, v.b, v.head, v.tail})
			*v.element *= 10
			*v.own = 8
		})
		same(r, "s", s, []int{2, 30, 4})
		same(r, "u", u, []int{1, 2, 4, 5, 5, 6})
		same(r, "number", v.number, 8)
	})
}

func TestOverlappingSubSlicesShareAnEntry(t *testing.T) {
	onBoth(t, func(r *rig) {
		s := count(0, 8)
		run(r, [3][]int{s[4:7], s[0:3], s[2:5]}, func(parts [3][]int) {
			same(r, "size of the entry", r.dev.Mappings()[0].Size, 7*intSize)
			incrementRows(parts[:])
		})
		same(r, "host", s, []int{1, 2, 4, 4, 6, 6, 7, 7})
	})
}

func TestCycles(t *testing.T) {
	onBoth(t, func(r *rig) {
		for _, n := range []int{1, 2, 5, 5000} {
			ring := make([]*node, n)
			for i := range ring {
				ring[i] = &node{value: i}
			}
			for i, v := range ring {
				v.next, v.prev = ring[(i+1)%n], ring[(i+n-1)%n]
			}
			closed := look(r, ring[0], func(first *node) bool {
				at := first
				for range n {
					at.next.prev.value++
					at = at.next
				}
				return at == first && first != ring[0]
			})
			same(r, "the device has a ring of its own", closed, true)
			for i, v := range ring {
				if v.value != i+1 || v.next != ring[(i+1)%n] {
					r.Fatalf("node %d of %d is %+v", i, n, v)
				}
			}
			r.entries(0)
		}
	})
}

type withHostState struct {
	before  int
	table   map[string]int
	events  chan int
	call    func() int
	boxed   any
	mu      sync.Mutex
	rw      *sync.RWMutex
	when    time.Time
	skipped []int `omp:"-"`
	secret  int   `omp:"-"`
	hits    atomic.Int64
	after   int
}

func TestHostStateStaysOnTheHost(t *testing.T) {
	onBoth(t, func(r *rig) {
		zone, rw := time.FixedZone("far", 3600), new(sync.RWMutex)
		v := &withHostState{before: 1, table: map[string]int{"a": 1}, events: make(chan int, 3), call: func() int { return 4 },
			boxed: "boxed", rw: rw, when: time.Unix(1000, 0).In(zone), skipped: []int{5}, secret: 6, after: 2}
		v.mu.Lock()
		check := func(v *withHostState) {
			same(r, "on the device", v, &withHostState{before: 1, when: time.Unix(1000, 0).UTC(), after: 2})
		}
		r.enter(target.Var(target.To, v))
		r.entries(1)
		run(r, v, check)
		r.update(target.Var(target.To, v))
		run(r, v, check, target.Var(target.Always|target.To, v))
		run(r, v, func(v *withHostState) {
			v.before, v.secret, v.after, v.when = 10, 60, 20, v.when.Add(time.Second)
			v.hits.Add(3)
		})
		r.exit(target.Var(target.From, v))

		same(r, "numbers", []int{v.before, v.after, int(v.hits.Load()), int(v.when.Unix())}, []int{10, 20, 3, 1001})
		same(r, "host state", []any{v.table["a"], cap(v.events), v.call(), v.boxed, v.skipped, v.secret}, []any{1, 3, 4, "boxed", []int{5}, 6})
		same(r, "pointers and the lock", []bool{v.rw == rw, v.when.Location() == zone, v.mu.TryLock()}, []bool{true, true, false})
	})
}

func TestHostStateInParameters(t *testing.T) {
	type options struct {
		log   func(string)
		scale int
	}
	type params struct {
		options options
		cache   []int `omp:"-"`
	}
	onBoth(t, func(r *rig) {
		run(r, params{options{func(string) {}, 2}, []int{1}}, func(p params) {
			same(r, "parameters", p, params{options: options{scale: 2}})
			same(r, "entries", len(r.dev.Mappings()), 0)
		})
		type direct struct{ table map[int]int }
		r.fails(launch(r.dev, direct{table: nil}, func(direct) {}), target.ErrInvalid, "table", "map[int]int")
	})
}

func TestTaggedHostOnlyParameter(t *testing.T) {
	type params struct {
		table map[int]int `omp:"-"`
	}
	onBoth(t, func(r *rig) {
		same(r, "nil", look(r, params{map[int]int{}}, func(p params) bool { return p.table == nil }), true)
	})
}

func TestRemovalAfterReassignment(t *testing.T) {
	onBoth(t, func(r *rig) {
		v := newRecord(1)
		old, bystander := v.values, count(50, 2)
		r.enter(target.Var(target.To, v))
		r.enter(target.Slice(target.To, bystander))
		v.values, v.best, v.name = bystander, nil, "other"
		runtime.GC()
		run(r, v, (*record).bump, target.Var(target.ToFrom, v)) // It is not walked again.
		r.exit(target.Var(target.From, v))

		same(r, "struct", v, &record{id: 2, name: "other", values: []int{50, 51}})
		same(r, "what was reached", old, count(2, 3))
		r.entries(1)
		r.exit(target.Slice(target.Present|target.Release, bystander))
	})
}

func TestAlwaysWalksAgain(t *testing.T) {
	onBoth(t, func(r *rig) {
		v := newRecord(1)
		old := v.values
		r.enter(target.Var(target.To, v))
		v.values, *v.best, v.name = count(7, 5), 70, ""
		run(r, v, func(there *record) { same(r, "on the device", there, v) }, target.Var(target.Always|target.To, v))
		same(r, "old and new are present", []bool{target.IsPresent(r.dev, &old[0]), target.IsPresent(r.dev, &v.values[0])}, []bool{false, true})

		run(r, v, (*record).bump, target.Var(target.Always|target.From, v))
		same(r, "host", v, &record{2, "", count(8, 5), new(70)})

		v.values = nil
		same(r, "nil", look(r, v, func(v *record) bool { return v.values == nil }, target.Var(target.Always|target.To, v)), true)
		r.entries(2)
		r.exit(target.Var(target.Release, v))
	})
}

func TestUpdateFollowsWhatWasReached(t *testing.T) {
	onBoth(t, func(r *rig) {
		v := newRecord(1)
		old := v.values
		r.enter(target.Var(target.To, v))
		v.id, old[0], v.values = 5, 50, []int{-1}
		r.update(target.Var(target.To, v))
		run(r, v, (*record).bump)
		r.update(target.Var(target.From, v))
		same(r, "id, old and new", [][]int{{v.id}, old, v.values}, [][]int{{6}, {51, 3, 4}, {-1}})
		r.exit(target.Var(target.Release, v))
	})
}

func TestCopyBackWritesNoReferences(t *testing.T) {
	scramble := func(v []record) {
		v[0].name, v[0].values, v[0].best = v[1].name[:1], v[1].values[:1], nil
		v[1] = record{id: 9}
	}
	for name, back := range map[string]func(*rig, []record){
		"exit":   func(r *rig, v []record) { r.exit(target.Slice(target.From, v)) },
		"update": func(r *rig, v []record) { r.update(target.Slice(target.From, v)) },
		"always": func(r *rig, v []record) { run(r, 0, func(int) {}, target.Slice(target.Always|target.From, v)) },
		"fields": func(r *rig, v []record) {
			r.update(target.Var(target.From, &v[0].name), target.Var(target.From, &v[0].values), target.Var(target.From, &v[1]))
		},
	} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(r *rig) {
				v := []record{*newRecord(1), *newRecord(2)}
				first, best := &v[0].values[0], v[0].best
				r.enter(target.Slice(target.To, v))
				run(r, v, scramble)
				back(r, v)
				want := []record{*newRecord(1), *newRecord(2)}
				want[1].id = 9
				same(r, "host", v, want)
				same(r, "the same pointers", &v[0].values[0] == first && v[0].best == best, true)
				r.exit(target.Slice(target.Delete, v))
			})
		})
	}
}

func TestMillionRowsWhileCollecting(t *testing.T) {
	n := 1_000_000
	if raceEnabled || testing.Short() {
		n = 20_000
	}
	r := onGeneric(t)
	rows := make([][]float64, n)
	for i := range rows {
		rows[i] = make([]float64, 1+i%3)
		for j := range rows[i] {
			rows[i][j] = float64(i + j)
		}
	}
	var stop atomic.Bool
	var collector sync.WaitGroup
	collector.Go(func() {
		for !stop.Load() {
			runtime.GC()
		}
	})
	double := target.NewKernel("double", func(t *target.Thread, rows *[][]float64) {
		lo, hi := t.Share(len(*rows))
		for _, row := range (*rows)[lo:hi] {
			for j := range row {
				row[j] = 2*row[j] + 1
			}
		}
	})
	err := double.Launch(r.dev, rows, target.Loop(n), target.Slice(target.ToFrom, rows))
	stop.Store(true)
	collector.Wait()
	r.ok(err)
	for i, row := range rows {
		for j := range 1 + i%3 {
			if len(row) != 1+i%3 || row[j] != float64(2*(i+j)+1) {
				t.Fatalf("row %d is %v", i, row)
			}
		}
	}
}
