//go:build linux

package oracle

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// A demonstration is a program whose last operation needs a departure.
type demonstration struct {
	departure departure
	about     string
	program   string // without the arena's size
	want      string // in the difference that there is without the departure
}

var demonstrations = []demonstration{
	{countsOnce, "each clause counts", `
		enter d0 (0:16) (0:8)`,
		"here (0:16 dynamic=1 hold=0), and in LLVM (0:16 dynamic=2 hold=0)"},
	{countsOnce, "a second count skips the copy in", `
		enter d0 (0:16) (hold to 0:16)`,
		"device bytes: they differ within 0:16"},
	{countsOnce, "a second count skips the copy back", `
		enter d0 (0:16) (hold 0:16)
		exit d0 (0:16) (hold from 0:16)`,
		"host bytes: they differ within 0:16"},
	{countsOnce, "delete hides from", `
		enter d0 (0:16)
		enter d0 (0:16)
		exit d0 (0:16) (member delete 0:8) (member from 8:16)`,
		"host bytes: they differ within 8:16"},
	{countsOnce, "an earlier clause satisfies present", `
		enter d0 (0:16) (present 0:16)`,
		"only ours fails"},
	{countsOnce, "a later clause does not hide an entry's base from present", `
		enter d0 (24:32 base=0)
		enter d0 (present 8:8) (8:16)`,
		"only ours fails"},
	{alwaysAttached, "nothing is copied", `
		enter d0 (to 0:24) (32:40) (attach 32:32 pointer=0)
		write host (8:24)
		enter d0 (always to 0:24)`,
		"device bytes: they differ within 8:24"},
	{hostPointers, "a pointer outside the copy is restored", `
		enter d0 (to 0:24) (32:40) (attach 32:32 pointer=0)
		write host (0:8)
		update d0 (from 16:24)`,
		"host bytes: they differ within 0:8"},
	{stridedElements, "merged dimensions lose data", `
		enter d0 (0:32)
		update d0 (to 0:8 pieces=3 stride=8)`,
		"device bytes: they differ within 8:24"},
	{implicitOverrun, "from writes past the entry", `
		enter d0 (0:16)
		exit d0 (implicit from 0:24)`,
		"host bytes: they differ within 16:24"},
	{pointerReleased, "the pointer stays", `
		data d0 (ptr_and_obj 16:32 pointer=0)
		end d0`,
		"here nothing, and in LLVM (0:8 dynamic=1 hold=0)"},
	{unifiedPresent, "an update aborts", `unified
		enter d0 (present 0:16)
		update d0 (present to 0:16)`,
		"LLVM aborts: omptarget message: device mapping required by 'present' motion modifier"},
	{unifiedPresent, "close aborts", `unified
		enter d0 (present close 0:16)`,
		"LLVM aborts: omptarget message: device mapping required by 'present' map type modifier"},
	{unifiedPresent, "an exit accepts an overlap", `unified
		enter d0 (close 0:16)
		exit d0 (present 8:24)`,
		"only ours fails"},
	{pinnedUses, "the end of a mapping uses up a lock", `
		enter d0 (0:16)
		lock d0 (0:16)
		exit d0 (0:16)
		unlock d0 (0:16)`,
		"unlock fails only in LLVM"},
	{pinnedUses, "an unlock uses up a mapping", `lock=on
		enter d0 (0:16)
		unlock d0 (0:16)`,
		"unlock fails only here"},
	{pinnedUses, "a failed lock stays", `
		lock d0 (16:32)
		lock d0 (0:24)
		unlock d0 (0:8)`,
		"unlock fails only here"},
	{associations, "one hides a part of an entry", `
		enter d0 (0:32)
		associate d0 (8:16)`,
		"associate fails only here"},
	{associations, "one outlives its failure", `
		lock d0 (0:16)
		associate d0 (8:24)`,
		"here nothing, and in LLVM (8:24 dynamic=INF hold=0)"},
	{failures, "LLVM aborts", `
		enter d0 (0:16)
		enter d0 (to 32:48) (8:24)`,
		"omptarget fatal error 1: failure of target construct"},
	{sharedEntry, "the second is an extension", `
		enter d0 (0:16) (8:24)`,
		"omptarget message: explicit extension not allowed"},
	{orphanMember, "the member stays", `
		enter d0 (0:8) (member 0:8)
		exit d0 (0:16) (member 0:8) (member 8:16 base=0)`,
		"here nothing, and in LLVM (0:8 dynamic=1 hold=0)"},
	{attachesNew, "a member hides the rest of its struct", `
		enter d0 (32:48)
		enter d0 (to 0:24) (member to 0:8) (attach 32:32 pointer=16)`,
		"device bytes: they differ within 16:24"},
	{pointerInPlace, "the host's pointer is overwritten", `unified
		enter d0 (close 16:32)
		enter d0 (ptr_and_obj 16:32 pointer=0)`,
		"host bytes: they differ within 0:8"},
	{pointerInPlace, "LLVM crashes", `unified
		enter d0 (ptr_and_obj 16:16 pointer=0)`,
		"SIGSEGV"},
	{unmatchedPointee, "the pointer becomes garbage", `
		enter d0 (to 0:8) (member ptr_and_obj 40:40 base=32 pointer=0)`,
		"the one at 0 on d0 points at different things"},
	{updateOrder, "from comes first", `
		enter d0 (0:16)
		update d0 (from 0:16) (to 0:16)`,
		"host bytes: they differ within 0:16"},
	{emptyUpdate, "it aborts", `
		update d0 (present to 8:8)`,
		"LLVM aborts: omptarget message: device mapping required by 'present' motion modifier"},
	{nullified, "the host's address stays", `
		data d0 (return nullify 0:0)`,
		"(return nullify 0:0) gives different addresses"},
}

// TestDepartures keeps an allowance from outliving its reason.
func TestDepartures(t *testing.T) {
	for _, d := range demonstrations {
		t.Run(string(d.departure)+"/"+d.about, func(t *testing.T) {
			p := mustParse(t, "arena=128 "+d.program)
			r := newReferee(t, p.setting)
			if o := mustJudge(t, r, p, ""); o.Difference != nil {
				t.Errorf("with the departure, %v: %v", p.ops[o.Step], o.Difference)
			}
			switch o := mustJudge(t, r, p, d.departure); {
			case o.Difference == nil:
				t.Error("the runtimes agree without the departure")
			case o.Step != len(p.ops)-1 || !strings.Contains(o.Difference.Error(), d.want):
				t.Errorf("without the departure, %v: %v\nwant at the last operation: %s", p.ops[o.Step], o.Difference, d.want)
			}
		})
	}
}

func TestDeparturesAreDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/departures.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range departures {
		if !strings.Contains(string(page), "\n| "+string(name)+" |") {
			t.Errorf("docs/departures.md has no row for %q", name)
		}
		if !slices.ContainsFunc(demonstrations, func(d demonstration) bool { return d.departure == name }) {
			t.Errorf("no program demonstrates %q", name)
		}
	}
}
