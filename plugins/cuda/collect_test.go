package cuda_test

import (
	"bytes"
	"context"
	"errors"
	"testing"

	"github.com/omptarget-go/omptarget/internal/runtime/pluginlayer"
	"github.com/omptarget-go/omptarget/internal/runtime/site"
	"github.com/omptarget-go/omptarget/internal/testutil/standin"
	"github.com/omptarget-go/omptarget/rtl"
)

// The plugin gives the driver only the address of a pageable buffer of this size. So while the
// copy is pending, the plugin layer's stream or event has the only reference to the buffer.
func TestStreamsAndEventsKeepLentMemoryAlive(t *testing.T) {
	const size = 64 * kib
	on(t, standin.CUDA{Collect: true}, func(r *rig) {
		d, err := pluginlayer.Open(r.plugin(), 0, r.settings)
		r.ok(err)
		r.later(d.Close)
		p, err := d.Alloc(rtl.DeviceMemory, size, site.Site{})
		r.ok(err)
		var s pluginlayer.Stream
		s.Bind(d)
		throughEvent := func(ctx context.Context) error {
			event, err := s.Record()
			if event == nil {
				r.Fatalf("there is no event: %v", err)
			}
			return event.Wait(ctx)
		}
		for i, wait := range []func(context.Context) error{s.Wait, throughEvent} {
			data := func() []byte { return bytes.Repeat([]byte{byte(1 + i)}, size) }
			r.ok(errors.Join(s.Upload(p, data(), 0), s.Download(make([]byte, size), p, 0), wait(r.Context())))
			r.holds(p, data())
		}
	})
}
