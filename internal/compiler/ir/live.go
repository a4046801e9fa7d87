package ir

import (
	"maps"
	"slices"
)

// MaxLive returns the most values that are live at any one point of f, whose blocks must be sorted.
func (f *Func) MaxLive() (most int) {
	atStart := make([]map[*Value]bool, len(f.Blocks)) // without the block's phis
	for changed := true; changed; {
		changed = false
		for _, b := range slices.Backward(f.Blocks) {
			live := map[*Value]bool{}
			use := func(values ...*Value) {
				for _, v := range values {
					if v.Block != nil {
						live[v] = true
					}
				}
			}
			for _, s := range b.Succs {
				maps.Copy(live, atStart[s.Index])
				for _, phi := range s.Phis() {
					use(phi.Args[slices.Index(s.Preds, b)])
				}
			}
			use(b.Controls...)
			for _, v := range slices.Backward(b.Values) {
				most = max(most, len(live))
				delete(live, v)
				if v.Op != Phi {
					use(v.Args...)
				}
			}
			changed = changed || len(live) != len(atStart[b.Index])
			atStart[b.Index] = live
		}
	}
	return most
}
