package maptable_test

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/target"
)

// A script's variables have types that are chosen at run time, and the host reads
// the memory of both plugins' devices in place. Both take unsafe.

// rulesNode is the struct of the scripts. Its fields lie at 0, 4, 8, 16 and 24.
type rulesNode struct {
	A, B int32
	C    int64
	P    *int32
	V    []int32
}

type rulesVariable struct {
	name  string
	at    unsafe.Pointer
	typ   reflect.Type
	owner *target.Device // of device memory, or else the host
}

// rulesSpacing is the alignment of variables, and the least gap between them.
const rulesSpacing = 64

// rulesNewArena returns room for the variables of a case. They are one object and point
// only at each other, so the collector need not see their pointers.
func rulesNewArena() []byte {
	arena := make([]byte, 64<<10)
	return arena[rulesSpacing-raw.Address(arena)%rulesSpacing:]
}

func (m *rulesMachine) number(s string) int {
	n, err := strconv.ParseInt(s, 0, 0)
	m.need(err == nil, "%q is not a number", s)
	return int(n)
}

func (m *rulesMachine) typeOf(s string) reflect.Type {
	t, ok := map[string]reflect.Type{"int32": reflect.TypeFor[int32](), "*int32": reflect.TypeFor[*int32](),
		"[]int32": reflect.TypeFor[[]int32](), "node": reflect.TypeFor[rulesNode]()}[s]
	if ok {
		return t
	}
	length, elem, ok := strings.Cut(strings.TrimPrefix(s, "["), "]")
	m.need(ok, "%q is not a type", s)
	return reflect.ArrayOf(m.number(length), m.typeOf(elem))
}

// declare makes a variable skew bytes past an aligned address. Its numbers count from 1.
func (m *rulesMachine) declare(name string, t reflect.Type, skew int) {
	room := (skew + int(t.Size()) + 2*rulesSpacing - 1) &^ (rulesSpacing - 1)
	m.need(room <= len(m.arena), "there is no room for %s", name)
	m.variables = append(m.variables, rulesVariable{name, unsafe.Pointer(&m.arena[skew]), t, m.runtime.Host()})
	m.arena = m.arena[room:]
	next := int64(1)
	for _, v := range m.place(name).leaves() {
		if v.CanInt() {
			v.SetInt(next)
			next++
		}
	}
}

// A rulesPlace is what an expression names: the elements [lo:hi] of an array.
// A single value is an array of one.
type rulesPlace struct {
	variable    rulesVariable
	base        unsafe.Pointer // the variable, or what reference points at
	reference   reflect.Value  // the last pointer or slice that was followed, if any
	array       unsafe.Pointer
	elem        reflect.Type
	len, lo, hi int
	ranges      []target.Range // of a strided section; lo and hi then cover the array
}

func (p rulesPlace) begin() unsafe.Pointer { return unsafe.Add(p.array, p.lo*int(p.elem.Size())) }
func (p rulesPlace) size() uintptr         { return uintptr(p.hi-p.lo) * p.elem.Size() }

// rulesSlice returns the whole array of p.
func rulesSlice[T any](p rulesPlace) []T { return unsafe.Slice((*T)(p.array), p.len) }

// ints returns the bytes of p as numbers.
func (p rulesPlace) ints() []int32 { return unsafe.Slice((*int32)(p.begin()), p.size()/4) }

// leaves returns the numbers, pointers and slices in p.
func (p rulesPlace) leaves() (leaves []reflect.Value) {
	var add func(v reflect.Value)
	add = func(v reflect.Value) {
		switch v.Kind() {
		case reflect.Array:
			for i := range v.Len() {
				add(v.Index(i))
			}
		case reflect.Struct:
			for _, field := range v.Fields() {
				add(field)
			}
		default:
			leaves = append(leaves, v)
		}
	}
	add(reflect.NewAt(reflect.ArrayOf(p.hi-p.lo, p.elem), p.begin()).Elem())
	return leaves
}

var (
	rulesExpression = regexp.MustCompile(`^(\w+)((?:\.\w|\[[\d:]+\])*)$`)
	rulesSelector   = regexp.MustCompile(`\.\w|[\d:]+`)
)

func (m *rulesMachine) variable(expr string) (v rulesVariable, selectors []string) {
	parts := rulesExpression.FindStringSubmatch(expr)
	m.need(parts != nil, "%q is not an expression", expr)
	for _, v := range slices.Backward(m.variables) {
		if v.name == parts[1] {
			return v, rulesSelector.FindAllString(parts[2], -1)
		}
	}
	m.need(false, "there is no variable %s", parts[1])
	return
}

func (m *rulesMachine) place(expr string) rulesPlace { return m.evaluate(m.variable(expr)) }

func (m *rulesMachine) evaluate(variable rulesVariable, selectors []string) rulesPlace {
	p := rulesPlace{variable: variable, base: variable.at}
	v := reflect.NewAt(variable.typ, variable.at).Elem()
	for i, s := range selectors {
		if s[0] == '.' {
			v = v.FieldByName(strings.ToUpper(s[1:]))
			continue
		}
		r := m.bounds(s)
		p.array, p.elem, p.len = v.Addr().UnsafePointer(), v.Type().Elem(), r.Hi+1 // As in C, a pointer has no end.
		if v.Kind() != reflect.Pointer {
			p.len = v.Len()
		}
		if v.Kind() != reflect.Array {
			p.reference, p.array, p.base = v, v.UnsafePointer(), v.UnsafePointer()
		}
		p.lo, p.hi = r.Lo, r.Hi
		switch {
		case r.Step != 0:
			for _, s := range selectors[i:] {
				p.ranges = append(p.ranges, m.bounds(s))
			}
			p.lo, p.hi = 0, p.len
			return p
		case strings.Contains(s, ":"):
			m.need(i == len(selectors)-1, "only a strided section can be indexed")
			return p
		}
		v = reflect.NewAt(p.elem, p.begin()).Elem()
	}
	p.array, p.elem, p.len = v.Addr().UnsafePointer(), v.Type(), 1
	if v.Kind() == reflect.Array {
		p.elem, p.len = v.Type().Elem(), v.Len()
	}
	p.lo, p.hi = 0, p.len
	return p
}

// bounds reads i, lo:hi or lo:hi:step.
func (m *rulesMachine) bounds(s string) target.Range {
	n := strings.Split(s, ":")
	r := target.Range{Lo: m.number(n[0]), Hi: m.number(n[0]) + 1}
	if len(n) > 1 {
		r.Hi = m.number(n[1])
	}
	if len(n) > 2 {
		r.Step = m.number(n[2])
	}
	return r
}

// store writes a number, nil, or the address of an expression to all of leaves.
func (m *rulesMachine) store(leaves []reflect.Value, value string) {
	for _, v := range leaves {
		switch {
		case value == "nil":
			v.SetZero()
		case v.CanInt():
			v.SetInt(int64(m.number(value)))
		case v.Kind() == reflect.Slice:
			v.Set(reflect.ValueOf(m.place(value).ints()))
		default:
			v.Set(reflect.ValueOf((*int32)(m.place(value).begin())))
		}
	}
}

// counterpart returns the device's copy of a leaf, without asking the runtime to look it up.
func (m *rulesMachine) counterpart(v reflect.Value) (reflect.Value, bool) {
	host := v.UnsafeAddr()
	for _, e := range m.device.Mappings() {
		if e.Host <= host && host+v.Type().Size() <= e.Host+e.Size {
			return reflect.NewAt(v.Type(), raw.Pointer(uintptr(e.Device)+host-e.Host)).Elem(), true
		}
	}
	return reflect.Value{}, false
}

// locate names an address that lies in a variable.
func (m *rulesMachine) locate(address uintptr) (name string, ok bool) {
	for _, v := range slices.Backward(m.variables) {
		if offset := address - uintptr(v.at); offset < v.typ.Size() {
			return fmt.Sprintf("%s+%d", v.name, offset), true
		}
	}
	return "?", false
}

// span names a range of memory.
func (m *rulesMachine) span(address, size uintptr) string {
	name, _ := m.locate(address)
	return fmt.Sprintf("%s(%d)", name, size)
}

// pointer names an address of either side. The device's address for the start of a variable
// may lie outside its storage and inside another's, so the translation of likely is tried first.
func (m *rulesMachine) pointer(address, likely uintptr) string {
	if address == 0 {
		return "nil"
	}
	if name, ok := m.locate(address); ok {
		return "&" + name
	}
	found := "dangling"
	for _, e := range m.device.Mappings() {
		host := address - uintptr(e.Device) + e.Host
		if name, _ := m.locate(host); host == likely {
			return "&dev:" + name
		} else if host-e.Host < e.Size {
			found = "&dev:" + name
		}
	}
	return found
}

// format shows a leaf, which is host or a copy of it.
func (m *rulesMachine) format(v, host reflect.Value) string {
	if v.CanInt() {
		return fmt.Sprint(v.Int())
	}
	s := m.pointer(v.Pointer(), host.Pointer())
	if v.Kind() == reflect.Slice && !v.IsNil() {
		s += fmt.Sprint("/", v.Len())
	}
	return s
}

func (m *rulesMachine) show(p rulesPlace, withDevice bool) {
	host, device, mapped := "host", " | device", false
	for _, v := range p.leaves() {
		host += " " + m.format(v, v)
		if there, ok := m.counterpart(v); ok && withDevice {
			device, mapped = device+" "+m.format(there, v), true
		} else {
			device += " -"
		}
	}
	if !mapped {
		device = ""
	}
	m.print("%s%s", host, device)
}
