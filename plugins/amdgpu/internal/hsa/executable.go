package hsa

import (
	"fmt"
	"unsafe"
)

var (
	readerCreate       = declare("hsa_code_object_reader_create_from_memory")
	readerDestroy      = declare("hsa_code_object_reader_destroy")
	executableCreate   = declare("hsa_executable_create_alt")
	executableLoad     = declare("hsa_executable_load_agent_code_object")
	executableFreeze   = declare("hsa_executable_freeze")
	executableValidate = declare("hsa_executable_validate")
	executableDestroy  = declare("hsa_executable_destroy")
	symbolByName       = declare("hsa_executable_get_symbol_by_name")
	symbolGetInfo      = declare("hsa_executable_symbol_get_info")
)

// NewReader returns a reader of the code object at address. ROCr does not copy the code object, so
// its memory must stay unchanged until the reader, and every executable loaded from it, has been
// destroyed.
func NewReader(address, size uintptr) (r Reader, err error) {
	err = readerCreate.check(readerCreate.Call(address, size, uintptr(unsafe.Pointer(&r))))
	if err != nil {
		return 0, err
	}
	return r, nil
}

// Destroy frees the reader.
func (r Reader) Destroy() error { return readerDestroy.check(readerDestroy.CallRaw(uintptr(r))) }

// NewExecutable returns an empty executable.
func NewExecutable() (e Executable, err error) {
	err = executableCreate.check(executableCreate.Call(fullProfile, roundToZero, 0, uintptr(unsafe.Pointer(&e))))
	if err != nil {
		return 0, err
	}
	return e, nil
}

// Load loads the executable's only code object, and makes it ready to run.
func (e Executable) Load(a Agent, r Reader) error {
	if err := executableLoad.check(executableLoad.CallRaw(uintptr(e), uintptr(a), uintptr(r), 0, 0)); err != nil {
		return err
	}
	if err := executableFreeze.check(executableFreeze.CallRaw(uintptr(e), 0)); err != nil {
		return err
	}
	var result uint32
	err := executableValidate.check(executableValidate.Call(uintptr(e), uintptr(unsafe.Pointer(&result))))
	if err == nil && result != 0 {
		err = fmt.Errorf("%s finds it invalid (%d)", executableValidate.name, result)
	}
	return err
}

// Destroy unloads the executable.
func (e Executable) Destroy() error {
	return executableDestroy.check(executableDestroy.CallRaw(uintptr(e)))
}

// Symbol finds a global symbol of the code that was loaded for the agent. name must not contain a
// NUL.
func (e Executable) Symbol(a Agent, name string) (s Symbol, err error) {
	text := append([]byte(name), 0)
	err = symbolByName.check(symbolByName.Call(uintptr(e), uintptr(unsafe.Pointer(&text[0])),
		uintptr(unsafe.Pointer(&a)), uintptr(unsafe.Pointer(&s))))
	return s, err
}

// Of returns the value of the attribute for the symbol s.
func (a SymbolAttribute[T]) Of(s Symbol) (T, error) {
	return query[T](symbolGetInfo, uint64(s), uint32(a))
}
