package target_test

import (
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/omptarget-go/omptarget/target"
	"github.com/omptarget-go/omptarget/target/omprt"
)

type agent struct {
	age          int
	state, empty string
	friend, none *agent
	scores       []int
	tags         [2]struct{ name string }
	failure      error
	lock         sync.Mutex
	scratch      *int `omp:"-"`
}

func newAgents() []*agent {
	a := &agent{state: "well", empty: "well"[:0], scores: []int{1, 2}}
	a.friend = &agent{state: "idle", friend: a}
	return []*agent{a, a.friend}
}

var errIll = errors.New("ill")

// directiveKernel returns a kernel that the runtime takes for a directive's.
func directiveKernel(body func([]*agent)) *target.Kernel[[]*agent] {
	return omprt.Kernel(new(omprt.Site), "directive", func(_ *target.Thread, agents *[]*agent) { body(*agents) })
}

// referenceStores has kernels by what their error must name.
var referenceStores = map[string]func([]*agent){
	"agent.state at offset 8":  func(s []*agent) { s[0].state = "ill" },
	"agent.state at":           func(s []*agent) { s[1].state = s[1].state[:2] },
	"agent.friend at":          func(s []*agent) { s[1].friend = nil },
	"agent.none at":            func(s []*agent) { s[0].none = s[1] },
	"agent.scores at":          func(s []*agent) { s[0].scores = s[0].scores[:1] },
	"agent.tags[1].name at":    func(s []*agent) { s[0].tags[1].name = "new" },
	"agent.failure at":         func(s []*agent) { s[0].failure = errIll },
	"a *target_test.agent at ": func(s []*agent) { s[0], s[1] = s[1], s[0] },
}

func TestDirectiveThatStoresAReferenceFails(t *testing.T) {
	onBoth(t, func(r *rig) {
		for words, store := range referenceStores {
			check := func(how string, err error) {
				if e, ok := errors.AsType[*target.Error](err); !ok || e.Name != "agents" || e.Source.Line == 0 || !strings.Contains(err.Error(), words) {
					t.Errorf("%s: got %v, want an error about agents with %q", how, err, words)
				}
			}
			agents, k := newAgents(), directiveKernel(store)
			clause := func(t target.MapType) target.Clause { return target.Slice(t, agents).Named("agents") }
			check("a launch", k.Launch(r.dev, agents, clause(target.ToFrom)))
			r.entries(0)

			r.enter(clause(target.To))
			r.ok(k.Launch(r.dev, agents, clause(target.ToFrom)))
			check("an update", r.dev.Update(clause(target.From)))
			check("an exit", r.dev.Exit(clause(target.From)))
			r.exit(clause(target.Release))
			r.entries(0)
		}
	})
}

func TestDirectiveThatKeepsItsReferencesSucceeds(t *testing.T) {
	onBoth(t, func(r *rig) {
		k := directiveKernel(func(s []*agent) {
			s[0].age++
			s[0].empty, s[0].friend, s[0].scratch = "", s[1], &s[0].age
			s[0].lock.TryLock()
		})
		agents := newAgents()
		r.ok(k.Launch(r.dev, agents, target.Slice(target.ToFrom, agents)))

		// The host's own changes, whether or not they reach the device, are not a kernel's.
		r.enter(target.Slice(target.To, agents))
		agents[0].scores, agents[1].scores = nil, []int{3}
		r.enter(target.Slice(target.Always|target.To, agents))
		agents[1].state = "gone"
		r.ok(k.Launch(r.dev, agents))
		r.exit(target.Slice(target.Release, agents))
		r.exit(target.Slice(target.From, agents))
		same(r, "the age", agents[0].age, 2)
	})
}

func TestKernelOfTheAPIMayStoreReferences(t *testing.T) {
	onBoth(t, func(r *rig) {
		agents := newAgents()
		r.enter(target.Slice(target.To, agents))
		run(r, agents, func(s []*agent) { s[0], s[1] = s[1], s[0] })
		r.ok(directiveKernel(func(s []*agent) { s[0].age++ }).Launch(r.dev, agents, target.Slice(target.Always|target.From, agents)))
		r.exit(target.Slice(target.From, agents))
		same(r, "the ages", []int{agents[0].age, agents[1].age}, []int{0, 1})

		err := directiveKernel(func(s []*agent) { s[0].state = "ill" }).Launch(r.dev, agents, target.Slice(target.ToFrom, agents))
		if err == nil || !strings.Contains(err.Error(), "agent.state") {
			t.Errorf("a directive's store after a kernel of the API: got %v", err)
		}
	})
}
