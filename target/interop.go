package target

import (
	"context"
	"errors"
	"fmt"

	"github.com/omptarget-go/omptarget/internal/runtime/site"
	"github.com/omptarget-go/omptarget/rtl"
)

// Native is a device and one of its queues, as the vendor's own libraries know them.
type Native = rtl.Native

// Interop lets a vendor's library, such as cuBLAS, work on d: OpenMP's `interop`. It calls the
// function use on a locked OS thread where the device's context is current. It returns when all the
// work that use has enqueued on [Native.Queue] has ended. use must not keep the handles. The
// addresses of mapped data come from [MappedSlice] or [UseDevice].
//
// It takes the same clauses as [Copy], so with [NoWait] it is a task, and its dependences cover the
// library's work. A panic in use becomes a [PanicError]. On a device without such a library the
// error wraps [errors.ErrUnsupported].
//
//go:noinline
func Interop(d *Device, use func(Native) error, clauses ...Clause) error {
	return doRoutine(d, site.Caller(), clauses, func(o *op) error {
		if err := d.ready(); err != nil {
			return o.fail(nil, err)
		}
		if use == nil {
			return o.fail(nil, invalid("the function is nil"))
		}
		if d.IsHost() {
			return o.fail(nil, fmt.Errorf("%w: the host has no vendor's library", errors.ErrUnsupported))
		}
		o.stream.Bind(d.plugin)
		err := o.stream.Interop(func(n Native) (err error) {
			defer func() {
				if value := recover(); value != nil {
					err = newPanicError(value)
				}
			}()
			return use(n)
		})
		if err := join(err, o.stream.Wait(context.Background())); err != nil {
			return o.fail(nil, err)
		}
		return nil
	})
}
