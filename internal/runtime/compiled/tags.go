package compiled

import (
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/closure"
)

// Tags knows which of the host's interface and func values a form can use. Before a launch, each such value that the
// kernel can reach must be admitted. The launch then passes the current table, which only ever grows.
type Tags struct {
	form      *abi.Form
	table     atomic.Pointer[abi.TagTable]
	uses      sync.Map // reflect.Type to bool
	refused   sync.Map // host word to error
	recursive atomic.Bool

	mu      sync.Mutex // guards the rest, and stores to table
	entries []abi.TagSlot
	types   map[int]reflect.Type // by tag
}

func newTags(form *abi.Form) *Tags {
	if form.HostTypes == nil {
		return nil
	}
	t := &Tags{form: form, types: map[int]reflect.Type{}}
	t.table.Store(abi.NewTagTable(nil))
	return t
}

// Uses reports whether the form uses the host's values of an interface or func type. t may be nil.
func (t *Tags) Uses(typ reflect.Type) bool {
	if t == nil {
		return false
	}
	uses, ok := t.uses.Load(typ)
	if !ok {
		uses = slices.Contains(t.form.HostTypes, abi.TypeName(typ))
		t.uses.Store(typ, uses)
	}
	return uses.(bool)
}

// Table returns a table of all the words that have been admitted. It never changes.
func (t *Tags) Table() *abi.TagTable { return t.table.Load() }

// Has reports whether a host word is 0 or has been admitted. It takes no lock.
func (t *Tags) Has(word uintptr) bool {
	return word == 0 || t.Table().Slot(uint64(word)).Word == uint64(word)
}

// HasRecursive reports whether a candidate through which the kernel may recurse has been admitted. t may be nil.
func (t *Tags) HasRecursive() bool { return t != nil && t.recursive.Load() }

// AdmitType admits the first word of an interface value whose dynamic type is typ. If the form was not compiled for
// that type, the error names it and says why.
func (t *Tags) AdmitType(word uintptr, typ reflect.Type) error {
	return t.admit(word, func() (abi.Candidate, error) {
		c := find(t.form.Types, abi.TypeName(typ))
		other := t.types[c.Tag]
		switch {
		case c.Name == "":
			c.Refusal = "ompgo saw no conversion of that type to the interface"
		case c.Tag == 0:
		case c.Size != typ.Size() || c.Direct != raw.IsDirect(typ) || other != nil && other != typ:
			c.Refusal = "it was compiled for another type of that name"
		default:
			t.types[c.Tag] = typ
			return c, nil
		}
		return c, fmt.Errorf("an interface value holds a %v, for which the kernel is not compiled: %s", typ, c.Refusal)
	})
}

// AdmitFunc admits the address of a function's code. If the form was not compiled for that
// function, the error names it and says why.
func (t *Tags) AdmitFunc(word uintptr, fn *closure.Func) error {
	return t.admit(word, func() (abi.Candidate, error) {
		c := find(t.form.Funcs, fn.Name)
		if c.Tag != 0 {
			return c, nil
		}
		if c.Name == "" {
			c.Refusal = "ompgo saw no use of that function as a value"
		}
		return c, fmt.Errorf("a func value holds %v, for which the kernel is not compiled: %s", fn, c.Refusal)
	})
}

// admit enters a word in the table. It calls candidateOf once for each word, with t.mu held.
func (t *Tags) admit(word uintptr, candidateOf func() (abi.Candidate, error)) error {
	if t.Has(word) {
		return nil
	}
	if err, ok := t.refused.Load(word); ok {
		return err.(error)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.Has(word) {
		return nil
	}
	c, err := candidateOf()
	if err != nil {
		t.refused.Store(word, err)
		return err
	}
	if c.Recursive { // A launch that finds the word in the table must find this too.
		t.recursive.Store(true)
	}
	t.entries = append(t.entries, abi.TagSlot{Word: uint64(word), Tag: uint64(c.Tag)})
	t.table.Store(abi.NewTagTable(t.entries))
	return nil
}

// find returns the candidate with that name, or else the zero Candidate.
func find(list []abi.Candidate, name string) abi.Candidate {
	if i := slices.IndexFunc(list, func(c abi.Candidate) bool { return c.Name == name }); i >= 0 {
		return list[i]
	}
	return abi.Candidate{}
}
