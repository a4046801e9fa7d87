package target_test

import (
	"errors"
	"testing"
	"unsafe"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/runtime/bridge"
	"github.com/omptarget-go/omptarget/internal/testutil/fakegpu"
	"github.com/omptarget-go/omptarget/plugins/generic"
	"github.com/omptarget-go/omptarget/rtl"
	"github.com/omptarget-go/omptarget/target"
)

const (
	rawPtrAndObj target.MapType = 0x10
	rawParam     target.MapType = 0x20
	rawReturn    target.MapType = 0x40
	rawLiteral   target.MapType = 0x100
	rawAttach    target.MapType = 0x4000
)

func memberOf(index int) target.MapType { return target.MapType(index+1) << 48 }

func rawVar[T any](t target.MapType, p *T) target.Arg {
	return target.Arg{Base: unsafe.Pointer(p), Begin: unsafe.Pointer(p), Size: unsafe.Sizeof(*p), Type: t}
}

// rawPointee returns an argument for the pointer *p and the data that it points to.
func rawPointee[T any](t target.MapType, p **T, size uintptr) target.Arg {
	return target.Arg{Base: unsafe.Pointer(p), Begin: unsafe.Pointer(*p), Size: size, Type: t}
}

func TestRawLambdaCaptures(t *testing.T) {
	type closure struct{ mapped, unmapped *int }
	for _, how := range []target.MapType{target.ToFrom, target.FirstPrivate} {
		r, v, other := onFake(t), new(1), new(2)
		lambda := &closure{v, other}
		k := compileRaw(r, func(on **closure) {
			*(*on).mapped += 10
			if (*on).unmapped != other || (*on).mapped == v {
				t.Errorf("%v: the kernel's captures are %v, and the host's %v", how, **on, *lambda)
			}
		})
		capture := rawPtrAndObj | rawLiteral | target.Implicit | memberOf(0)
		r.ok(k.Launch(r.dev, struct{}{}, target.Raw([]target.Arg{rawVar(how|rawParam, lambda),
			rawPointee(capture, &lambda.mapped, intSize), rawPointee(capture, &lambda.unmapped, 0), rawVar(target.ToFrom, v)})))
		same(r, "the variable", *v, 11)
		same(r, "the host's capture is as it was", lambda.mapped == v, true)
	}
}

func TestRawPrivatePointer(t *testing.T) {
	type descriptor struct {
		data *int
		n    int
	}
	r, v := onFake(t), new(1)
	host := &descriptor{v, 7}
	k := compileRaw(r, func(on **descriptor) {
		*(*on).data += (*on).n
		(*on).n = 0
	})
	r.ok(k.Launch(r.dev, struct{}{}, target.Raw([]target.Arg{rawVar(target.To, v),
		rawPointee(target.Private|rawAttach|rawParam, &host.data, unsafe.Sizeof(*host))})))
	same(r, "without a copy back", []int{*v, host.n}, []int{1, 7})
	r.ok(k.Launch(r.dev, struct{}{}, target.Raw([]target.Arg{rawVar(target.ToFrom, v),
		rawPointee(target.Private|rawAttach|rawParam, &host.data, unsafe.Sizeof(*host))})))
	same(r, "with one", []int{*v, host.n}, []int{8, 7})
}

// compileRaw gives the fake GPU a kernel whose parameters, a P, are all Raw arguments.
func compileRaw[P any](r *rig, body func(*P)) *target.Kernel[struct{}] {
	compile(r, func(p *P, _ *rtl.Launch) error { body(p); return nil })
	return target.ImageKernel[struct{}](fakeImage, "k")
}

func TestRawLiteralInDevice(t *testing.T) {
	r, got := onFake(t), uintptr(0)
	k := compileRaw(r, func(word *uintptr) { got = *word })
	r.ok(k.Launch(r.dev, struct{}{}, target.Raw([]target.Arg{{Type: rawLiteral | rawParam, Device: 3}})))
	same(r, "the literal", got, 3)
}

// The components are those of clang's mapper, whose MEMBER_OF overflows.
func TestRawMapperOfManyRecords(t *testing.T) {
	type cell struct {
		id   int
		load *int
	}
	const n = 22_000
	r, cells, loads := onFake(t), make([]cell, n), count(0, 2*n)
	array := target.Arg{Base: unsafe.Pointer(&cells[0]), Begin: unsafe.Pointer(&cells[0]), Size: n * unsafe.Sizeof(cell{}), Type: target.Implicit}
	components := []target.Arg{array}
	for i := range cells {
		cells[i] = cell{i, &loads[2*i]}
		first := len(components)
		components = append(components, rawVar(memberOf(first-1), &cells[i]), rawVar(memberOf(first)|target.ToFrom, &cells[i]),
			rawPointee(memberOf(first)|rawPtrAndObj|target.ToFrom, &cells[i].load, intSize))
	}
	array.Type, array.Components = target.ToFrom|rawParam, components
	k := compileRaw(r, func(on **[n]cell) {
		for i := range *on {
			*(*on)[i].load += (*on)[i].id
		}
	})
	r.ok(k.Launch(r.dev, struct{}{}, target.Raw([]target.Arg{array})))
	for i, c := range cells {
		if c.load != &loads[2*i] || *c.load != 3*i {
			t.Fatalf("record %d has the load %d at %p, want %d at %p", i, *c.load, c.load, 3*i, &loads[2*i])
		}
	}
}

func TestLoneRawSection(t *testing.T) {
	r, holder := onGeneric(t), &struct{ p *[4]int }{&[4]int{1, 2, 3, 4}}
	section := func(t target.MapType) []target.Arg {
		begin := unsafe.Pointer(&holder.p[1])
		return []target.Arg{{Base: unsafe.Pointer(holder.p), Begin: begin, Size: 2 * intSize, Type: t},
			{Base: unsafe.Pointer(&holder.p), Begin: begin, Size: 8, Type: rawAttach}}
	}
	in, out, at := section(target.To), section(target.From), &target.Source{File: "a.c", Line: 3}
	pair := func() {
		r.ok(errors.Join(r.dev.Enter(target.Raw(in), target.At(at)), r.dev.Exit(target.Raw(out), target.At(at))))
	}
	if allocs := testing.AllocsPerRun(10, pair); allocs != 0 && !raceEnabled {
		t.Errorf("%v allocations", allocs)
	}
	for range 2 { // new, and present
		in[0].Device = 0
		r.enter(target.Raw(in), target.At(at))
		same(r, "the base", uintptr(in[0].Device), address(target.MappedPtr(r.dev, &holder.p[1]))-intSize)
	}
	same(r, "the source", r.dev.Mappings()[0].Source, *at)
	r.exit(target.Raw(section(target.Delete)))

	// A pointer that is mapped is attached all the same.
	whole := []target.Arg{rawVar(target.To, holder)}
	r.enter(target.Raw(whole))
	r.enter(target.Raw(in))
	same(r, "the device's pointer", *(*rtl.Ptr)(unsafe.Pointer(target.MappedPtr(r.dev, holder))), in[0].Device)
	r.exit(target.Raw(out))
	r.exit(target.Raw(whole))
}

func TestImageVariableAsGlobal(t *testing.T) {
	r, hooks := onFake(t), bridge.Get[*target.Runtime, *target.Device, *target.Image]()
	module, err := hooks.Load(r.dev, fakeImage)
	r.ok(err)
	p, size, err := module.Variable("table")
	r.ok(err)
	host := count(1, 3)
	v := bridge.Variable{Name: "table", Host: unsafe.Pointer(&host[0]), Size: size, Device: p}
	r.ok(hooks.AddVariable(r.dev, v))
	r.exit(target.Slice(target.Delete, host))
	r.fails(target.Disassociate(r.dev, host), target.ErrNotAssociated)
	r.update(target.Slice(target.From, host))
	same(r, "the image's value", host, []int{0, 0, 0})
	r.ok(hooks.RemoveVariable(r.dev, v))
	r.entries(0)

	k := compileRaw(r, func(*struct{}) {})
	r.ok(k.Launch(r.dev, struct{}{}))
	r.ok(hooks.Unload(r.dev, fakeImage))
	r.ok(k.Launch(r.dev, struct{}{}))
	same(r, "loads", r.fake.Calls(fakegpu.Load), 4) // Each tries both forms.
}

func TestDefaultDeviceOfRank(t *testing.T) {
	for _, c := range []struct{ rank, set, want int }{{1, 0, 1}, {2, 0, 0}, {5, 0, 1}, {1, 3, 3}} {
		few := generic.Provider()
		newPlugin := few.New
		few.Name, few.New = "few", func(cfg envcfg.Config) rtl.Plugin { cfg.GenericDevices = 2; return newPlugin(cfg) }
		r := onGeneric(t, func(cfg *target.Config) {
			cfg.Providers, cfg.LocalRank, cfg.DefaultDevice = []rtl.Provider{few, generic.Provider()}, c.rank, c.set
		})
		d, err := r.rt.DefaultDevice()
		r.ok(err)
		same(r, "the default device", d.Num(), c.want)
	}
}

func TestRawResultInPlaceOfBase(t *testing.T) {
	r, p := onFake(t), new(new(1))
	args := []target.Arg{rawPointee(rawPtrAndObj|rawReturn|target.ToFrom, p, intSize)}
	r.enter(target.Raw(args))
	same(r, "the result", uintptr(args[0].Device), address(target.MappedPtr(r.dev, *p)))
	args[0].Base = nil // Whatever it is now, it must not be read.
	r.exit(target.Raw(args))
	r.entries(0)
}
