package simtest

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/sarchlab/akita/v4/mem/vm"
	"github.com/sarchlab/mgpusim/v4/amd/emu"
	"github.com/sarchlab/mgpusim/v4/amd/emu/cdna3"
	"github.com/sarchlab/mgpusim/v4/amd/insts"

	"github.com/omptarget-go/omptarget/internal/testutil/standin"
)

var le = binary.LittleEndian

// A packet is an AQL kernel dispatch packet.
type packet struct {
	Header, Setup          uint16
	Workgroup              [3]uint16
	_                      uint16
	Grid                   [3]uint32
	PrivateSize, GroupSize uint32
	Kernel, Kernarg        uint64
}

// A descriptor is what a packet's Kernel points to.
type descriptor struct {
	_          [16]byte
	Entry      int64 // from the descriptor
	_          [28]byte
	Rsrc2      uint32
	Properties uint16
}

const (
	waveSize = 64

	wantsKernarg = 1 << 3 // of Properties
	wantsAny     = 1<<7 - 1
	wantsTeamX   = 1 << 7 // of Rsrc2

	endProgram = 1 // opcodes of the format SOPP
	barrier    = 10
)

// A gpu does what the hardware's packet processor does, and has MGPUSim do the rest.
// It takes nothing from the stand-in but the packet's bytes and the memory.
type gpu struct {
	memory  *standin.HSA
	listing listing // without one, no instruction is adapted
	last    string  // the name of the instruction that is running, if it is listed
}

func (g *gpu) Read(_ vm.PID, address, size uint64) []byte {
	b := make([]byte, size)
	if !g.memory.Read(uintptr(address), b) {
		panic(fmt.Sprintf("cannot read %d bytes at %#x", size, address))
	}
	return b
}

func (g *gpu) Write(_ vm.PID, address uint64, b []byte) {
	if !g.memory.Write(uintptr(address), b) {
		panic(fmt.Sprintf("cannot write %d bytes at %#x", len(b), address))
	}
}

func (g *gpu) execute(aql []byte) (err error) {
	defer func() {
		if r := recover(); r != nil { // MGPUSim has no other way to fail.
			err = fmt.Errorf("%s: %v", g.last, r)
		}
	}()
	var p packet
	var d descriptor
	if _, err := binary.Decode(aql, le, &p); err != nil {
		return err
	}
	if _, err := binary.Decode(g.Read(0, p.Kernel, 64), le, &d); err != nil {
		return err
	}
	if p.Setup != 1 || p.PrivateSize != 0 || d.Properties&wantsAny != wantsKernarg {
		return errors.New("only kernels of one dimension that take nothing but kernargs are simulated")
	}
	threads := uint32(p.Workgroup[0])
	for first := uint32(0); first < p.Grid[0]; first += threads {
		var waves []*emu.Wavefront
		for thread, size := uint32(0), min(threads, p.Grid[0]-first); thread < size; thread += waveSize {
			waves = append(waves, newWave(&p, &d, first/threads, thread, min(size-thread, waveSize)))
		}
		if err := g.runTeam(waves, make([]byte, p.GroupSize)); err != nil {
			return err
		}
	}
	return nil
}

func newWave(p *packet, d *descriptor, team, firstThread, lanes uint32) *emu.Wavefront {
	w := emu.NewWavefront(nil)
	w.SetPC(p.Kernel + uint64(d.Entry))
	w.SetEXEC(1<<lanes - 1)
	le.PutUint64(w.SRegFile, p.Kernarg)
	if userRegisters := d.Rsrc2 >> 1 & 31; d.Rsrc2&wantsTeamX != 0 {
		le.PutUint32(w.SRegFile[4*userRegisters:], team)
	}
	for lane := range lanes {
		w.WriteReg(insts.VReg(0), 1, int(lane), le.AppendUint32(nil, firstThread+lane))
	}
	return w
}

// A step is a wave at one instruction.
type step struct {
	*emu.Wavefront
	inst *insts.Inst
}

func (s step) Inst() *insts.Inst { return s.inst }

// runTeam runs each wave up to its next barrier, in turns.
func (g *gpu) runTeam(waves []*emu.Wavefront, lds []byte) error {
	decoder := insts.NewDisassembler()
	decoder.IsCDNA3 = true
	alu := cdna3.NewALU(g)
	alu.SetLDS(lds)
	for len(waves) > 0 {
		w := waves[0]
		code := g.Read(0, w.PC(), 8)
		if in := g.listing.at(code); in != nil {
			g.last = in.name
			if adapted[in.name] != nil {
				if in.odd != "" {
					return fmt.Errorf("%s: the adapter does not know %s", in.name, in.odd)
				}
				w.SetPC(w.PC() + in.size)
				adapted[in.name](turn{in, g, w, lds})
				continue
			}
		}
		inst, err := decoder.Decode(code)
		if err != nil {
			return fmt.Errorf("%s at %#x: %w", g.last, w.PC(), err)
		}
		w.SetPC(w.PC() + uint64(inst.ByteSize))
		switch control := inst.FormatType == insts.SOPP; {
		case control && inst.Opcode == endProgram:
			waves = waves[1:]
		case control && inst.Opcode == barrier:
			waves = append(waves[1:], w)
		default:
			alu.Run(step{w, inst})
		}
	}
	return nil
}
