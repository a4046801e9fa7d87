package target

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/runtime/compiled"
	"github.com/omptarget-go/omptarget/internal/runtime/info"
	"github.com/omptarget-go/omptarget/internal/runtime/maptable"
	"github.com/omptarget-go/omptarget/internal/runtime/observe"
	"github.com/omptarget-go/omptarget/internal/runtime/site"
	_ "github.com/omptarget-go/omptarget/plugins/generic" // Every program can run on its own cores.
	"github.com/omptarget-go/omptarget/rtl"
)

// InitialDevice is a number for the host that does not depend on how many devices
// there are: omp_initial_device.
const InitialDevice = -1

// A Config describes an independent runtime, for a test or a library.
type Config struct {
	// Start from [envcfg.Default] or [envcfg.Load]: the zero value has no devices.
	envcfg.Config
	// Providers are the plugins to choose from. Nil means all registered ones.
	Providers []rtl.Provider
	// Log receives the messages that the setting Info asks for. Nil means standard error.
	Log io.Writer
}

// A Runtime is a set of devices, each with its own table and memory.
type Runtime struct {
	settings      envcfg.Config
	providers     []rtl.Provider
	log           *info.Log
	host          *Device
	trustPointers bool // see bridge.Hooks.Trust

	// deferProviders puts off the choice of providers until discover runs. A `declare target`
	// directive creates the default runtime during package initialisation, when some plugins may
	// not have registered yet.
	deferProviders bool

	discovery sync.Once // sets devices and plugins
	devices   []*Device
	plugins   []PluginStatus

	kernels       *compiled.Registry     // the kernels that the default device must be able to run, or nil
	defaultChoice sync.Once              // runs chooseDefault, unless SetDefaultDevice comes first
	defaultNum    atomic.Int64           // the number from the settings or from chooseDefault
	defaultDevice atomic.Pointer[Device] // the default device, once it is known or set
	warnings      sync.Map               // the texts that warnOnce has printed
	unified       atomic.Bool            // the program requires UnifiedSharedMemory

	// epoch rises with each Require, Declare and Close. A device whose own epoch differs must be
	// refreshed before its next use.
	epoch    atomic.Uint64
	mu       sync.Mutex // guards the rest; taken after a device's lock, or alone
	closed   bool
	required *Requirements
	globals  []*maptable.Global // the `declare target` variables
}

// Default returns the runtime that the environment describes.
func Default() *Runtime {
	process.once.Do(startDefault)
	return process.runtime
}

// process holds the default runtime. It does not use sync.OnceValue, which is not inlined, because
// every directive asks for the default runtime.
var process struct {
	once    sync.Once
	runtime *Runtime
}

func startDefault() {
	cfg := Config{Config: envcfg.Load()}
	if observe.OnCPU() {
		cfg.Plugins = []string{"generic"}
	}
	r := newRuntime(cfg)
	r.deferProviders = true
	if !namesDefaultDevice() {
		r.kernels = &compiled.Program // Directives use no other runtime.
	}
	process.runtime = r
}

// New returns a runtime that shares no mappings or memory with any other. It looks
// for devices when it is first asked about them, and opens each on first use.
func New(cfg Config) (*Runtime, error) {
	if err := cfg.Validate(); err != nil {
		return nil, invalid("%v", err)
	}
	if cfg.Providers == nil {
		cfg.Providers = rtl.Registered()
	}
	r := newRuntime(cfg)
	if err := r.chooseProviders(cfg.Providers); err != nil {
		return nil, err
	}
	return r, nil
}

func newRuntime(cfg Config) *Runtime {
	if cfg.Log == nil {
		cfg.Log = os.Stderr
	}
	r := &Runtime{settings: cfg.Config, log: info.New(cfg.Log, cfg.Info)}
	r.host = &Device{runtime: r, num: InitialDevice, info: rtl.HostInfo()}
	r.defaultNum.Store(int64(cfg.DefaultDevice))
	r.epoch.Store(1)
	return r
}

// exists reports whether r is a result of New or Default.
func (r *Runtime) exists() bool { return r != nil && r.host != nil }

// noRuntime returns the error for a method call on a nil or zero Runtime.
func noRuntime(at site.Site) error {
	return (*Device)(nil).fail(at, nil, invalid("the runtime is nil, or did not come from New or Default"))
}

// NumDevices returns the number of devices, not counting the host: omp_get_num_devices.
func (r *Runtime) NumDevices() int {
	if !r.exists() {
		return 0
	}
	r.discover()
	return len(r.devices)
}

// Host returns the initial device. Constructs on it map nothing, and its kernels
// work on the host's own data.
func (r *Runtime) Host() *Device {
	if r == nil {
		return nil
	}
	return r.host
}

// Device returns the device with that number, as a device clause does. The host
// is both NumDevices and [InitialDevice]. Where there are no devices every number
// means the host, unless OMP_TARGET_OFFLOAD is mandatory.
//
//go:noinline
func (r *Runtime) Device(num int) (*Device, error) {
	if !r.exists() {
		return nil, noRuntime(site.Caller())
	}
	d, err := r.device(num)
	if err != nil {
		return nil, maptable.NewError(num, site.Caller(), nil, err)
	}
	return d, nil
}

func (r *Runtime) device(num int) (*Device, error) {
	switch n := r.NumDevices(); {
	case 0 <= num && num < n:
		return r.devices[num], nil
	case n == 0:
		return r.host, r.checkOffload()
	case num == n || num == InitialDevice:
		return r.host, nil
	default:
		return nil, fmt.Errorf("%w: device number '%d' out of range, only %d devices available", ErrNoDevice, num, n)
	}
}

// checkOffload returns an error if offloading is mandatory and impossible.
func (r *Runtime) checkOffload() error {
	if r.settings.Offload != envcfg.OffloadMandatory || r.NumDevices() > 0 {
		return nil
	}
	var reasons strings.Builder
	for _, p := range r.plugins {
		fmt.Fprintf(&reasons, "; %s: %v", p.Name, p.Reason)
	}
	return fmt.Errorf("%w: OMP_TARGET_OFFLOAD is mandatory, and there are no devices%s", ErrNoDevice, &reasons)
}

// DefaultDevice returns the device for a construct that names none. That is the device of the
// latest SetDefaultDevice, or else of OMP_DEFAULT_DEVICE. Without either, it is the first device
// that can run the kernels of all directives. Under MPI, the process's local rank chooses among
// such devices.
//
//go:noinline
func (r *Runtime) DefaultDevice() (*Device, error) {
	if !r.exists() {
		return nil, noRuntime(site.Caller())
	}
	if d := r.defaultDevice.Load(); d != nil {
		return d, nil
	}
	r.defaultChoice.Do(r.chooseDefault)
	num := int(r.defaultNum.Load())
	d, err := r.device(num)
	if err != nil {
		return nil, maptable.NewError(num, site.Caller(), nil, fmt.Errorf("the default device (OMP_DEFAULT_DEVICE): %w", err))
	}
	r.defaultDevice.CompareAndSwap(nil, d) // A concurrent SetDefaultDevice wins.
	return d, nil
}

// SetDefaultDevice is omp_set_default_device, for all goroutines.
//
//go:noinline
func (r *Runtime) SetDefaultDevice(num int) error {
	if !r.exists() {
		return noRuntime(site.Caller())
	}
	d, err := r.device(num)
	if err != nil {
		return maptable.NewError(num, site.Caller(), nil, err)
	}
	r.defaultChoice.Do(func() {})
	r.defaultDevice.Store(d)
	return nil
}

// DeviceByUID returns the device whose Info has that UID: omp_get_device_from_uid.
func (r *Runtime) DeviceByUID(uid string) (d *Device, found bool) {
	if !r.exists() {
		return nil, false
	}
	r.discover()
	if i := slices.IndexFunc(r.devices, func(d *Device) bool { return d.info.UID == uid }); i >= 0 {
		return r.devices[i], true
	}
	if uid == r.host.info.UID {
		return r.host, true
	}
	return nil, false
}

func (r *Runtime) warnOnce(text string) {
	if _, given := r.warnings.LoadOrStore(text, true); !given {
		r.log.Write("omptarget warning: " + text + "\n")
	}
}

// SetInfo replaces the flags that came from LIBOMPTARGET_INFO.
func (r *Runtime) SetInfo(flags envcfg.InfoFlags) {
	if r.exists() {
		r.log.SetFlags(flags)
	}
}

// Close unmaps everything without copying back, frees all memory and closes the devices. No
// construct or task may be running. Later constructs fail with [ErrClosed]. The default runtime
// need not be closed.
//
//go:noinline
func (r *Runtime) Close() (err error) {
	if !r.exists() {
		return noRuntime(site.Caller())
	}
	r.mu.Lock()
	r.closed = true
	r.epoch.Add(1)
	r.mu.Unlock()
	r.discovery.Do(func() {})
	for _, d := range r.devices {
		err = errors.Join(err, d.close())
	}
	return err
}

func (r *Runtime) isClosed() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.closed
}
