package conformance

import (
	"context"
	"io"
	"runtime/debug"
	"slices"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/rtl"
	"github.com/omptarget-go/omptarget/target"
)

// checkMapping uses the plugin as programs do: through a runtime, from several goroutines, on Go
// memory that the garbage collector may free as soon as it is unmapped.
func checkMapping(c *checker) {
	settings := c.settings
	settings.Plugins, settings.Offload = nil, envcfg.OffloadDefault
	r, err := target.New(target.Config{Config: settings, Providers: []rtl.Provider{c.provider}, Log: io.Discard})
	c.must("a runtime", err)
	c.cleanup("closing the runtime", r.Close)
	devices := r.Plugins()[0].Devices
	devices = devices[:min(len(devices), 2)]
	_, locks := c.driver.(rtl.Locker)
	if !locks && settings.LockMapped == envcfg.LockMandatory {
		c.stop("the plugin cannot lock, and the mode is mandatory")
	}
	c.concurrently(3, func(c *checker, i int) {
		for round := range 24 {
			size := []int{8, 5000, 20_000, 3, 70_000, 1<<20 + 1}[round%6]
			c.mapOnce(r, devices[(i+round)%len(devices)], 100*i+round, size, locks && settings.LockMapped == envcfg.LockMandatory)
			if round%12 == 0 {
				debug.FreeOSMemory()
			}
		}
	})
	for _, d := range devices {
		if entries, pinned := d.Mappings(), d.Pinned(); len(entries)+len(pinned) != 0 {
			c.faultf("device %d is left with the entries %+v and the locks %+v", d.Num(), entries, pinned)
		}
	}
}

// mapOnce maps size bytes on d, and then reads, overwrites and unmaps the device's copy in
// dependent tasks. locked says that mapping must lock the host memory.
func (c *checker) mapOnce(r *target.Runtime, d *target.Device, seed, size int, locked bool) {
	host, seen, fresh := noise(seed, size), make([]byte, size), noise(seed+1, size)
	c.must("mapping", d.Enter(target.Slice(target.To, host)))
	if locked && !slices.ContainsFunc(d.Pinned(), func(p rtl.Pinned) bool { return p.Size == uintptr(size) }) {
		c.faultf("%d mapped bytes are not locked", size)
	}
	var tasks target.Group
	there, inOrder := target.MappedSlice(d, host), []target.Clause{target.NoWait(&tasks), target.Depend(target.InOut, host)}
	c.must("a copy from the device", target.Copy(r.Host(), seen, d, there, inOrder...))
	c.must("a copy to the device", target.Copy(d, there, r.Host(), fresh, inOrder...))
	c.must("unmapping", d.Exit(append(inOrder, target.Slice(target.From, host))...))
	c.must("the tasks", tasks.Wait(context.Background()))
	c.same("mapped data", seen, noise(seed, size))
	c.same("data that was copied back", host, fresh)
}
