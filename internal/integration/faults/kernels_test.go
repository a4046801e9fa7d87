package faults

import (
	"reflect"
	"sync/atomic"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/runtime/bridge"
	"github.com/omptarget-go/omptarget/internal/runtime/compiled"
	"github.com/omptarget-go/omptarget/target"
)

type node struct {
	Sum        int64
	Row, Extra []int64
	Next       *node
	Name       string
}

type params struct {
	Dst, A, B []int64
	Root      *node
	N         int
}

// kernels are directives that have a Go form, and for a GPU the form in testdata/kernels.c.
type kernels struct {
	add   *target.Kernel[params] // Dst = A + B
	visit *target.Kernel[params] // sets Sum and the end of Row in N nodes from Root
	count *target.Kernel[params] // Root.Row[0] += A[N], atomically
	total *target.Kernel[params] // Dst[0] += the sum of A × B[0], as a reduction over teams
}

func newKernels(images ...abi.Image) *kernels {
	t, registry, pack := reflect.TypeFor[params](), new(compiled.Registry), abi.Pack{Images: images}
	directive := func(form abi.Form, body func(*target.Thread, *params)) *target.Kernel[params] {
		at := target.Source{File: form.Symbol + ".go", Line: 1}
		pack.Kernels = append(pack.Kernels, abi.Kernel{Package: t.PkgPath(), File: at.File, Line: at.Line, ParamsSize: t.Size(), GPU: form})
		k := target.NewKernel(form.Symbol, body)
		if images != nil {
			bridge.Get[*target.Runtime, *target.Device, *target.Image]().SetDirective(k, &compiled.Directive{Registry: registry, Source: at, Params: t})
		}
		return k
	}
	k := &kernels{
		add: directive(abi.Form{Symbol: "add"}, func(_ *target.Thread, p *params) {
			for i := range p.Dst {
				p.Dst[i] = p.A[i] + p.B[i]
			}
		}),
		visit: directive(abi.Form{Symbol: "visit"}, func(_ *target.Thread, p *params) {
			for n, i := p.Root, 0; i < p.N; n, i = n.Next, i+1 {
				n.Sum = n.Row[0] + int64(len(n.Name))
				if len(n.Extra) != 0 {
					n.Sum += n.Extra[0]
				}
				n.Row[len(n.Row)-1] = n.Sum
			}
		}),
		count: directive(abi.Form{Symbol: "count"}, func(_ *target.Thread, p *params) {
			deepen(p.N, func() { atomic.AddInt64(&p.Root.Row[0], p.A[p.N]) })
		}),
		total: directive(abi.Form{Symbol: "total", ParamsInMemory: true, Arena: []abi.Term{{Offset: -1, Factor: 8}}}, func(t *target.Thread, p *params) {
			var own int64
			for lo, hi := t.Share(len(p.A)); lo < hi; lo++ {
				own += p.A[lo] * p.B[0]
			}
			target.Reduce(t, &p.Dst[0], own, target.Sum)
		}),
	}
	registry.Register(string(pack.Encode()))
	return k
}

// deepen calls f under about a kilobyte of stack for each level.
//
//go:noinline
func deepen(maxDepth int, f func()) byte {
	var frame [1 << 10]byte
	frame[maxDepth%len(frame)] = 1
	if maxDepth == 0 {
		f()
		return 0
	}
	return deepen(maxDepth-1, f) + frame[maxDepth/2%len(frame)]
}
