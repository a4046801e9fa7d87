// Package target offloads Go code to devices, with OpenMP's rules for data.
//
// A [Device] has memory of its own. Constructs map host data into it and copy
// between the two: [Device.Enter], [Device.Exit], [Device.Data], [Device.Update]
// and [Kernel.Launch]. Each takes a list of [Clause] values, as its directive
// would, and does all that they ask or nothing.
//
//	type params struct {
//		a    float32
//		x, y []float32
//	}
//
//	var saxpy = target.NewKernel("saxpy", func(t *target.Thread, p *params) {
//		lo, hi := t.Share(len(p.y))
//		for i := lo; i < hi; i++ {
//			p.y[i] += p.a * p.x[i]
//		}
//	})
//
//	err := saxpy.Launch(dev, params{a, x, y}, target.Loop(len(y)),
//		target.Slice(target.To, x), target.Slice(target.ToFrom, y))
//
// The failure of a construct or device routine is an [*Error]; [errors.Is] tells its cause.
// Everything here is safe for concurrent use unless it says otherwise.
//
// # Terms
//
// A construct is one execution of a directive, such as a call of Enter or Launch. Each device has a
// table of its mappings, and data that is in the table is present. A device routine is one of
// OpenMP's omp_target functions, such as [Allocate] or [Copy]. A form is the Go, native or GPU
// version of a directive's kernel.
//
// # Reading the source
//
// Start with op.go, which takes a construct from its call to its end. clause.go and decode.go make
// and decode clauses, and kernel.go launches. data.go and resident.go have the fast paths, which
// skip decoding. The table itself is in internal/runtime/maptable.
package target
