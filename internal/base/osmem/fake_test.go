package osmem

import (
	"errors"
	"fmt"
	"slices"
)

var errInjected = errors.New("injected failure")

// fakeKernel keeps one lock flag for each page of an arena, as Linux does.
type fakeKernel struct {
	base   page
	locked []bool
	calls  []string // such as "lock 2:5", in pages from the arena's start
	failAt int      // if not 0, the call that makes calls this long fails
}

func newFakeKernel(arena []byte) *fakeKernel {
	r := pagesUnder(arena)
	return &fakeKernel{base: r.first, locked: make([]bool, r.end-r.first)}
}

func (k *fakeKernel) call(name string, r run) error {
	k.calls = append(k.calls, fmt.Sprintf("%s %d:%d", name, r.first-k.base, r.end-k.base))
	if len(k.calls) == k.failAt {
		return errInjected
	}
	return nil
}

func (k *fakeKernel) alreadyLocked(r run) ([]run, error) {
	if err := k.call("probe", r); err != nil {
		return nil, err
	}
	var runs []run
	for p := r.first; p < r.end; p++ {
		if k.locked[p-k.base] {
			runs = appendRun(runs, run{p, p + 1})
		}
	}
	return runs, nil
}

func (k *fakeKernel) lock(b []byte) error   { return k.set("lock", b, true) }
func (k *fakeKernel) unlock(b []byte) error { return k.set("unlock", b, false) }

func (k *fakeKernel) set(name string, b []byte, locked bool) error {
	r := pagesUnder(b)
	if err := k.call(name, r); err != nil {
		return err
	}
	for p := r.first; p < r.end; p++ {
		k.locked[p-k.base] = locked
	}
	return nil
}

func (k *fakeKernel) flags() []bool { return slices.Clone(k.locked) }
