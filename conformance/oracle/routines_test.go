//go:build linux

package oracle

import (
	"bytes"
	"errors"
	"slices"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/rtl"
	"github.com/omptarget-go/omptarget/target"
)

// routines are the operations that are no constructs.
var routines = map[verb]func(*match, op) error{
	query: (*match).query, write: (*match).write, memcpy: (*match).memcpy, memset: (*match).memset,
	associate: (*match).associate, disassociate: (*match).disassociate, lock: (*match).lock, unlock: (*match).unlock,
}

func sameResult(o op, ours error, llvmSucceeds bool) error {
	switch {
	case ours != nil && llvmSucceeds:
		return differ("results", "%s fails only here", o.verb)
	case ours == nil && !llvmSucceeds:
		return differ("results", "%s fails only in LLVM", o.verb)
	}
	return nil
}

// query asks about the bytes on both sides of each end of a range.
func (m *match) query(o op) error {
	s, d, n := o.args[0].span, m.ours[o.device], m.llvm.number[o.device]
	for _, at := range []int{s.lo - 1, s.lo, s.hi - 1, s.hi} {
		p := m.mem.address(at)
		if ours, llvm := target.IsPresent(d, (*byte)(raw.Pointer(p))), m.llvm.isPresent(p, n) != 0; ours != llvm {
			return differ("presence", "that of %d is %t here, and %t in LLVM", at, ours, llvm)
		}
		var want pair
		if e := m.tables[o.device].meeting(span{at, at + 1}); e != nil {
			want = e.at(at)
		}
		if (pair{uintptr(unsafe.Pointer(target.MappedPtr(d, (*byte)(raw.Pointer(p))))), m.llvm.mappedPtr(p, n)}) != want {
			return differ("results", "%d is mapped to different addresses", at)
		}
	}
	return nil
}

// write changes the host's bytes, or a device's as a kernel would. OpenMP forbids a
// kernel to change an attached pointer.
func (m *match) write(o op) error {
	s := o.args[0].span
	if o.device == host {
		m.noise.Read(m.mem.of(s))
		return nil
	}
	if m.tables[o.device].meeting(s) == nil {
		return errVoid
	}
	for _, e := range m.tables[o.device] {
		var pointers []span
		for slot := range e.attached {
			pointers = append(pointers, span{slot, slot + word})
		}
		m.scribble(e, s.clip(e.span), pointers)
	}
	return nil
}

// place returns where the start of s lies on a side, and how many of its bytes are
// there. None are if they hold an attached pointer, whose values cannot agree.
func (m *match) place(d side, s span) (at pair, size int) {
	if d == host {
		return pair{m.mem.address(s.lo), m.mem.address(s.lo)}, s.size()
	}
	e := m.tables[d].meeting(span{s.lo, s.lo + 1})
	if e == nil || e.attachedIn(s) {
		return at, 0
	}
	return e.at(s.lo), s.clip(e.span).size()
}

func (m *match) memcpy(o op) error {
	src, srcSize := m.place(o.device, o.args[0].span)
	dst, dstSize := m.place(o.peer, o.args[1].span)
	size := uintptr(min(srcSize, dstSize))
	if size == 0 || o.device == o.peer && o.args[0].overlaps(o.args[1].span) {
		return errVoid
	}
	return m.inTurn(func() error {
		return target.Copy(m.ours[o.peer], raw.Bytes(dst.ours, size), m.ours[o.device], raw.Bytes(src.ours, size))
	}, func(ours error, _ []byte) error {
		return sameResult(o, ours, m.llvm.memcpy(dst.llvm, src.llvm, size, 0, 0, m.llvm.number[o.peer], m.llvm.number[o.device]) == 0)
	})
}

func (m *match) memset(o op) error {
	at, size := m.place(o.device, o.args[0].span)
	if size == 0 {
		return errVoid
	}
	value := byte(m.noise.Uint64())
	ours := target.Memset(m.ours[o.device], raw.Bytes(at.ours, uintptr(size)), value)
	return sameResult(o, ours, m.llvm.memset(at.llvm, int32(value), uintptr(size), m.llvm.number[o.device]) != 0)
}

// associate uses new storage, unless it repeats an association.
func (m *match) associate(o op) error {
	s, d, n := o.args[0].span, m.ours[o.device], m.llvm.number[o.device]
	size := uintptr(s.size())
	var storage pair
	e := m.tables[o.device].meeting(s)
	if e != nil && e.span == s && e.dynamic == infinite {
		storage = e.device
	} else {
		buffer, err := target.Allocate[byte](d, target.DeviceMemory, s.size())
		if err != nil {
			return err
		}
		storage = pair{raw.Address(buffer), m.llvm.alloc(size, n)}
		m.buffers[o.device] = append(m.buffers[o.device], storage)
	}
	ours := target.Associate(d, m.mem.of(s), raw.Bytes(storage.ours, size))
	// LLVM would hide a part of an entry, or keep the entry of a call that fails.
	if (e != nil && e.lo != s.lo && errors.Is(ours, target.ErrInUse) || e == nil && errors.Is(ours, target.ErrLockOverlap) && m.crossesPin(o.device, s)) &&
		m.departs(associations) {
		return m.void()
	}
	return sameResult(o, ours, m.llvm.associate(m.mem.address(s.lo), storage.llvm, size, 0, n) == 0)
}

// void ends an operation that has failed here, and that LLVM cannot be given.
func (m *match) void() error {
	if err := m.compare(); err != nil {
		return err
	}
	return errVoid
}

func (m *match) disassociate(o op) error {
	s := o.args[0].span
	ours := target.Disassociate(m.ours[o.device], m.mem.of(s))
	return sameResult(o, ours, m.llvm.disassociate(m.mem.address(s.lo), m.llvm.number[o.device]) == 0)
}

// pinMeeting returns the lowest pinned range that overlaps s. LLVM cannot list its own:
// they show in which locks, unlocks and maps succeed.
func (m *match) pinMeeting(d side, s span) (pin rtl.Pinned, at span, ok bool) {
	for _, pin := range m.ours[d].Pinned() {
		if lo := m.mem.offset(pin.Host); s.overlaps(span{lo, lo + int(pin.Size)}) {
			return pin, span{lo, lo + int(pin.Size)}, true
		}
	}
	return pin, at, false
}

func (m *match) crossesPin(d side, s span) bool {
	_, at, ok := m.pinMeeting(d, s)
	return ok && !at.contains(s)
}

func (m *match) lock(o op) error {
	s := o.args[0].span
	_, at, pinned := m.pinMeeting(o.device, s)
	// The end of a mapping that was made before the lock would use the lock up.
	if !pinned && slices.ContainsFunc(m.tables[o.device], func(e *entry) bool { return s.lo <= e.lo && e.lo < s.hi }) && m.departs(pinnedUses) {
		return errVoid
	}
	_, ours := target.Lock(m.ours[o.device], m.mem.of(s))
	if ours == nil {
		m.locks[o.device] = append(m.locks[o.device], s.lo)
	} else if pinned && s.lo < at.lo && m.departs(pinnedUses) { // LLVM would fail too, but keep the range.
		return m.void()
	}
	return sameResult(o, ours, m.llvm.lock(m.mem.address(s.lo), uintptr(s.size()), m.llvm.number[o.device]) != 0)
}

func (m *match) unlock(o op) error {
	s := o.args[0].span
	pin, at, pinned := m.pinMeeting(o.device, span{s.lo, s.lo + 1})
	ours := target.Unlock(m.ours[o.device], m.mem.of(s))
	if i := slices.IndexFunc(m.locks[o.device], func(lo int) bool { return at.lo <= lo && lo < at.hi }); ours == nil && i >= 0 {
		m.locks[o.device] = slices.Delete(m.locks[o.device], i, i+1)
	} else if ours != nil && i < 0 && pinned && pin.Mappings != 0 && m.departs(pinnedUses) { // LLVM would take a mapping's use.
		return m.void()
	}
	m.llvm.unlock(m.mem.address(s.lo), m.llvm.number[o.device])
	return sameResult(o, ours, !bytes.Contains(m.llvm.output(), []byte("cannot find locked buffer")))
}
