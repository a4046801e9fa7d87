package beyond

import (
	"context"
	"time"

	"github.com/omptarget-go/omptarget/conformance/internal/cases/attach/clang"
	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/target"
)

// Rules that a runtime could break and still pass LLVM's tests.
func init() {
	suite.Add(suite.Case{
		Variant: "rule/dependences", Run: dependences,
		About: "A task waits for an earlier one that names a part of its storage, unless both only read it.",
	}, suite.Case{
		Variant: "rule/member_padding", Run: memberPadding,
		About: "Members that start inside a C struct keep their alignment on the device, and the padding is absent.",
	})
}

func dependences(t *suite.T) {
	for _, pair := range []struct {
		name           string
		earlier, later target.Dependence
	}{{"out after in", target.In, target.Out}, {"in after out", target.Out, target.In}, {"out after out", target.Out, target.Out}} {
		x, storage := []int32{1}, make([]int32, 3)
		clang.Data(t, clang.Var(target.To, &x[0]), func() {
			suite.Poke(t, x, []int32{2})
			var g target.Group
			var seen int32
			t.Must(g.Go(func() error {
				time.Sleep(30 * time.Millisecond) // An update that does not wait gets the time to show it.
				seen = x[0]
				return nil
			}, target.Depend(pair.earlier, storage[:2])))
			t.Must(t.Dev.Update(target.Slice(target.From, x), target.NoWait(&g), target.Depend(pair.later, storage[1:])))
			t.Must(g.Wait(context.Background()))
			suite.Equal(t, "x in the earlier task and at the end, with "+pair.name, []int32{seen, x[0]}, []int32{1, 2})
		})
	}
}

func memberPadding(t *suite.T) {
	var s struct {
		first, second int32
		wide          float64
	}
	clang.Data(t, clang.Members(&s, clang.Var(target.To, &s.second), clang.Var(target.To, &s.wide)), func() {
		suite.Present(t, "the wide member", &s.wide)
		suite.Equal(t, "its address on the device, modulo 8", suite.Address(target.MappedPtr(t.Dev, &s.wide))%8, 0)
		suite.Absent(t, "the member before the first that is mapped", &s.first)
	})
}
