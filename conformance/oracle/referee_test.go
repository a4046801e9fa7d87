//go:build linux

package oracle

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestHangIsReported(t *testing.T) {
	p := mustParse(t, "arena=64\nenter d0 (to 0:8)")
	r := newReferee(t, p.setting)
	mustJudge(t, r, p, "")
	if err := r.worker.Process.Signal(syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	var status syscall.WaitStatus
	if _, err := syscall.Wait4(r.worker.Process.Pid, &status, syscall.WUNTRACED, nil); err != nil {
		t.Fatal(err)
	}
	r.patience = 10 * time.Millisecond
	if d := mustJudge(t, r, p, "").Difference; d == nil || d.Subject != hung {
		t.Errorf("a stopped worker gives %v, want a hang", d)
	}
	r.patience = *patience
	if d := mustJudge(t, r, p, "").Difference; d != nil {
		t.Errorf("the next worker gives %v", d)
	}
}

func TestTextKeepsPrograms(t *testing.T) {
	for i, s := range settings {
		p := generate(s.setting, 1, uint64(i))
		if diff := cmp.Diff(p, mustParse(t, p.String()), cmp.AllowUnexported(p, p.setting, op{}, arg{}, span{})); diff != "" {
			t.Errorf("%v (-generated +parsed):\n%s", s.setting, diff)
		}
	}
}

func TestShrink(t *testing.T) {
	p := mustParse(t, `arena=64
		write host (0:8)
		enter d0 typed (to 0:8) (always hold to 16:24 base=8) (32:48) (member 32:40)
		query d1 (0:8)
		exit d0 (from 0:8) (delete from 16:24)`)
	has := func(p program, b bits) bool {
		return slices.ContainsFunc(p.ops, func(o op) bool {
			return slices.ContainsFunc(o.args, func(a arg) bool { return a.typ.any(b) })
		})
	}
	got := shrink(p, time.Now().Add(time.Hour), func(p program) bool { return has(p, hold) && has(p, del) })
	if want := "arena=64 lock=off\nenter d0 (hold 16:24)\nexit d0 (delete 16:24)\n"; got.String() != want {
		t.Errorf("got\n%vwant\n%s", got, want)
	}
}
