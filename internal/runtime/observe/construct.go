package observe

import (
	"cmp"
	"context"
	"time"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/runtime/pluginlayer"
	"github.com/omptarget-go/omptarget/internal/runtime/site"
	"github.com/omptarget-go/omptarget/rtl"
)

// A Construct is one construct or routine call on a watched device. Between Begin and End it wraps
// the construct's stream, and reports each operation to the tools.
type Construct struct {
	Device    *Device
	Operation Operation
	Site      site.Site
	// Deferred says that the construct is a task, which runs some time after its directive.
	Deferred bool

	*pluginlayer.Stream
	watchers      []Watcher
	whole, kernel Event         // the events in progress for the construct and its kernel
	step          Event         // any other event in progress
	running       bool          // the kernel has begun and not ended
	inTools       time.Duration // the time spent in the tools so far
	room          [1]Watcher    // initial storage for watchers
}

var processStart = time.Now()

func now() time.Duration { return time.Since(processStart) }

// Watch returns a new construct, and asks each tool for its Watcher. Begin is called when it
// starts.
func (d *Device) Watch(v Operation, at site.Site, deferred bool) *Construct {
	c := &Construct{Device: d, Operation: v, Site: at, Deferred: deferred}
	c.watchers = c.room[:0]
	for _, t := range d.tools {
		if w := t.Watch(c); w != nil {
			c.watchers = append(c.watchers, w)
		}
	}
	return c
}

// Begin starts the construct, whose operations go to the stream s.
func (c *Construct) Begin(s *pluginlayer.Stream) {
	c.Stream = s
	c.start(&c.whole)
	c.inTools = 0
}

// End ends the construct, whether or not it has succeeded.
func (c *Construct) End() {
	c.EndKernel(nil)
	c.whole.Start += c.inTools
	c.finish(&c.whole, nil)
}

// start tells the watchers that e is about to happen, and sets its start time.
func (c *Construct) start(e *Event) {
	var began time.Duration
	if c.Device.serial {
		began = now()
	}
	for _, w := range c.watchers {
		w.Before(e)
	}
	e.Start = now()
	if c.Device.serial {
		c.inTools += e.Start - began
	}
}

// finish sets the duration and outcome of e, and reports it.
func (c *Construct) finish(e *Event, err error) {
	e.Took = now() - e.Start
	e.Failed = err != nil
	c.tell(e)
}

func (c *Construct) tell(e *Event) {
	var began time.Duration
	if c.Device.serial {
		began = now()
	}
	for _, w := range c.watchers {
		w.After(e)
	}
	if c.Device.serial {
		c.inTools += now() - began
	}
}

// Tell reports an event that takes no time.
func (c *Construct) Tell(e Event) {
	c.step = e
	c.step.Start = now()
	c.tell(&c.step)
}

// Map reports a new entry. An association is not reported, because its device memory is known
// already as the program's allocation.
func (c *Construct) Map(e *Entry) {
	if c.Device.add(e) {
		c.Tell(Event{Kind: Mapped, Entry: e})
	}
}

// Unmap reports the removal of the entry that starts at these host and device addresses.
func (c *Construct) Unmap(host unsafe.Pointer, p rtl.Ptr) {
	if e := c.Device.remove(host, p); e != nil {
		c.Tell(Event{Kind: Unmapped, Entry: e})
	}
}

// Do calls f, and reports the call as the event e.
func (c *Construct) Do(e Event, f func() error) error {
	c.step = e
	if e.Device != 0 {
		c.step.Entry = c.Device.Find(e.Device)
	}
	c.start(&c.step)
	err := f()
	if c.Device.serial && c.Stream != nil {
		err = cmp.Or(err, c.Stream.Wait(context.Background()))
	}
	c.finish(&c.step, err)
	return err
}

// IsSerial reports whether each operation must end before the next is enqueued. The profile and the
// checker need that.
func (c *Construct) IsSerial() bool { return c.Device.serial }

// BeginKernel is called before the kernel is launched.
func (c *Construct) BeginKernel(e Event) {
	c.kernel = e
	c.kernel.Kind = Kernel
	c.running = true
	c.start(&c.kernel)
}

// EndKernel is called after the wait for the kernel. It does nothing if no kernel is running.
func (c *Construct) EndKernel(err error) {
	if c.running {
		c.running = false
		c.finish(&c.kernel, err)
	}
}

// Peek reads device memory on behalf of an installed tool. It reports no event.
func (c *Construct) Peek(dst []byte, src rtl.Ptr) error {
	var s pluginlayer.Stream
	s.Bind(c.Device.Plugin)
	return cmp.Or(s.Download(dst, src, 0), s.Wait(context.Background()))
}

// Transfer returns the event for a contiguous copy between host and the address device.
func Transfer(k Kind, device rtl.Ptr, host []byte) Event {
	return rectangle(k, device, host, rtl.Rect{Rows: 1, RowBytes: uintptr(len(host))})
}

func rectangle(k Kind, device rtl.Ptr, host []byte, r rtl.Rect) Event {
	return Event{Kind: k, Device: device, Size: r.Rows * r.RowBytes, Bytes: host, Rect: r}
}

// The remaining methods wrap those of the stream, and report an event for each call.

func (c *Construct) Upload(dst rtl.Ptr, src []byte, slack uintptr) error {
	return c.Do(Transfer(Upload, dst, src), func() error { return c.Stream.Upload(dst, src, slack) })
}

func (c *Construct) Download(dst []byte, src rtl.Ptr, slack uintptr) error {
	return c.Do(Transfer(Download, src, dst), func() error { return c.Stream.Download(dst, src, slack) })
}

func (c *Construct) UploadRect(dst rtl.Ptr, src []byte, r rtl.Rect) error {
	return c.Do(rectangle(Upload, dst, src, r), func() error { return c.Stream.UploadRect(dst, src, r) })
}

func (c *Construct) DownloadRect(dst []byte, src rtl.Ptr, r rtl.Rect) error {
	return c.Do(rectangle(Download, src, dst, r), func() error { return c.Stream.DownloadRect(dst, src, r) })
}

func (c *Construct) Copy(dst rtl.Ptr, from *pluginlayer.Device, src rtl.Ptr, size uintptr) error {
	return c.Do(Event{Kind: Store, Device: dst, Size: size}, func() error { return c.Stream.Copy(dst, from, src, size) })
}

func (c *Construct) Fill(dst rtl.Ptr, value byte, size uintptr) error {
	return c.Do(Event{Kind: Store, Device: dst, Size: size}, func() error { return c.Stream.Fill(dst, value, size) })
}

func (c *Construct) AllocBlock(size uintptr, shares uint16) (b pluginlayer.Block, err error) {
	err = c.Do(Event{Kind: Alloc, Size: size}, func() (err error) {
		b, err = c.Stream.AllocBlock(size, shares)
		return err
	})
	return b, err
}

func (c *Construct) FreeBlock(b pluginlayer.Block, shares uint16) error {
	return c.Do(Event{Kind: Release}, func() error { return c.Stream.FreeBlock(b, shares) })
}

func (c *Construct) Wait(ctx context.Context) error {
	if c.Device.serial || !c.Device.Plugin.IsAsynchronous() {
		return c.Stream.Wait(ctx)
	}
	return c.Do(Event{Kind: Wait}, func() error { return c.Stream.Wait(ctx) })
}
