//go:build linux

package standin_test

import (
	"runtime"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/omptarget-go/omptarget/internal/base/dynlib"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/testutil/standin"
)

const (
	asyncCopy = "hsa_amd_memory_async_copy"
	lessThan  = 2
	forever   = ^uintptr(0)
)

func (h *hsa) signal() uintptr      { return h.get("hsa_signal_create", 1, 0, 0, out) }
func (h *hsa) value(s uintptr) int  { return int(h.call("hsa_signal_load_scacquire", s)) }
func (h *hsa) set(s, value uintptr) { h.call("hsa_signal_store_screlease", s, value) }
func (h *hsa) waitOnce(s, ticks uintptr) int {
	return int(h.call("hsa_signal_wait_scacquire", s, lessThan, 1, ticks, 0))
}

func (h *hsa) wait(s uintptr) int {
	for {
		if value := h.waitOnce(s, forever); value < 1 {
			return value
		}
	}
}

// copy returns the completion signal of a copy by the first GPU.
func (h *hsa) copy(dst, src, size uintptr, after ...uintptr) uintptr {
	done, list := h.signal(), uintptr(0)
	if len(after) > 0 {
		list = h.words(after...)
	}
	h.ok(asyncCopy, dst, h.gpu, src, h.cpu, size, uintptr(len(after)), list, done)
	return done
}

// faultHandler accepts memory faults, and reports their addresses.
func (h *hsa) faultHandler() <-chan uintptr {
	faults := make(chan uintptr, 2)
	h.ok("hsa_amd_register_system_event_handler", dynlib.Callback(func(event *[3]uintptr, _ uintptr) uintptr {
		faults <- event[2]
		return 0
	}), 0)
	return faults
}

func TestROCrCopies(t *testing.T) {
	onROCr(t, "arguments", standin.ROCr{}, func(h *hsa) {
		dst, src, done := h.vram(8), h.pinned(8), h.signal()
		h.gives(invalidArgument, asyncCopy, dst, h.gpu, src, h.cpu, 8, 0, h.words(0), done)
		h.gives(invalidArgument, asyncCopy, dst, h.gpu, src, h.cpu, 8, 0, 0, 0)
		h.gives(0x1004, asyncCopy, dst, h.gpu, src, 0, 8, 0, 0, done)
		h.violates("0 bytes", func() { h.ok(asyncCopy, dst, h.gpu, src, h.cpu, 0, 0, 0, done) })
		equal(h, "the work", h.d.Pending(), 0)
		h.d.Hold()
		h.violates("overlap", func() { h.copy(dst, dst+1, 4) })
		h.violates("cannot reach its destination", func() { h.copy(dst+1, src, 8) })
		h.violates("the CPU that does a copy", func() { h.ok(asyncCopy, dst, h.cpu, src, h.cpu, 8, 0, 0, done) })
		h.violates("same completion signal", func() { h.ok(asyncCopy, dst, h.gpu, src, h.cpu, 8, 0, 0, done) })
	})
	onROCr(t, "late", standin.ROCr{}, func(h *hsa) {
		dst, src := h.vram(4), h.pinned(4)
		h.d.Hold()
		done := h.copy(dst, src, 4)
		pause()
		equal(h, "a wait that times out", h.waitOnce(done, 1000), 1)
		h.violates("has not ended", func() { h.call("hsa_amd_memory_pool_free", src) })
		h.violates("is in use", func() { h.call("hsa_signal_destroy", done) })
		h.violates("overwritten", func() { h.set(done, 1) })
		*at(src) = 9
		h.d.Release()
		h.settle() // without a waiter
		equal(h, "the copy", h.load(dst), 9)
		equal(h, "the signal", h.value(done), 0)
	})
	onROCr(t, "order", standin.ROCr{}, func(h *hsa) {
		dst, src := h.vram(4), h.pinned(8)
		*at(src), *at(src + 4) = 1, 2
		last := func(ordered bool) map[uint32]bool {
			seen := make(map[uint32]bool)
			for range 40 {
				h.d.Hold()
				if first := h.copy(dst, src, 4); ordered {
					h.copy(dst, src+4, 4, first)
				} else {
					h.copy(dst, src+4, 4)
				}
				h.d.Release()
				h.settle()
				seen[h.load(dst)] = true
			}
			return seen
		}
		equal(h, "the last of two free copies", last(false), map[uint32]bool{1: true, 2: true})
		equal(h, "the last of two ordered copies", last(true), map[uint32]bool{2: true})
	})
	onROCr(t, "dependencies", standin.ROCr{}, func(h *hsa) {
		dst, src, gate := h.vram(4), h.pinned(4), h.signal()
		h.copy(dst, src, 4, gate)
		behind := h.copy(dst, src, 4)
		pause()
		equal(h, "a copy behind a blocked one", h.value(behind), 1)
		h.d.Hold()
		h.set(gate, 0)
		h.violates("is reset before", func() { h.set(gate, 1) })
		h.violates("deadlock", func() { h.ok(asyncCopy, dst, h.gpu, src, h.cpu, 4, 0, 0, gate) })
	})
	onROCr(t, "failure", standin.ROCr{}, func(h *hsa) {
		h.rocr.FailCopy()
		equal(h, "the signal", h.wait(h.copy(h.vram(4), h.pinned(4), 4)), -1)
	})
	onROCr(t, "bad address", standin.ROCr{}, func(h *hsa) {
		faults, plain, gate := h.faultHandler(), h.host(page), h.signal()
		done := h.copy(h.vram(4), plain, 4, gate)
		h.violates("cannot reach its source", func() {
			h.set(gate, 0)
			equal(h, "the event's address", <-faults, plain)
		})
		later := h.copy(h.vram(4), h.pinned(4), 4)
		pause()
		equal(h, "the signals", []int{h.value(done), h.value(later)}, []int{1, 1})
	})
	onROCr(t, "a fault without a handler", standin.ROCr{}, func(h *hsa) {
		h.rocr.MemoryFault()
		h.violates("aborts the process", func() {
			h.copy(h.vram(4), h.pinned(4), 4)
			h.settle()
			h.ok("hsa_shut_down") // It waits for the event's thread.
		})
	})
}

func TestROCrSignals(t *testing.T) {
	onROCr(t, "early waits", standin.ROCr{}, func(h *hsa) {
		dst, src := h.vram(4), h.pinned(4)
		for range 500 {
			if h.waitOnce(h.copy(dst, src, 4), forever) == 1 {
				return
			}
		}
		h.Error("no wait has returned early")
	})
	onROCr(t, "handlers", standin.ROCr{}, func(h *hsa) {
		const register = "hsa_amd_signal_async_handler"
		runtime.LockOSThread()
		threads, calls := make(chan int), 0
		handler := dynlib.Callback(func(_, _ uintptr) bool {
			threads <- unix.Gettid()
			calls++
			return calls < 3
		})
		s := h.signal()
		h.ok(register, s, lessThan, 1, handler, 0)
		h.set(s, 0)
		first := <-threads
		equal(h, "the thread is another", first != unix.Gettid(), true)
		equal(h, "the threads of a handler that stays armed", []int{<-threads, <-threads}, []int{first, first})
		h.gives(0x1006, register, h.get("hsa_signal_create", 1, 1, h.words(h.gpu), out), lessThan, 1, handler, 0)

		ran := make(chan bool, 1)
		handler = dynlib.Callback(func(_, _ uintptr) bool { ran <- true; return false })
		h.eventually("a handler that runs before its registration returns", func() bool {
			h.ok(register, s, lessThan, 1, handler, 0)
			early := len(ran) > 0
			return <-ran && early
		})
	})
	onROCr(t, "handles", standin.ROCr{}, func(h *hsa) {
		s := h.signal()
		equal(h, "the value behind the handle", word(raw.Bytes(s, 16)[8:]), 1)
		h.ok("hsa_signal_destroy", s)
		h.signal()
		h.violates("not a live signal", func() { h.value(s) })
	})
}
