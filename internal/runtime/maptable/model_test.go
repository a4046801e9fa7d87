package maptable_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/target"
)

// modelOffsets cuts the arena into cells, all of whose bytes have one value. There are
// cells that share a block and a batched transfer, cells that cross granules, and one
// that lies in every shard wherever the arena starts.
var modelOffsets = func() []int {
	offsets := []int{0}
	for _, size := range []int{1, 7, 8, 100, 4000, 4076, 8192, 3, 16, 5000, 20000, 64, 1, 8191, 24, 9, 40000, 2, 12, 512 << 10, 5} {
		offsets = append(offsets, offsets[len(offsets)-1]+size)
	}
	return offsets
}()

var modelCells = len(modelOffsets) - 1

func modelBytes(memory []byte, s modelSpan) []byte {
	return memory[modelOffsets[s.lo]:modelOffsets[s.hi]]
}

// A modelProgram does each step to a device and to the model.
type modelProgram struct {
	modelTable
	d              modelDevice
	arena, storage []byte // storage is device memory for associations
	regions        []modelRegion
	stamp          int
}

type modelRegion struct {
	end     func() error
	clauses []modelClause
}

func TestTableAgainstModel(t *testing.T) {
	arena := make([]byte, modelOffsets[modelCells])
	modelProperty(t, func(t *rapid.T, d modelDevice) {
		storage, err := target.Allocate[byte](d.Device, target.DeviceMemory, len(arena))
		modelMust(t, err)
		p := &modelProgram{d: d, arena: arena, storage: storage}
		p.host, p.device = make([]int, modelCells), make([]int, modelCells)
		p.scribble()
		t.Repeat(map[string]func(*rapid.T){
			"enter": p.stepEnter, "exit": p.stepExit, "update": p.stepUpdate, "data": p.stepData, "end": p.stepEnd,
			"kernel": p.stepKernel, "associate": p.stepAssociate, "disassociate": p.stepDisassociate,
			"": func(t *rapid.T) {
				modelMust(t, p.compare())
				p.scribble()
			},
		})
		p.unwind(t)
		modelMust(t, target.Free(d.Device, storage))
	})
}

// write gives a cell a value that no cell has had lately.
func (p *modelProgram) write(values []int, cell int, memory []byte) {
	p.stamp++
	values[cell] = p.stamp % 251
	raw.Fill(memory, byte(values[cell]))
}

// scribble changes all of the host's memory, so that every copy shows.
func (p *modelProgram) scribble() {
	for i := range modelCells {
		p.write(p.host, i, modelBytes(p.arena, modelSpan{i, i + 1}))
	}
}

func (p *modelProgram) onDevice(cell int) []byte {
	return target.MappedSlice(p.d.Device, modelBytes(p.arena, modelSpan{cell, cell + 1}))
}

func (p *modelProgram) compare() error {
	var got, want []target.Mapping
	for _, e := range p.d.Mappings() {
		e.Device, e.Name, e.Source = 0, "", target.Source{}
		got = append(got, e)
	}
	for _, e := range p.entries {
		host := modelBytes(p.arena, e.modelSpan)
		want = append(want, target.Mapping{Host: raw.Address(host), Size: uintptr(len(host)),
			Dynamic: e.dynamic, Hold: e.hold, Infinite: e.associated, Associated: e.associated})
	}
	if !slices.Equal(got, want) {
		return fmt.Errorf("entries (-model +table):\n%s", cmp.Diff(want, got))
	}
	differs := func(memory []byte, value int) bool {
		return value != modelUndefined && bytes.Count(memory, []byte{byte(value)}) != len(memory)
	}
	for i := range modelCells {
		cell := modelSpan{i, i + 1}
		switch there := p.onDevice(i); {
		case differs(modelBytes(p.arena, cell), p.host[i]):
			return fmt.Errorf("cell %d on the host is not all %d", i, p.host[i])
		case (there != nil) != (p.find(modelClause{modelSpan: cell}) != nil):
			return fmt.Errorf("a lookup of cell %d contradicts the list of entries", i)
		case differs(there, p.device[i]):
			return fmt.Errorf("cell %d on the device is not all %d", i, p.device[i])
		}
	}
	return nil
}

// drawSpan favours parts of entries, or most constructs would fail.
func (p *modelProgram) drawSpan(t *rapid.T) modelSpan {
	within := modelSpan{0, modelCells}
	if len(p.entries) > 0 && rapid.IntRange(0, 2).Draw(t, "inside") < 2 {
		within = rapid.SampledFrom(p.entries).Draw(t, "entry").modelSpan
	}
	lo := rapid.IntRange(within.lo, within.hi-1).Draw(t, "lo")
	return modelSpan{lo, rapid.IntRange(lo+1, within.hi).Draw(t, "hi")}
}

func (p *modelProgram) drawClauses(t *rapid.T, modifiers target.MapType, kinds ...target.MapType) []modelClause {
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) modelClause {
		c := modelClause{modelSpan: p.drawSpan(t), typ: rapid.SampledFrom(kinds).Draw(t, "kind")}
		c.base = max(0, c.lo-rapid.SampledFrom([]int{0, 0, 0, 2, modelCells}).Draw(t, "offset"))
		if rapid.IntRange(0, 7).Draw(t, "zero length") == 5 {
			c.hi = c.lo
		}
		some := rapid.SampledFrom([]target.MapType{0, 0, target.Always, target.Implicit, target.Hold, 0, target.Present, 0})
		c.typ |= (some.Draw(t, "modifier") | some.Draw(t, "second modifier")) & modifiers
		return c
	}), 1, 4).Draw(t, "clauses")
}

// shuffled turns the model's clauses into real ones, in any order.
func (p *modelProgram) shuffled(t *rapid.T, clauses []modelClause) (list []target.Clause) {
	for _, c := range rapid.Permutation(clauses).Draw(t, "order") {
		base := modelOffsets[c.base]
		list = append(list, target.Section(c.typ, p.arena[base:], modelOffsets[c.lo]-base, modelOffsets[c.hi]-base))
	}
	return list
}

const modelModifiers = target.Always | target.Present | target.Implicit

func (p *modelProgram) drawStructured(t *rapid.T) []modelClause {
	return p.drawClauses(t, modelModifiers|target.Hold, target.ToFrom, target.To, target.From, target.Alloc)
}

func (p *modelProgram) stepEnter(t *rapid.T) {
	clauses := p.drawClauses(t, modelModifiers, target.To, target.Alloc)
	_, causes := p.begin(clauses)
	modelMust(t, modelOutcome(p.d.Enter(p.shuffled(t, clauses)...), causes))
}

func (p *modelProgram) stepExit(t *rapid.T) {
	clauses := p.drawClauses(t, modelModifiers, target.From, target.Release, target.Delete, target.Delete|target.From)
	modelMust(t, modelOutcome(p.d.Exit(p.shuffled(t, clauses)...), p.exit(clauses)))
}

func (p *modelProgram) stepUpdate(t *rapid.T) {
	direction := rapid.SampledFrom([]target.MapType{target.To, target.From}).Draw(t, "direction")
	clauses := p.drawClauses(t, target.Present|target.Implicit, direction)
	modelMust(t, modelOutcome(p.d.Update(p.shuffled(t, clauses)...), p.update(clauses)))
}

func (p *modelProgram) stepData(t *rapid.T) {
	clauses := p.drawStructured(t)
	for i, c := range clauses {
		// A region looks its clauses up again when it ends. These two kinds may then find
		// another entry, and leave a hold that nothing can release.
		if c.empty() || c.is(target.Implicit) {
			clauses[i].typ &^= target.Hold
		}
	}
	_, causes := p.begin(clauses)
	region, err := p.d.Data(p.shuffled(t, clauses)...)
	modelMust(t, modelOutcome(err, causes))
	if err == nil {
		p.regions = append(p.regions, modelRegion{region.End, clauses})
	}
}

// stepEnd ends any region, as those of several goroutines need not nest.
func (p *modelProgram) stepEnd(t *rapid.T) {
	if len(p.regions) == 0 {
		t.Skip("no region is open")
	}
	i := rapid.IntRange(0, len(p.regions)-1).Draw(t, "region")
	p.endRegion(p.regions[i].clauses)
	modelMust(t, p.regions[i].end())
	p.regions = slices.Delete(p.regions, i, i+1)
}

// stepKernel runs a kernel that writes all that it has mapped. An exit may come between.
func (p *modelProgram) stepKernel(t *rapid.T) {
	clauses := p.drawStructured(t)
	uses, causes := p.begin(clauses)
	var meanwhile []modelClause
	if rapid.Bool().Draw(t, "exit meanwhile") {
		meanwhile = p.drawClauses(t, 0, target.Delete, target.Release)
	}
	exit := p.shuffled(t, meanwhile)
	var inside error
	err := modelKernel(func() {
		for _, u := range uses {
			u.entry.running = true
		}
		p.exit(meanwhile)
		inside = errors.Join(p.d.Exit(exit...), p.compare())
		if inside != nil {
			return
		}
		for _, u := range uses {
			u.entry.running = false
			for i := u.entry.lo; i < u.entry.hi; i++ {
				p.write(p.device, i, p.onDevice(i))
			}
		}
	}).Launch(p.d.Device, struct{}{}, p.shuffled(t, clauses)...)
	modelMust(t, errors.Join(modelOutcome(err, causes), inside))
	p.end(uses)
}

func (p *modelProgram) stepAssociate(t *rapid.T) {
	s := p.drawSpan(t)
	modelMust(t, modelOutcome(target.Associate(p.d.Device, modelBytes(p.arena, s), modelBytes(p.storage, s)), p.associate(s)))
}

func (p *modelProgram) stepDisassociate(t *rapid.T) {
	s := p.drawSpan(t)
	modelMust(t, modelOutcome(target.Disassociate(p.d.Device, modelBytes(p.arena, s)), p.disassociate(s.lo)))
}

// unwind lets go of all that the program still has.
func (p *modelProgram) unwind(t *rapid.T) {
	for _, r := range p.regions {
		p.endRegion(r.clauses)
		modelMust(t, errors.Join(r.end(), p.compare()))
	}
	for _, e := range p.entries {
		if host := modelBytes(p.arena, e.modelSpan); e.associated {
			modelMust(t, target.Disassociate(p.d.Device, host))
		} else {
			modelMust(t, p.d.Exit(target.Slice(target.Delete, host)))
		}
	}
}
