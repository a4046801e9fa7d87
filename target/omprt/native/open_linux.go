package native

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/omptarget-go/omptarget/internal/base/dynlib"
)

// open loads a shared library from memory, so that no directory need be writable.
func open(image []byte) (*dynlib.Library, error) {
	fd, err := memoryFile(image)
	if err != nil {
		return nil, fmt.Errorf("cannot put the native code into a file: %w", err)
	}
	name := fmt.Sprintf("/proc/self/fd/%d", fd)
	lib, err := dynlib.Open(name)
	// An image names no libraries, so that it can be built on any machine. If it needs symbols of
	// libm, load that globally and try again.
	if err != nil && dynlib.Share("libm.so.6") == nil {
		lib, err = dynlib.Open(name)
	}
	// After a success the descriptor stays open. If its number were reused, the dynamic loader
	// would mistake the next image for this one, which had the same file name.
	if err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	return lib, nil
}

func memoryFile(content []byte) (int, error) {
	const name = "omptarget-kernels"
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC|unix.MFD_EXEC)
	if err == unix.EINVAL { // Before Linux 6.3 there is no such flag, and no need for it.
		fd, err = unix.MemfdCreate(name, unix.MFD_CLOEXEC)
	}
	if err != nil {
		return 0, os.NewSyscallError("memfd_create", err)
	}
	for len(content) > 0 {
		n, err := unix.Write(fd, content)
		if err != nil && err != unix.EINTR {
			return 0, errors.Join(os.NewSyscallError("write", err), unix.Close(fd))
		}
		content = content[max(n, 0):]
	}
	return fd, nil
}
