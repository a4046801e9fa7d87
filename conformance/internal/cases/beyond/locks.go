package beyond

import (
	"fmt"
	"os"
	"slices"

	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/rtl"
	"github.com/omptarget-go/omptarget/target"
)

const lockVariable = "LIBOMPTARGET_LOCK_MAPPED_HOST_BUFFERS"

// addInEachMode adds a variant of c for each lock mode.
func addInEachMode(c suite.Case, run func(*suite.T, envcfg.LockMode)) {
	for _, mode := range []envcfg.LockMode{envcfg.LockOff, envcfg.LockOn, envcfg.LockMandatory} {
		v := c
		v.Variant = fmt.Sprintf("%s:%v", c.Variant, mode)
		v.Env = append(slices.Clip(c.Env), fmt.Sprintf("%s=%v", lockVariable, mode))
		if mode == envcfg.LockMandatory {
			v.Needs |= suite.Locks // Without them no variable can be declared.
		}
		v.Run = func(t *suite.T) { run(t, mode) }
		suite.Add(v)
	}
}

// uses are those of the pinned range that holds some address. They are zero if none does.
type uses struct {
	Pinned          bool
	Mappings, Locks int
}

func pinOf[E any](d *target.Device, p *E) uses {
	for _, pin := range d.Pinned() {
		if suite.Address(p)-pin.Host < pin.Size {
			return uses{true, pin.Mappings, pin.Locks}
		}
	}
	return uses{}
}

// wantPin checks the pinned range of the first and of the last element of s.
func wantPin[E any](t *suite.T, what string, s []E, want uses) {
	suite.Equal(t, "the pin of "+what, [2]uses{pinOf(t.Dev, &s[0]), pinOf(t.Dev, &s[len(s)-1])}, [2]uses{want, want})
}

// mappedIn is the pin of a pageable buffer that has one entry.
func mappedIn(mode envcfg.LockMode) uses {
	if mode == envcfg.LockOff {
		return uses{}
	}
	return uses{Pinned: true, Mappings: 1}
}

// ownDevice returns the case's device in a runtime of its own, through a plugin that wrap may change.
func ownDevice(t *suite.T, wrap func(rtl.Plugin) rtl.Plugin) (*target.Runtime, *target.Device) {
	settings, _ := envcfg.Parse(os.LookupEnv)
	providers := slices.Clone(rtl.Registered())
	for i, p := range providers {
		providers[i].New = func(cfg envcfg.Config) rtl.Plugin { return wrap(p.New(cfg)) }
	}
	r, err := target.New(target.Config{Config: settings, Providers: providers})
	t.Must(err)
	d, err := r.Device(t.Dev.Num())
	t.Must(err)
	return r, d
}

// A lockless plugin has only the calls that the contract requires, so every lock fails.
type lockless struct{ rtl.Plugin }

func (p lockless) Open(index int) (rtl.Driver, error) {
	d, err := p.Plugin.Open(index)
	if err != nil {
		return nil, err
	}
	return struct{ rtl.Driver }{d}, nil
}
