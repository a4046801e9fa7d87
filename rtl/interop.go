package rtl

// Native holds the vendor's handles for a queue, which a program can pass to the vendor's
// libraries.
type Native struct {
	// Runtime says whose handles these are: "cuda" or "hsa".
	Runtime string
	// Device is a CUdevice or an hsa_agent_t.
	Device uintptr
	// Context is a CUcontext, or 0.
	Context uintptr
	// Queue is a CUstream or an hsa_queue_t*. If it is 0, all earlier operations have ended,
	// and the function that is given the handles must wait for its own work before it returns.
	Queue uintptr
}

// Interoper is a [Queue] that other libraries can add work to.
type Interoper interface {
	// Interop calls use on the caller's goroutine, which is locked to a thread on which
	// the device is current. What use enqueues on [Native.Queue] counts as one operation
	// of the queue. The handles are not valid after use has returned.
	Interop(use func(Native) error) error
}
