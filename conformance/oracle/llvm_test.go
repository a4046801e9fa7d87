//go:build linux

package oracle

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"structs"
	"unsafe"

	"github.com/ebitengine/purego"
)

// llvm is the real libomptarget on two of its CPU devices, whose memory this process can
// read. Standard output and standard error are one file, from which it reads the traces.
type llvm struct {
	number [devices + 1]int32 // by side
	read   int64              // how much of the output has been read
	buffer []byte

	begin, end, update mapperCall
	isPresent          func(p uintptr, device int32) int32
	mappedPtr, alloc   func(n uintptr, device int32) uintptr
	free, unlock       func(p uintptr, device int32)
	memcpy             func(dst, src, size, dstOffset, srcOffset uintptr, dstDevice, srcDevice int32) int32
	memset             func(p uintptr, value int32, size uintptr, device int32) uintptr
	associate          func(host, storage, size, offset uintptr, device int32) int32
	disassociate       func(host uintptr, device int32) int32
	lock               func(p, size uintptr, device int32) uintptr
	setInfo            func(flags uint32)
	dumpTables         func()
	flush              func(file uintptr) int32
}

type mapperCall func(loc uintptr, device int64, n int32, bases, begins, sizes *uintptr, types *bits, names, mappers uintptr)

// traced runs f with the lines about new entries and about copies on. They cannot stay
// on: LLVM then deadlocks in an update of an entry that holds an attached pointer.
func (l *llvm) traced(f func()) {
	l.setInfo(0x08 | 0x20)
	f()
	l.setInfo(0)
}

// unifiedProgram is a program without images whose one entry requires unified shared
// memory. LLVM keeps pointers to both.
var unifiedProgram struct {
	entry struct {
		_                  structs.HostLayout
		_                  uint64
		version, kind      uint16
		flags              uint32
		_                  uintptr
		name               *byte
		_, requirements, _ uint64
	}
	descriptor struct {
		_          structs.HostLayout
		_, _       uintptr
		begin, end uintptr
	}
	name byte
}

// loadLLVM needs a locked thread.
func loadLLVM(library string, unified bool) (*llvm, error) {
	if _, err := purego.Dlopen(filepath.Join(filepath.Dir(library), "libomp.so.5"), purego.RTLD_NOW|purego.RTLD_GLOBAL); err != nil {
		return nil, err
	}
	handle, err := purego.Dlopen(library, purego.RTLD_NOW|purego.RTLD_GLOBAL)
	if err != nil {
		return nil, err
	}
	var (
		l             = llvm{buffer: make([]byte, 1<<20)}
		initRuntime   func()
		initPlugins   func()
		register      func(descriptor unsafe.Pointer)
		initialDevice func() int32
		uid           func(device int32) string
	)
	for name, f := range map[string]any{
		"__tgt_rtl_init": &initRuntime, "__tgt_init_all_rtls": &initPlugins, "__tgt_register_lib": &register,
		"omp_get_initial_device": &initialDevice, "omp_get_uid_from_device": &uid,
		"__tgt_target_data_begin_mapper": &l.begin, "__tgt_target_data_end_mapper": &l.end, "__tgt_target_data_update_mapper": &l.update,
		"omp_target_is_present": &l.isPresent, "omp_get_mapped_ptr": &l.mappedPtr,
		"omp_target_alloc": &l.alloc, "omp_target_free": &l.free, "omp_target_memcpy": &l.memcpy, "omp_target_memset": &l.memset,
		"omp_target_associate_ptr": &l.associate, "omp_target_disassociate_ptr": &l.disassociate,
		"llvm_omp_target_lock_mem": &l.lock, "llvm_omp_target_unlock_mem": &l.unlock,
		"__tgt_set_info_flag": &l.setInfo, "ompx_dump_mapping_tables": &l.dumpTables, "fflush": &l.flush,
	} {
		symbol, err := purego.Dlsym(handle, name)
		if err != nil {
			return nil, err
		}
		purego.RegisterFunc(f, symbol)
	}
	initRuntime()
	if p := &unifiedProgram; unified {
		const openMP, registersRequires, unifiedSharedMemory = 1, 0x10, 0x8
		p.entry.version, p.entry.kind, p.entry.flags, p.entry.name, p.entry.requirements = 1, openMP, registersRequires, &p.name, unifiedSharedMemory
		p.descriptor.begin = uintptr(unsafe.Pointer(&p.entry))
		p.descriptor.end = p.descriptor.begin + unsafe.Sizeof(p.entry)
		register(unsafe.Pointer(&p.descriptor))
	}
	initPlugins()

	l.number[host] = initialDevice()
	found := 0
	for n := int32(0); n < l.number[host] && found < devices; n++ {
		if name := uid(n); strings.HasPrefix(name, "x86_64") || strings.HasPrefix(name, "aarch64") {
			l.number[found] = n
			found++
		}
	}
	if found < devices {
		return nil, fmt.Errorf("%s has %d CPU devices, and %d are needed", library, found, devices)
	}
	return &l, nil
}

// construct runs one, and returns what LLVM has left in the arguments' bases.
func (l *llvm) construct(call mapperCall, d side, mem arena, args []arg) []uintptr {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	n := len(args)
	bases, begins, sizes, types := make([]uintptr, n), make([]uintptr, n), make([]uintptr, n), make([]bits, n)
	for i, a := range args {
		bases[i], begins[i], sizes[i] = mem.wire(a)
		types[i] = wireType(args, i)
		if a.pieces != 0 {
			dims := &[2][3]uintptr{{0, uintptr(a.pieces), uintptr(a.stride)}, {0, 1, sizes[i]}} // offset, count and stride
			pinner.Pin(dims)
			begins[i], sizes[i], types[i] = uintptr(unsafe.Pointer(dims)), uintptr(len(dims)), types[i]|nonContig
		}
	}
	call(0, int64(l.number[d]), int32(n), unsafe.SliceData(bases), unsafe.SliceData(begins), unsafe.SliceData(sizes), unsafe.SliceData(types), 0, 0)
	return bases
}

// output returns what has been printed since the last call.
func (l *llvm) output() []byte {
	n, _ := os.Stderr.ReadAt(l.buffer, l.read) // It always meets the end of the file.
	l.read += int64(n)
	return l.buffer[:n]
}

func (l *llvm) forgetOutput() error {
	l.read = 0
	return os.Stderr.Truncate(0)
}

// A report is what LLVM has said about a device since the last one.
type report struct {
	table   []row
	bases   map[uintptr]uintptr // of new entries, by host address
	uploads []upload
}

// A row is one entry of a table.
type row struct {
	host, device, size uintptr
	dynamic, hold      int
}

const infinite = -1

type upload struct{ host, device, size uintptr }

func (l *llvm) report() (reports [devices]report) {
	l.dumpTables()
	l.flush(0)
	for line := range bytes.Lines(l.output()) {
		rest, ok := strings.CutPrefix(string(line), "omptarget device ")
		number, text, _ := strings.Cut(rest, " info: ")
		for d := range reports {
			if ok && number == strconv.Itoa(int(l.number[d])) {
				reports[d].note(text)
			}
		}
	}
	return reports
}

func (r *report) note(text string) {
	field := func(name string) uintptr {
		_, value, _ := strings.Cut(text, " "+name+"=")
		value, _, _ = strings.Cut(value, ",")
		return uintptr(number(value))
	}
	switch {
	case strings.HasPrefix(text, "0x"):
		f := strings.Fields(text)
		r.table = append(r.table, row{uintptr(number(f[0])), uintptr(number(f[1])), uintptr(number(f[2])), number(f[3]), number(f[4])})
	case strings.HasPrefix(text, "Creating new map entry"):
		if r.bases == nil {
			r.bases = map[uintptr]uintptr{}
		}
		r.bases[field("HstPtrBegin")] = field("HstPtrBase")
	case strings.HasPrefix(text, "Copying data from host to device"):
		r.uploads = append(r.uploads, upload{field("HstPtr"), field("TgtPtr"), field("Size")})
	}
}

func number(text string) int {
	if text == "INF" {
		return infinite
	}
	n, err := strconv.ParseUint(text, 0, 64)
	if err != nil {
		panic(fmt.Sprintf("LLVM's output has another format than expected: %v", err))
	}
	return int(n)
}
