//go:build linux

package standin_test

import (
	"encoding/binary"
	"errors"
	"testing"

	"github.com/omptarget-go/omptarget/internal/base/dynlib"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/testutil/standin"
)

const barrierBit = 1 << 8

type aql struct {
	Header, Setup            uint16
	Workgroup                [3]uint16
	Reserved                 uint16
	Grid                     [3]uint32
	Private, Group           uint32
	Kernel, Kernarg, _, Done uint64
}

// A queue has the test kernels loaded.
type queue struct {
	*hsa
	handle, executable uintptr
	errors             chan standin.Status
}

func (h *hsa) loadImage(image []byte, want standin.Status) (executable uintptr) {
	h.Helper()
	reader := h.get("hsa_code_object_reader_create_from_memory", raw.Address(image), uintptr(len(image)), out)
	executable = h.get("hsa_executable_create_alt", 1, 1, 0, out)
	h.gives(want, "hsa_executable_load_agent_code_object", executable, h.gpu, reader, 0, 0)
	h.ok("hsa_executable_freeze", executable, 0)
	h.ok("hsa_code_object_reader_destroy", reader)
	return executable
}

func (h *hsa) symbol(executable uintptr, name string, attribute uintptr) uintptr {
	s := h.get("hsa_executable_get_symbol_by_name", executable, h.text(name), h.words(h.gpu), out)
	return h.get("hsa_executable_symbol_get_info", s, attribute, out)
}

func (h *hsa) queue() *queue {
	q := &queue{hsa: h, errors: make(chan standin.Status, 1)}
	q.executable = h.loadImage(h.place(standin.AMDGCN(h, kernels, "gfx942")), 0)
	onError := dynlib.Callback(func(s standin.Status, _, _ uintptr) { q.errors <- s })
	q.handle = h.get("hsa_queue_create", h.gpu, 64, 0, onError, 0, 0xffffffff, 0xffffffff, out)
	return q
}

// dispatch returns a correct packet.
func (q *queue) dispatch(kernel string, p uintptr, n, teams, threads uint32) *aql {
	args := q.allow(q.alloc(q.cpu, kernarg, 272), q.gpu)
	b := raw.Bytes(args, 272)
	clear(b)
	q.encode(b, []uint32{uint32(p), uint32(p >> 32), n, 0, teams, 1, 1, threads | 1<<16, 1})
	b[16+64] = 1 // the dimensions
	return &aql{
		Header: 0x1402, Setup: 1, Workgroup: [3]uint16{uint16(threads), 1, 1}, Grid: [3]uint32{teams * threads, 1, 1},
		Kernel: uint64(q.symbol(q.executable, kernel+".kd", 22)), Kernarg: uint64(args), Done: uint64(q.signal()),
	}
}

func (q *queue) encode(b []byte, value any) {
	if _, err := binary.Encode(b, binary.LittleEndian, value); err != nil {
		q.Fatal(err)
	}
}

func (q *queue) field(offset int) uintptr { return word(raw.Bytes(q.handle, 40)[offset:]) }
func (q *queue) slot(id uintptr) []byte   { return raw.Bytes(q.field(8)+id%64*64, 64) }
func (q *queue) reserve() uintptr         { return q.call("hsa_queue_add_write_index_relaxed", q.handle, 1) }
func (q *queue) ring(id uintptr)          { q.set(q.field(16), id) }

func (q *queue) write(id uintptr, p *aql) {
	var b [64]byte
	q.encode(b[:], p)
	copy(q.slot(id)[4:], b[4:])
	*at(raw.Address(q.slot(id))) = binary.LittleEndian.Uint32(b[:])
}

func (q *queue) submit(p *aql) (done uintptr) {
	id := q.reserve()
	q.write(id, p)
	q.ring(id)
	return uintptr(p.Done)
}

func TestROCrCodeObjects(t *testing.T) {
	onROCr(t, "symbols", standin.ROCr{}, func(h *hsa) {
		image := h.place(standin.AMDGCN(h, kernels, "gfx942"))
		e := h.loadImage(image, 0)
		for _, name := range []string{"append", "local", "absent"} {
			h.gives(0x1013, "hsa_executable_get_symbol_by_name", e, h.text(name), h.words(h.gpu), out)
		}
		h.gives(0x1013, "hsa_executable_get_symbol_by_name", e, h.text("bias"), 0, out)
		equal(h, "the kernarg size", uint32(h.symbol(e, "append.kd", 11)), 272)
		equal(h, "a variable's size, of 32 bits", h.symbol(e, "bias", 9), 0xffffffff<<32|8)
		second := h.symbol(e, "bias", 21) + 4
		equal(h, "initial values", []uint32{h.load(second), h.load(h.symbol(e, "bias_address", 21))}, []uint32{11, uint32(second)})
		image[100]++
		h.violates("changed or went away", func() { h.call("hsa_executable_destroy", e) })
	})
	for name, old := range map[string]bool{"dynamic stack": false, "dynamic stack that an old release hides": true} {
		onROCr(t, name, standin.ROCr{Arch: "gfx90a", Old: old}, func(h *hsa) {
			e := h.loadImage(h.place(standin.AMDGCN(h, kernels, "gfx90a", "-mcode-object-version=5")), 0)
			equal(h, "DYNAMIC_CALLSTACK", byte(h.symbol(e, "recurse.kd", 15)) == 1, !old)
		})
	}
	onROCr(t, "targets", standin.ROCr{Arch: "gfx90a", Old: true}, func(h *hsa) {
		const v5 = "-mcode-object-version=5"
		for target, want := range map[string]standin.Status{"gfx90a:xnack-": 0, "gfx90a:xnack+": 0x100d, "gfx906": 0x100d, "gfx942": 0x1017} {
			h.loadImage(h.place(standin.AMDGCN(h, kernels, target, v5)), want)
		}
		v6 := h.place(standin.AMDGCN(h, kernels, "gfx90a"))
		h.loadImage(v6, 0x1010)
		v6[8]-- // the ABI's version
		h.loadImage(v6, 0)
		h.loadImage(v6[:len(v6)/2], 0x1010)
	})
}

func TestROCrPackets(t *testing.T) {
	kernargs := func(p *aql) []byte { return raw.Bytes(uintptr(p.Kernarg), 272) }
	for want, spoil := range map[string]func(*queue, *aql){
		"has the header 0":         func(_ *queue, p *aql) { p.Header = 0 },
		"0 dimensions":             func(_ *queue, p *aql) { p.Setup = 0 },
		"reserved field":           func(_ *queue, p *aql) { p.Reserved = 1 },
		"2 work-items":             func(_ *queue, p *aql) { p.Grid[0] = 2 }, // teams, as on CUDA
		"is no kernel":             func(_ *queue, p *aql) { p.Kernel += 8 },
		"static LDS":               func(_ *queue, p *aql) { p.Group = 1 << 17 },
		"private memory":           func(q *queue, p *aql) { p.Kernel = uint64(q.symbol(q.executable, "recurse.kd", 22)) },
		"acquire fence":            func(_ *queue, p *aql) { p.Header = 0x1002 },
		"released to the system":   func(_ *queue, p *aql) { p.Header = 0x0c02 },
		"too low":                  func(q *queue, p *aql) { q.set(uintptr(p.Done), 0) },
		"272 bytes of kernargs":    func(_ *queue, p *aql) { p.Kernarg += 16 },
		"not aligned kernarg":      func(q *queue, p *aql) { p.Kernarg = uint64(q.pinned(272)) },
		"hidden_block_count_x":     func(_ *queue, p *aql) { kernargs(p)[16] = 8 },
		"hidden_group_size_y":      func(_ *queue, p *aql) { kernargs(p)[16+14] = 0 },
		"hidden_global_offset_x":   func(_ *queue, p *aql) { kernargs(p)[16+40] = 1 },
		"hidden_grid_dims":         func(_ *queue, p *aql) { kernargs(p)[16+64] = 3 },
		"workgroups of 1024, not ": func(_ *queue, p *aql) { p.Workgroup[0], p.Grid[0] = 2048, 2048 },
	} {
		onROCr(t, want, standin.ROCr{}, func(h *hsa) {
			q := h.queue()
			p := q.dispatch("append", h.vram(4), 1, 2, 4)
			spoil(q, p)
			h.d.Hold()
			h.violates(want, func() { q.submit(p) })
		})
	}
	onROCr(t, "kernargs that are reused early", standin.ROCr{}, func(h *hsa) {
		q := h.queue()
		p := q.dispatch("append", h.vram(4), 1, 1, 1)
		h.d.Hold()
		q.submit(p)
		h.violates("has not ended", func() { h.call("hsa_executable_destroy", q.executable) })
		kernargs(p)[8]++
		h.violates("kernargs of append changed", func() { h.d.Release(); h.settle() })
	})
}

func TestROCrQueues(t *testing.T) {
	onROCr(t, "publishing", standin.ROCr{}, func(h *hsa) {
		q := h.queue()
		barrier := func() *aql { return &aql{Header: 0x1403, Done: uint64(h.signal())} }
		first, second := q.reserve(), barrier()
		q.submit(second)
		pause()
		equal(h, "a packet behind an INVALID slot", h.value(uintptr(second.Done)), 1)
		q.write(first, barrier())
		h.wait(uintptr(second.Done))

		id, unrung := q.reserve(), barrier()
		q.write(id, unrung)
		pause()
		equal(h, "the read index before the doorbell", h.call("hsa_queue_load_read_index_relaxed", q.handle), id)
		q.write(id, barrier())
		h.violates("the write index is only", func() { q.ring(id + 1) })
		h.violates("changed after its header", func() { q.ring(id) })
		h.settle()

		h.d.Hold()
		for range 64 { // It wraps.
			q.submit(barrier())
		}
		h.violates("full queue", func() { q.submit(barrier()) })
		h.violates("packets that have not ended", func() { h.call("hsa_queue_destroy", q.handle) })
	})
	onROCr(t, "order", standin.ROCr{}, func(h *hsa) {
		q, p := h.queue(), h.vram(4)
		results := func(bit uint16) map[uint32]bool {
			seen := make(map[uint32]bool)
			for range 30 {
				h.store(p, 0)
				h.d.Hold()
				q.submit(q.dispatch("append", p, 1, 1, 1))
				second := q.dispatch("append", p, 2, 1, 1)
				second.Header |= bit
				q.submit(second)
				h.d.Release()
				h.settle()
				seen[h.load(p)] = true
			}
			return seen
		}
		equal(h, "without the barrier bit", results(0), map[uint32]bool{12: true, 21: true})
		equal(h, "with it", results(barrierBit), map[uint32]bool{12: true})

		gate := h.signal()
		q.submit(&aql{Header: 0x1403, Private: uint32(gate), Group: uint32(gate >> 32)}) // the third dependency
		done := q.submit(q.dispatch("append", p, 3, 1, 1))
		pause()
		equal(h, "behind a barrier packet", h.load(p), 12)
		h.set(gate, 0)
		h.wait(done)
		equal(h, "after it", h.load(p), 123)
	})
}

func TestROCrKernels(t *testing.T) {
	onROCr(t, "results", standin.ROCr{}, func(h *hsa) {
		const teams, threads = 3, 100
		q := h.queue()
		for _, p := range []uintptr{h.vram(4 * teams * threads), h.lock(h.host(2*page)+page-8, 4*teams*threads)} {
			check := h.rotation(p, teams, threads)
			packet := q.dispatch("rotate", p, 0, teams, threads)
			packet.Group = 4 * threads
			h.wait(q.submit(packet))
			check()
			equal(h, "a fault afterwards", faultsForCPU(p), true)
		}
	})
	for name, provoke := range map[string]func(*queue) string{
		"trap":     func(*queue) string { return "trap" },
		"injected": func(q *queue) string { q.rocr.QueueError(0x1016); return "append" },
		"callback": func(q *queue) string {
			q.d.OnDispatch(func(standin.Dispatch) error { return errors.New("a trap") })
			return "append"
		},
	} {
		onROCr(t, name, standin.ROCr{}, func(h *hsa) {
			q, p := h.queue(), h.vram(4)
			done := q.submit(q.dispatch(provoke(q), p, 1, 1, 1))
			equal(h, "the error", <-q.errors, 0x1016)
			later := q.submit(q.dispatch("append", p, 1, 1, 1))
			pause()
			equal(h, "the signals", []int{h.value(done), h.value(later)}, []int{1, 1})
			h.ok("hsa_queue_destroy", q.handle)
		})
	}
	onROCr(t, "another GPU's memory", standin.ROCr{GPUs: 2}, func(h *hsa) {
		q, faults, p := h.queue(), h.faultHandler(), h.alloc(h.gpus[1], coarse, 4)
		done := q.submit(q.dispatch("append", p, 1, 1, 1))
		equal(h, "the event's address", <-faults, p)
		equal(h, "the signal", h.value(done), 1)
		h.violates("never returns", func() { h.call("hsa_queue_destroy", q.handle) })
	})
	onROCr(t, "host memory without access", standin.ROCr{}, func(h *hsa) {
		q, faults := h.queue(), h.faultHandler()
		h.violates("GPU 0 cannot reach", func() {
			q.submit(q.dispatch("append", h.alloc(h.cpu, fine, 4), 1, 1, 1))
			<-faults
		})
	})
	onROCr(t, "the callback's view", standin.ROCr{}, func(h *hsa) {
		q, seen := h.queue(), make(chan standin.Dispatch, 1)
		h.d.OnDispatch(func(d standin.Dispatch) error { seen <- d; return nil })
		p := q.dispatch("orphan", 5, 6, 2, 3)
		p.Group = 40
		h.wait(q.submit(p))
		want := standin.Dispatch{Kernel: "orphan", Packet: make([]byte, 64), Args: []byte{5, 8: 6, 11: 0},
			Teams: [3]uint32{2, 1, 1}, Threads: [3]uint32{3, 1, 1}, Shared: 40}
		q.encode(want.Packet, p)
		equal(h, "the dispatch", <-seen, want)
	})
}
