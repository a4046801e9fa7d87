package runner

import (
	"errors"
	"io"
	"slices"
	"time"

	"github.com/omptarget-go/omptarget/conformance/internal/suite"
)

const lockVariable = "LIBOMPTARGET_LOCK_MAPPED_HOST_BUFFERS"

// describeDevice returns the device that the environment chooses.
func describeDevice(env []string, timeout time.Duration) (device, error) {
	p, err := start(env, timeout, io.Discard)
	if err != nil {
		return device{}, err
	}
	a, err := p.ask(deviceRequest)
	if err != nil {
		return device{}, err
	}
	err = p.stop()
	if len(a.Failures) > 0 {
		err = errors.New(a.Failures[0])
	}
	return a.Device, err
}

// workers run the cases of one lock mode. Opening a GPU takes long, so cases share a process until
// one of them fails. A case with an Env gets a process of its own.
type workers struct {
	env     []string
	lock    string
	timeout time.Duration
	log     io.Writer
	shared  map[suite.Needs]*process // the idle workers: at most one with unified memory, and one without
}

func newWorkers(env []string, lock string, timeout time.Duration, log io.Writer) *workers {
	if lock != "" {
		env = append(slices.Clip(env), lockVariable+"="+lock)
	}
	return &workers{env, lock, timeout, log, map[suite.Needs]*process{}}
}

func (w *workers) run(c *suite.Case) result {
	began := time.Now()
	outcome, err := w.outcome(c)
	if err != nil {
		outcome.Failures = append(outcome.Failures, err.Error())
	}
	return newResult(c, w.lock, outcome, time.Since(began))
}

// outcome runs c in a worker. It saves the worker for the next case, unless c has failed or has an
// Env.
func (w *workers) outcome(c *suite.Case) (_ suite.Outcome, err error) {
	kind, shares := c.Needs&suite.UnifiedMemory, len(c.Env) == 0
	p := w.shared[kind]
	if p != nil && shares {
		delete(w.shared, kind)
	} else {
		p, err = start(slices.Concat(w.env, c.Env), w.timeout, w.log)
		if err != nil {
			return suite.Outcome{}, err
		}
	}
	a, err := p.ask(c.Name())
	switch {
	case err != nil:
	case shares && len(a.Failures) == 0:
		w.shared[kind] = p
	default:
		err = p.stop()
	}
	return a.Outcome, err
}

// close ends the workers. If a worker does not exit cleanly, close returns an extra failed result
// for the report.
func (w *workers) close() (_ result, failed bool) {
	var outcome suite.Outcome
	for _, p := range w.shared {
		if err := p.stop(); err != nil {
			outcome.Failures = append(outcome.Failures, err.Error())
		}
	}
	clear(w.shared)
	return newResult(&suite.Case{Variant: "closing the devices"}, w.lock, outcome, 0), len(outcome.Failures) > 0
}
