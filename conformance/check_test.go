package conformance

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/testutil/fakegpu"
	"github.com/omptarget-go/omptarget/plugins/generic"
	"github.com/omptarget-go/omptarget/rtl"
)

func TestGenericPlugin(t *testing.T) {
	for _, mode := range []envcfg.LockMode{envcfg.LockOff, envcfg.LockOn, envcfg.LockMandatory} {
		settings := envcfg.Default()
		settings.LockMapped = mode
		if err := CheckPlugin(generic.Provider(), settings); err != nil {
			t.Errorf("lock mode %v:\n%v", mode, err)
		}
	}
}

// A flawed plugin is the fake GPU without optional interfaces, wrapped so that it breaks one rule of the contract.
type flawed struct {
	rtl.Plugin
	alloc func(rtl.Driver, rtl.Kind, uintptr) (rtl.Ptr, error)
	queue func(rtl.Queue) rtl.Queue
}

type flawedDriver struct {
	rtl.Driver
	flawed
}

func (f flawed) Open(index int) (rtl.Driver, error) {
	d, err := f.Plugin.Open(index)
	return flawedDriver{d, f}, err
}

func (d flawedDriver) Alloc(kind rtl.Kind, size uintptr) (rtl.Ptr, error) {
	if d.alloc != nil {
		return d.alloc(d.Driver, kind, size)
	}
	return d.Driver.Alloc(kind, size)
}

func (d flawedDriver) NewQueue() (rtl.Queue, error) {
	q, err := d.Driver.NewQueue()
	if d.queue != nil {
		q = d.queue(q)
	}
	return q, err
}

type (
	dropsLargeTails   struct{ rtl.Queue }
	fillsTooMuch      struct{ rtl.Queue }
	hidesCancellation struct{ rtl.Queue }
	ignoresMarkers    struct{ rtl.Queue }
	hangs             struct{ rtl.Queue }
	copiesLast        struct {
		rtl.Queue
		held []func() error
	}
)

func (q dropsLargeTails) Upload(dst rtl.Ptr, src rtl.HostBuffer) error {
	return q.Queue.Upload(dst, subBuffer(src, 0, min(len(src.Bytes), 2<<20)))
}

func (q fillsTooMuch) Fill(dst rtl.Ptr, value byte, size uintptr) error {
	return q.Upload(dst, rtl.HostBuffer{Bytes: bytes.Repeat([]byte{value}, int(size+3)&^3)})
}

func (q hidesCancellation) Wait(ctx context.Context) error {
	if ctx.Err() != nil {
		return nil
	}
	return q.Queue.Wait(ctx)
}

func (q ignoresMarkers) Record() (rtl.Marker, error) { return ownMarker(q), nil }
func (ignoresMarkers) After(rtl.Marker) error        { return nil }

type ownMarker struct{ rtl.Queue }

func (ownMarker) Release() {}

func (hangs) Launch(*rtl.Launch) error { select {} }

func (q *copiesLast) Copy(dst, src rtl.Ptr, size uintptr) error {
	q.held = append(q.held, func() error { return q.Queue.Copy(dst, src, size) })
	return nil
}

func (q *copiesLast) Wait(ctx context.Context) (err error) {
	for _, f := range q.held {
		err = errors.Join(err, f())
	}
	q.held = nil
	return errors.Join(err, q.Queue.Wait(ctx))
}

// quiet lets a flawed plugin break the fake GPU's rules without failing the test.
type quiet struct{ testing.TB }

func (quiet) Error(...any) {}

func TestFaultsAreFound(t *testing.T) {
	for name, c := range map[string]struct {
		flawed
		want string
	}{
		"no fault":            {},
		"short upload":        {flawed{queue: func(q rtl.Queue) rtl.Queue { return dropsLargeTails{q} }}, "copies: an upload of 3145733 bytes"},
		"long fill":           {flawed{queue: func(q rtl.Queue) rtl.Queue { return fillsTooMuch{q} }}, "fills: Fill: byte 2"},
		"hidden cancellation": {flawed{queue: func(q rtl.Queue) rtl.Queue { return hidesCancellation{q} }}, "cancelled waits: a download that"},
		"ignored marker":      {flawed{queue: func(q rtl.Queue) rtl.Queue { return ignoresMarkers{q} }}, "markers: a download before a marker"},
		"reordered copy":      {flawed{queue: func(q rtl.Queue) rtl.Queue { return &copiesLast{Queue: q} }}, "order: the device's memory"},
		"unnamed lack of memory": {flawed{alloc: func(d rtl.Driver, kind rtl.Kind, size uintptr) (rtl.Ptr, error) {
			if size > 1<<30 {
				return 0, errors.New("no")
			}
			return d.Alloc(kind, size)
		}}, "want ErrOutOfMemory"},
	} {
		t.Run(name, func(t *testing.T) {
			got := checkFlawed(t, c.flawed, c.want)
			if (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
				t.Errorf("got the faults\n%s\nwant one with %q", got, c.want)
			}
		})
	}
}

// checkFlawed returns the faults of f. To be quick, it runs only the check that is meant
// to find one, where the wanted text names it.
func checkFlawed(t *testing.T, f flawed, want string) string {
	all := checks
	defer func() { checks = all }()
	for i, check := range all {
		if strings.HasPrefix(want, check.name+":") {
			checks = all[i : i+1]
		}
	}
	fake := fakegpu.New(quiet{t})
	fake.Bare, fake.Memory, f.Plugin = true, 1<<30, fake
	if err := CheckPlugin(rtl.Provider{Name: "flawed", New: func(envcfg.Config) rtl.Plugin { return f }}, envcfg.Default()); err != nil {
		return err.Error()
	}
	return ""
}

func TestHangIsAFault(t *testing.T) {
	defer func(d time.Duration) { checkTimeout = d }(checkTimeout)
	checkTimeout = 50 * time.Millisecond
	const want = "Go kernels: it has not ended"
	if got := checkFlawed(t, flawed{queue: func(q rtl.Queue) rtl.Queue { return hangs{q} }}, want); !strings.Contains(got, want) {
		t.Errorf("got the faults\n%s\nwant one with %q", got, want)
	}
}

func TestNoDevices(t *testing.T) {
	settings := envcfg.Default()
	settings.GenericDevices = 0
	if err := CheckPlugin(generic.Provider(), settings); err == nil || !strings.Contains(err.Error(), "OMPGO_GENERIC_DEVICES is 0") {
		t.Errorf("got %v, want the plugin's reason", err)
	}
}
