package maptable_test

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"unsafe"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/testutil/fakegpu"
	"github.com/omptarget-go/omptarget/target"
)

// rulesArgs are the words after a command.
type rulesArgs struct {
	m     *rulesMachine
	words []string
}

func (a rulesArgs) word(i int) string {
	a.m.need(i < len(a.words), "argument %d is missing", i+1)
	return a.words[i]
}

func (a rulesArgs) number(i int) int       { return a.m.number(a.word(i)) }
func (a rulesArgs) place(i int) rulesPlace { return a.m.place(a.word(i)) }

func (a rulesArgs) numbers(i int) (list []int) {
	for s := range strings.SplitSeq(a.word(i), ",") {
		if s != "none" {
			list = append(list, a.m.number(s))
		}
	}
	return list
}

func (a rulesArgs) ints(i int) []int32 {
	if a.word(i) == "nil" {
		return nil
	}
	return a.place(i).ints()
}

// owner returns the device whose memory argument i is.
func (a rulesArgs) owner(i int) *target.Device {
	if a.word(i) == "nil" {
		return a.m.device
	}
	return a.place(i).variable.owner
}

func (m *rulesMachine) execute(command string, words []string) {
	a := rulesArgs{m, words}
	m.need(m.dataCommand(command, a) || m.tableCommand(command, a) || m.routineCommand(command, a) || m.runtimeCommand(command, a),
		"there is no command %q", command)
}

// dataCommand deals with the commands that touch memory without the runtime.
func (m *rulesMachine) dataCommand(command string, a rulesArgs) bool {
	switch command {
	case "var":
		skew := 0
		if len(a.words) > 2 {
			skew = a.number(2)
		}
		m.declare(a.word(0), m.typeOf(a.word(1)), skew)
	case "mapper":
		m.mappers[a.word(0)] = a.words[1:]
	case "set":
		m.store(a.place(0).leaves(), a.word(1))
	case "poke":
		for _, v := range a.place(0).leaves() {
			there, ok := m.counterpart(v)
			m.need(ok, "%s is not mapped", a.word(0))
			m.store([]reflect.Value{there}, a.word(1))
		}
	case "show", "host":
		for i := range a.words {
			m.show(a.place(i), command == "show")
		}
	case "align":
		there, ok := m.counterpart(a.place(0).leaves()[0])
		m.need(ok, "%s is not mapped", a.word(0))
		m.print("%d mod 16", there.UnsafeAddr()%16)
	case "message":
		m.printMessage()
	default:
		return false
	}
	return true
}

// tableCommand deals with the commands that print the table afterwards.
func (m *rulesMachine) tableCommand(command string, a rulesArgs) bool {
	d := m.device
	construct := map[string]func(...target.Clause) error{"enter": d.Enter, "exit": d.Exit, "update": d.Update, "data": m.beginRegion}[command]
	var err error
	switch {
	case construct != nil:
		m.construct(a.words, construct)
		return true
	case command == "kernel":
		m.kernel(a.words)
		return true
	case command == "meanwhile":
		m.meanwhile = append([]string{a.word(0)}, a.words[1:]...)
		return true
	case command == "table":
	case command == "end":
		err = m.endRegion()
	case command == "declare":
		err = m.runtime.Declare(m.typed(m.clause(a.word(0))))
		d.Mappings() // The device makes its copy when it is next used.
	case command == "associate":
		err = target.Associate(d, a.ints(0), a.ints(1))
	case command == "disassociate":
		err = target.Disassociate(d, a.ints(0))
	case command == "lock":
		var locked []int32
		locked, err = target.Lock(d, a.ints(0))
		if err == nil {
			address := raw.Address(locked)
			if m.fake != nil {
				address -= fakegpu.PinOffset
			}
			m.print("result %s", m.pointer(address, 0))
		}
	case command == "unlock":
		err = target.Unlock(d, a.ints(0))
	default:
		return false
	}
	m.report(err)
	m.printState()
	return true
}

// routineCommand deals with the other device routines.
func (m *rulesMachine) routineCommand(command string, a rulesArgs) bool {
	d := m.device
	var err error
	switch command {
	case "present":
		m.print("%v", target.IsPresent(d, unsafe.SliceData(a.ints(0))))
	case "mapped":
		s := a.ints(0)
		m.print("%s", m.pointer(raw.Address(target.MappedSlice(d, s)), raw.Address(s)))
	case "accessible":
		m.print("%v", target.IsAccessible(d, a.ints(0)))
	case "allocate":
		err = m.allocate(a.word(0), a.word(1), a.number(2))
	case "free":
		err = target.Free(d, a.ints(0))
	case "memset":
		err = target.Memset(a.owner(0), a.ints(0), byte(a.number(1)))
	case "memcpy":
		err = target.Copy(a.owner(0), a.ints(0), a.owner(1), a.ints(1))
	case "memcpy-async":
		var g target.Group
		err = target.Copy(a.owner(0), a.ints(0), a.owner(1), a.ints(1), target.NoWait(&g))
		if err == nil {
			m.print("queued")
		}
		err = errors.Join(err, g.Wait(context.Background()))
	case "memcpy-rect":
		array := func(i int) target.Array[int32] {
			return target.Array[int32]{Device: a.owner(i), Data: a.ints(i), Shape: a.numbers(i + 1), Offset: a.numbers(i + 2)}
		}
		err = target.CopyRect(array(0), array(3), a.numbers(6))
	default:
		return false
	}
	m.report(err)
	return true
}

func (m *rulesMachine) allocate(name, kindName string, n int) error {
	kind, ok := map[string]target.Kind{"device": target.DeviceMemory, "host": target.HostMemory, "shared": target.SharedMemory}[kindName]
	m.need(ok, "%q is not a kind of memory", kindName)
	s, err := target.Allocate[int32](m.device, kind, n)
	if err != nil {
		return err
	}
	if len(s) != n {
		m.print("allocated %d", len(s))
	}
	v := rulesVariable{name, unsafe.Pointer(unsafe.SliceData(s)), reflect.ArrayOf(len(s), reflect.TypeFor[int32]()), m.runtime.Host()}
	if kind == target.DeviceMemory {
		v.owner = m.device
	}
	m.variables = append(m.variables, v)
	return nil
}

// runtimeCommand deals with the commands about the runtime and its plugin.
func (m *rulesMachine) runtimeCommand(command string, a rulesArgs) bool {
	r := m.runtime
	m.need(m.fake != nil || command != "refuse" && command != "pin-externally" && command != "uploads", "%s needs fakegpu", command)
	switch command {
	case "device":
		if a.word(0) == "default" {
			m.choose(r.DefaultDevice())
		} else {
			m.choose(r.Device(a.number(0)))
		}
	case "set-default":
		m.report(r.SetDefaultDevice(a.number(0)))
	case "which":
		m.print("device %d of %d, host %v", m.device.Num(), r.NumDevices(), m.device.IsHost())
	case "uid":
		if d, ok := r.DeviceByUID(strings.Replace(a.word(0), "own", m.device.Info().UID, 1)); ok {
			m.print("device %d", d.Num())
		} else {
			m.print("unknown")
		}
	case "require":
		m.report(r.Require(target.Requirements(a.number(0))))
	case "info":
		m.setInfo(envcfg.InfoFlags(a.number(0)))
	case "dump":
		var text strings.Builder
		m.report(r.DumpTables(&text))
		m.printLines(text.String())
	case "pool":
		s := m.device.PoolStats(target.DeviceMemory)
		m.print("blocks=%d requests=%d misses=%d", s.Blocks, s.Requests, s.Misses)
	case "refuse":
		refused := fakegpu.Call(a.word(0))
		m.fake.Intercept(func(c fakegpu.Call) error {
			if c == refused {
				return errRulesRefused
			}
			return nil
		})
	case "pin-externally":
		m.fake.PinExternally(raw.View(a.place(0).begin(), a.place(0).size()))
	case "uploads":
		m.print("%d", m.fake.Calls(fakegpu.Upload)-m.uploads)
		m.uploads = m.fake.Calls(fakegpu.Upload)
	default:
		return false
	}
	return true
}
