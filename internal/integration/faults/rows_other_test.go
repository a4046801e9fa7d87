//go:build unix

package faults

import (
	"context"
	"errors"
	"math"

	"github.com/omptarget-go/omptarget/conformance"
	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/testutil/fakegpu"
	"github.com/omptarget-go/omptarget/internal/testutil/harness"
	"github.com/omptarget-go/omptarget/mapping"
	"github.com/omptarget-go/omptarget/plugins/generic"
	"github.com/omptarget-go/omptarget/rtl"
)

// onFakeGPU calls f with the parts of a plugin that the helpers of package rtl are given.
func (p *probe) onFakeGPU(f func(rtl.Driver, rtl.HostLocker, rtl.Engine)) {
	driver, err := fakegpu.New(p).Open(0)
	harness.Must(p, err)
	queue, err := driver.NewQueue()
	harness.Must(p, err)
	f(driver, driver.(rtl.HostLocker), queue.(rtl.Engine))
	p.ok(errors.Join(queue.Close(), driver.Close()))
}

var otherRows = rows{
	"rtl: Register": func(p *probe) {
		p.panics(func() { rtl.Register(rtl.Provider{}) }, "needs a Name and a New function")
		p.panics(func() { rtl.Register(generic.Provider()) }, "registered twice")
	},
	"rtl: Kind.String": func(p *probe) { answers(p, rtl.Kind(math.MaxUint8), "invalid") },
	"rtl: Launch.RunOnHost": func(p *probe) {
		for _, l := range []*rtl.Launch{nil, {}, {Kernel: new(rtl.Kernel), Teams: 1}} {
			p.panics(l.RunOnHost, "needs a Kernel, a Body")
		}
	},
	"rtl: LockTable.Lock LockTable.Unlock LockTable.FindPinned": func(p *probe) {
		p.onFakeGPU(func(_ rtl.Driver, locker rtl.HostLocker, _ rtl.Engine) {
			var table, none *rtl.LockTable = new(rtl.LockTable), nil
			host := make([]byte, 8)
			find := func(t *rtl.LockTable, l rtl.HostLocker, host []byte) error {
				_, _, err := t.FindPinned(l, host)
				return err
			}
			for _, f := range []func(*rtl.LockTable, rtl.HostLocker, []byte) error{find, func(t *rtl.LockTable, l rtl.HostLocker, host []byte) error {
				return errorOf(t.Lock(l, host))
			}} {
				p.fails(f(none, locker, host), nil, "table is nil")
				p.fails(f(table, nil, host), nil, "locker is nil")
			}
			p.fails(find(table, locker, nil), nil, "buffer is empty")
			p.fails(none.Unlock(host), nil, "table is nil")
			p.ok(errors.Join(errorOf(table.Lock(locker, nil)), table.Unlock(nil)))
			p.fails(table.Unlock(host), rtl.ErrNotLocked, "")
		})
	},
	"rtl: TransferPolicy.NewTransfers TransferPolicy.Close": func(p *probe) {
		p.onFakeGPU(func(driver rtl.Driver, locker rtl.HostLocker, engine rtl.Engine) {
			table := new(rtl.LockTable)
			for _, policy := range []*rtl.TransferPolicy{nil, {}, {Locks: table, Locker: locker}, {Locks: table, Memory: driver}} {
				p.panics(func() { policy.NewTransfers(engine) }, "needs Locks, a Locker, Memory")
				p.ok(policy.Close())
			}
			p.panics(func() { (&rtl.TransferPolicy{Locks: table, Locker: locker, Memory: driver}).NewTransfers(nil) }, "an engine")
		})
	},
	"rtl: Transfers.Upload Transfers.Download Transfers.UploadRect Transfers.DownloadRect Transfers.Wait Transfers.Record Transfers.After Transfers.Close": func(p *probe) {
		host, one := rtl.HostBuffer{Bytes: make([]byte, 8)}, rtl.Rect{Rows: 1, RowBytes: 8}
		for _, t := range []*rtl.Transfers{nil, {}} {
			for _, err := range []error{t.Upload(1, host), t.Download(host, 1), t.UploadRect(1, host, one), t.DownloadRect(host, 1, one),
				t.Wait(p.Context()), errorOf(t.Record()), t.After(nil), t.Close()} {
				p.fails(err, nil, "did not come from NewTransfers")
			}
		}
		p.onFakeGPU(func(driver rtl.Driver, locker rtl.HostLocker, engine rtl.Engine) {
			policy := &rtl.TransferPolicy{Locks: new(rtl.LockTable), Locker: locker, Memory: driver}
			t := policy.NewTransfers(engine)
			var noContext context.Context
			p.fails(t.Upload(0, host), nil, "address is 0")
			p.fails(t.Download(rtl.HostBuffer{Pinned: 1}, 1), nil, "buffer is empty")
			for _, r := range []rtl.Rect{{}, {Rows: 1}, {Rows: 1, RowBytes: 9}, {Rows: 2, RowBytes: 4, HostPitch: 5}, {Rows: huge, RowBytes: 1, HostPitch: huge}} {
				p.fails(t.UploadRect(1, host, r), nil, "rectangle")
				p.fails(t.DownloadRect(host, 1, r), nil, "rectangle")
			}
			p.fails(t.After(nil), nil, "marker is nil")
			p.fails(t.Wait(noContext), nil, "context is nil")
			p.ok(errors.Join(t.Wait(p.Context()), t.Close(), policy.Close()))
		})
	},
	"mapping: Error.Error Error.Unwrap Source.String": func(p *probe) {
		p.fails(new(mapping.Error), nil, "an unknown line")
		p.fails(&mapping.Error{Conflict: new(mapping.Entry)}, nil, "was mapped at")
		p.ok(new(mapping.Error).Unwrap())
		answers(p, mapping.Source{File: "f", Line: -1, Column: -1}, "f:-1:-1")
	},
	"envcfg: Parse": func(p *probe) {
		cfg, _ := envcfg.Parse(nil)
		answers(p, cfg.GenericDevices == envcfg.Default().GenericDevices, "true")
		cfg, settings := envcfg.Parse(func(string) (string, bool) { return "-99999999999999999999\x00", true })
		for _, s := range settings {
			p.fails(errors.New(s.Warning), nil, s.Name)
		}
		p.ok(cfg.Validate())
	},
	"envcfg: Config.Validate": func(p *probe) {
		p.ok(errors.Join(envcfg.Config{}.Validate(), envcfg.Default().Validate()))
		for name, cfg := range map[string]envcfg.Config{
			"OMP_DEFAULT_DEVICE": {DefaultDevice: -2}, "OMP_TARGET_OFFLOAD": {Offload: 9}, "OMPGO_LOCAL_RANK": {LocalRank: -1},
			"LOCK_MAPPED_HOST_BUFFERS": {LockMapped: 9}, "HSA_SIGNALS": {AMDGPUSignals: huge}, "BUSYWAIT": {AMDGPUBusyWait: math.MinInt64},
		} {
			p.fails(cfg.Validate(), nil, name)
		}
	},
	"envcfg: Bytes.String LockMode.String OffloadPolicy.String": func(p *probe) {
		answers(p, []any{envcfg.Bytes(0), envcfg.Bytes(math.MaxUint64), envcfg.LockMode(9), envcfg.OffloadPolicy(9)}, "[0 B unlimited LockMode(9) OffloadPolicy(9)]")
	},
	"conformance: CheckPlugin": func(p *probe) {
		p.fails(conformance.CheckPlugin(rtl.Provider{}, envcfg.Default()), nil, "no New function")
		p.fails(conformance.CheckPlugin(rtl.Provider{New: func(envcfg.Config) rtl.Plugin { return nil }}, envcfg.Default()), nil, "returned nil")
		p.fails(conformance.CheckPlugin(generic.Provider(), envcfg.Config{}), nil, "no devices")
		p.fails(conformance.CheckPlugin(generic.Provider(), envcfg.Config{GenericDevices: huge}), nil, "OMPGO_GENERIC_DEVICES")
	},
}
