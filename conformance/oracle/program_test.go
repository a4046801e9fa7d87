//go:build linux

package oracle

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A program works on one arena of host memory, and names its bytes by offset. Any
// part of a program is one too. Its text is a setting and then an operation a line:
//
//	arena=512 lock=off
//	enter d0 (to 16:32 base=8) (attach 16:16 base=8 pointer=64)
//	exit d0 typed (always from 16:32)
type program struct {
	arena   int
	setting setting
	ops     []op
}

// A setting is what LLVM fixes for a whole process.
type setting struct {
	lock         string // LIBOMPTARGET_LOCK_MAPPED_HOST_BUFFERS
	unified      bool
	attachAlways bool
}

type verb string

const (
	enter        verb = "enter"
	exit         verb = "exit"
	update       verb = "update"
	data         verb = "data" // begins a region
	end          verb = "end"  // ends the device's latest open region
	query        verb = "query"
	write        verb = "write"
	memcpy       verb = "memcpy" // from the first argument on the device, to the second on the peer
	memset       verb = "memset"
	associate    verb = "associate"
	disassociate verb = "disassociate"
	lock         verb = "lock"
	unlock       verb = "unlock"
)

func (v verb) begins() bool    { return v == enter || v == data }
func (v verb) construct() bool { return v.begins() || v == exit || v == update || v == end }

// A side is one of two devices, or the host.
type side int

const (
	devices      = 2
	host    side = devices
)

var sideNames = []string{"d0", "d1", "host"}

type op struct {
	verb         verb
	device, peer side
	typed        bool // use the typed clauses if they can say it
	args         []arg
}

// A span is the offsets [lo, hi).
type span struct{ lo, hi int }

func (s span) size() int            { return s.hi - s.lo }
func (s span) overlaps(t span) bool { return s.lo < t.hi && t.lo < s.hi }
func (s span) contains(t span) bool { return s.lo <= t.lo && t.hi <= s.hi }
func (s span) clip(t span) span     { return span{max(s.lo, t.lo), min(s.hi, t.hi)} }
func (s span) hull(t span) span     { return span{min(s.lo, t.lo), max(s.hi, t.hi)} }
func (s span) String() string       { return fmt.Sprintf("%d:%d", s.lo, s.hi) }

// An arg is a map argument. One with a pointer stores its base there before a construct
// begins. A member's parent is the last argument before it that is no member.
type arg struct {
	span
	typ     bits
	base    int
	pointer int

	pieces, stride int // of a strided update, whose span is the first piece
}

func (a arg) gapless() bool { return a.pieces > 1 && a.stride == a.size() }

// piecesOf returns the arguments with one for each piece of the strided ones. Pieces
// without gaps are one.
func piecesOf(args []arg) (list []arg) {
	for _, a := range args {
		if a.gapless() {
			a.hi, a.pieces = a.lo+a.pieces*a.stride, 1
		}
		for i := range max(a.pieces, 1) {
			list = append(list, arg{span: span{a.lo + i*a.stride, a.hi + i*a.stride}, typ: a.typ, base: a.base, pointer: a.pointer})
		}
	}
	return list
}

// attachment is the ATTACH argument for the pointee a.
func attachment(a arg, t bits, pointer int) arg {
	return arg{span: span{a.lo, a.lo}, typ: attach | t, base: a.base, pointer: pointer}
}

const word = 8

func (a arg) slot() span { return span{a.pointer, a.pointer + word} }

// bits are LLVM's map types, but for member, which has no parent's number yet.
type bits uint64

const (
	to          bits = 0x1
	from        bits = 0x2
	always      bits = 0x4
	del         bits = 0x8
	ptrAndObj   bits = 0x10
	returnParam bits = 0x40
	implicit    bits = 0x200
	closeBit    bits = 0x400
	present     bits = 0x1000
	hold        bits = 0x2000
	attach      bits = 0x4000
	nullify     bits = 0x8000
	nonContig   bits = 1 << 44
	member      bits = 1 << 48
	uncounted   bits = 0xffff << 48 // a member of no argument in the list
)

func (b bits) any(of bits) bool { return b&of != 0 }
func (b bits) all(of bits) bool { return b&of == of }

type bitName struct {
	bit  bits
	name string
}

var bitNames = []bitName{
	{member, "member"}, {always, "always"}, {present, "present"}, {closeBit, "close"}, {hold, "hold"},
	{implicit, "implicit"}, {ptrAndObj, "ptr_and_obj"}, {attach, "attach"}, {returnParam, "return"},
	{nullify, "nullify"}, {to, "to"}, {from, "from"}, {del, "delete"},
}

// wireType returns the type of args[i] as a compiler would write it.
func wireType(args []arg, i int) bits {
	t := args[i].typ
	if t&uncounted != member {
		return t
	}
	for parent := i - 1; parent >= 0; parent-- {
		if !args[parent].typ.any(member) {
			return t&^member | bits(parent+1)*member
		}
	}
	return t | uncounted
}

func (a arg) String() string {
	var words []string
	for _, b := range bitNames {
		if a.typ.any(b.bit) {
			words = append(words, b.name)
		}
	}
	words = append(words, a.span.String())
	if a.base != a.lo {
		words = append(words, fmt.Sprint("base=", a.base))
	}
	if a.typ.any(ptrAndObj | attach) {
		words = append(words, fmt.Sprint("pointer=", a.pointer))
	}
	if a.pieces != 0 {
		words = append(words, fmt.Sprint("pieces=", a.pieces), fmt.Sprint("stride=", a.stride))
	}
	return "(" + strings.Join(words, " ") + ")"
}

func (o op) String() string {
	words := []string{string(o.verb), sideNames[o.device]}
	if o.verb == memcpy {
		words = append(words, sideNames[o.peer])
	}
	if o.typed {
		words = append(words, "typed")
	}
	for _, a := range o.args {
		words = append(words, a.String())
	}
	return strings.Join(words, " ")
}

func (s setting) String() string {
	text := "lock=" + s.lock
	if s.unified {
		text += " unified"
	}
	if s.attachAlways {
		text += " attach-always"
	}
	return text
}

func (p program) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "arena=%d %v\n", p.arena, p.setting)
	for _, o := range p.ops {
		fmt.Fprintln(&b, o)
	}
	return b.String()
}

func parseProgram(text string) (p program, err error) {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	p.setting.lock = "off"
	for _, w := range strings.Fields(lines[0]) {
		switch key, value, _ := strings.Cut(w, "="); key {
		case "arena":
			p.arena, _ = strconv.Atoi(value)
		case "lock":
			p.setting.lock = value
		case "unified":
			p.setting.unified = true
		case "attach-always":
			p.setting.attachAlways = true
		default:
			return p, fmt.Errorf("%q is no setting", w)
		}
	}
	if p.arena <= 0 || p.arena > maxArena {
		return p, fmt.Errorf("the first line needs an arena of 1 to %d bytes", maxArena)
	}
	for _, line := range lines[1:] {
		o, err := parseOp(line, span{0, p.arena})
		if err != nil {
			return p, fmt.Errorf("%s: %w", line, err)
		}
		p.ops = append(p.ops, o)
	}
	return p, nil
}

func parseOp(line string, arena span) (o op, err error) {
	groups := strings.Split(strings.ReplaceAll(line, ")", ""), "(")
	for i, w := range strings.Fields(groups[0]) {
		switch s := side(slices.Index(sideNames, w)); {
		case i == 0:
			o.verb = verb(w)
		case w == "typed":
			o.typed = true
		case s < 0:
			return o, fmt.Errorf("%q is no device", w)
		case i == 1:
			o.device = s
		default:
			o.peer = s
		}
	}
	for _, group := range groups[1:] {
		a, err := parseArg(group)
		if err != nil {
			return o, err
		}
		if a.base < 0 || a.base > a.lo || a.size() < 0 || !arena.contains(span{a.lo, a.hi + max(a.pieces-1, 0)*a.stride}) || !arena.contains(a.slot()) {
			return o, fmt.Errorf("%v does not fit the arena", a)
		}
		o.args = append(o.args, a)
	}
	switch {
	case !o.verb.construct() && routines[o.verb] == nil:
		return o, fmt.Errorf("%q is no operation", o.verb)
	case o.device == host && o.verb != write && o.verb != memcpy:
		return o, fmt.Errorf("%s needs a device", o.verb)
	case o.verb != end && len(o.args) == 0, o.verb == memcpy && len(o.args) != 2:
		return o, fmt.Errorf("%s cannot take %d arguments", o.verb, len(o.args))
	}
	return o, nil
}

func parseArg(text string) (a arg, err error) {
	for _, w := range strings.Fields(text) {
		key, value, _ := strings.Cut(w, "=")
		switch i := slices.IndexFunc(bitNames, func(b bitName) bool { return b.name == w }); {
		case i >= 0:
			a.typ |= bitNames[i].bit
		case key == "base":
			a.base, err = strconv.Atoi(value)
		case key == "pointer":
			a.pointer, err = strconv.Atoi(value)
		case key == "pieces":
			a.pieces, err = strconv.Atoi(value)
		case key == "stride":
			a.stride, err = strconv.Atoi(value)
		default:
			_, err = fmt.Sscanf(w, "%d:%d", &a.lo, &a.hi)
			a.base = a.lo
		}
		if err != nil {
			return a, fmt.Errorf("%q: %w", w, err)
		}
	}
	return a, nil
}
