package rtl

// Loader is a [Driver] that runs compiled kernels.
type Loader interface {
	// Load makes a module of compiled code, with variables of its own. The caller
	// does not change image until Unload. An image for another kind or model of
	// device is an error that wraps [ErrWrongImage], and names both targets.
	Load(image []byte) (Module, error)
}

// A Module is a loaded image. Its methods are called from many goroutines at once.
// A name that it lacks is an error that wraps [ErrNoSymbol].
type Module interface {
	// Function returns the kernel with that name.
	Function(name string) (Function, error)
	// Variable returns the device memory of the global variable with that name.
	Variable(name string) (p Ptr, size uintptr, err error)
	// Unload is called last, once no launch of its functions is pending.
	Unload() error
}

// A Function is a compiled kernel, for [Launch.Function] on the device that loaded it.
type Function interface {
	// MaxThreads returns the most threads that one of its teams can have.
	MaxThreads() int
}
