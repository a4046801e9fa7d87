//go:build linux

package oracle

import (
	"errors"
	"fmt"
	"slices"

	"github.com/omptarget-go/omptarget/target"
)

// A refusal is a construct that has failed here.
type refusal struct {
	Step  int
	Cause int    // in causes
	Alone bool   // it has one range, so LLVM must give the same cause
	Odd   bool   // the table shows no reason for it, so it is always confirmed
	Shape string // the same for refusals that are much alike
}

// A cause is why a construct may fail, and how LLVM says that.
type cause struct {
	err     error
	message string
}

var causes = []cause{
	{target.ErrNotPresent, "modifier does not exist for host address"},
	{target.ErrOverlap, "explicit extension not allowed"},
	{target.ErrLockOverlap, "partial overlapping not allowed in locked buffers"},
}

// refused notes a construct that has failed here. If the job says so LLVM gets it too,
// which should be the end of the process.
func (m *match) refused(o op, failure error) error {
	cause := slices.IndexFunc(causes, func(c cause) bool { return errors.Is(failure, c.err) })
	if cause < 0 {
		return differ("failures", "only ours fails: %v", failure)
	}
	t, parts := m.tables[o.device], partsOf(piecesOf(o.args))
	straddles := func(p part) bool { return !p.typ.any(implicit) && t.meeting(p.span) != t.holding(p.span) }
	if m.setting.unified && o.verb == exit &&
		slices.ContainsFunc(parts, func(p part) bool { return p.typ.any(present) && straddles(p) }) && m.departs(unifiedPresent) {
		return nil // LLVM fails such a range only at a beginning and in an update.
	}
	all := m.foresee(parts, t)
	diverted := func(p part) bool {
		return p.typ.any(present) && p.size() == 0 && t.meeting(p.span) != nil && all.meeting(p.span) != t.meeting(p.span)
	}
	if !m.setting.unified && o.verb.begins() && slices.ContainsFunc(parts, diverted) && m.departs(countsOnce) {
		return nil // It has found one of the construct's own entries, in place of an older one's base.
	}
	if m.job.Fatal && m.job.FatalStep == m.step || !m.departs(failures) {
		m.tell(o)
		return differ("failures", "only ours fails, with %q", causes[cause].err)
	}
	explains := func(p part) bool {
		absent := t.meeting(p.span) == nil
		return p.typ.any(present) && (straddles(p) || absent && !m.setting.unified) ||
			o.verb.begins() && !p.typ.any(implicit) && all.meeting(p.span) != all.holding(p.span) ||
			o.verb.begins() && absent && causes[cause].err == target.ErrLockOverlap && m.crossesPin(o.device, p.span)
	}
	var types bits
	for _, a := range o.args {
		types |= a.typ & (present | implicit | closeBit | member | ptrAndObj)
		if a.pieces != 0 {
			types |= nonContig
		}
	}
	m.Refusals = append(m.Refusals, refusal{Step: m.step, Cause: cause, Alone: len(parts) == 1, Odd: !slices.ContainsFunc(parts, explains),
		Shape: fmt.Sprint(o.verb.begins(), o.verb == update, cause, len(parts) > 1, types)})
	return nil
}
