package maptable

import (
	"cmp"
	"context"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
)

// A bufferedDownload is a download into scratch memory, because only some of its bytes may
// reach the host's variable.
type bufferedDownload struct {
	plannedCopy
	buffer []byte
}

// transfer enqueues the planned copies in one direction, and empties the plan.
func (c *Construct) transfer(dir layout.Moves) (err error) {
	if len(c.copies) == 0 {
		return nil
	}
	if c.tracing() {
		c.traceCopies(dir)
	}
	// Address order lets the plugin layer batch the copies, and brings overlapping ones together.
	c.order.reset(len(c.copies))
	for i := range c.copies {
		if p := &c.copies[i]; p.size != 0 {
			c.order.add(p.begin(), p.end(), itemID(i))
		}
	}
	for keys := c.order.sorted(); len(keys) > 0 && err == nil; {
		p := &c.copies[keys[0].item]
		for keys = keys[1:]; len(keys) > 0 && keys[0].begin < p.end(); keys = keys[1:] {
			merged := p.merge(&c.copies[keys[0].item])
			if !merged {
				break
			}
		}
		if dir == layout.In {
			err = c.upload(p)
		} else {
			err = c.download(p)
		}
		if err != nil {
			err = c.Fail(&Clause{Begin: p.host, Size: p.size, Name: p.entry.name, Layout: p.layout}, err)
		} else if len(c.downloads) == maxBuffered {
			err = c.drainBuffers()
		}
	}
	c.copies = cleared(c.copies)
	return err
}

// maxBuffered is the most copies that a construct has in scratch memory before it waits for them.
// The bound saves a deep copy of many small values from holding a second copy of each.
const maxBuffered = 4096

// drainBuffers waits for the copies that have been enqueued, and frees their scratch memory for the
// next ones.
func (c *Construct) drainBuffers() error {
	if err := c.device.Wait(context.Background()); err != nil {
		return c.Fail(nil, err)
	}
	err := c.deliverDownloads()
	c.downloads, c.scratch = cleared(c.downloads), c.scratch[:0]
	return err
}

// merge reports whether p makes next, a copy that begins inside p, unnecessary. If both copies are
// direct (see isDirect), it first extends p to cover next.
func (p *plannedCopy) merge(next *plannedCopy) bool {
	if p.isDirect() && next.isDirect() {
		p.size = max(p.end(), next.end()) - p.begin()
		return true
	}
	return p.layout == next.layout && next.end() <= p.end()
}

// wait waits for the construct's transfers, and finishes the buffered downloads. err is the error
// with which enqueuing the transfers failed, or nil. wait returns err, or else its own first
// failure.
func (c *Construct) wait(err error) error {
	if waited := c.device.Wait(context.Background()); waited != nil && err == nil {
		err = c.Fail(nil, waited)
	}
	if c.needs(needsClearExtra) {
		err = c.finishDownloads(err)
	}
	return err
}

// upload enqueues a copy to an entry that has been filled before. The device's values of the
// references in the range must survive the copy, so a range with references is assembled in a
// scratch buffer, or copied in parts if it has a mapper.
func (c *Construct) upload(p *plannedCopy) error {
	dst := p.entry.translate(p.begin())
	if p.isDirect() {
		return c.device.Upload(dst, raw.View(p.host, p.size), 0)
	}
	if p.layout.HasMapper() {
		return c.uploadParts(p)
	}
	buffer := c.scratchBytes(p.size)
	clear(buffer)
	if err := c.gather(buffer, p.layout, p.host, p.size); err != nil {
		return err
	}
	for _, patch := range c.patches[p.first:p.last] {
		patch.apply(buffer, p.begin())
	}
	return c.device.Upload(dst, buffer, 0)
}

// uploadParts copies only what a mapper sends to the device.
func (c *Construct) uploadParts(p *plannedCopy) (err error) {
	walked := c.walker.Runs(p.layout, p.host, p.size, layout.In, func(run unsafe.Pointer, size uintptr) {
		if err == nil && size != 0 {
			err = c.device.Upload(p.entry.translate(uintptr(run)), raw.View(run, size), 0)
		}
	})
	err = cmp.Or(err, walked)
	for _, patch := range c.patches[p.first:p.last] {
		if err == nil {
			buffer := c.scratchBytes(patch.size)
			patch.apply(buffer, patch.host)
			err = c.device.Upload(p.entry.translate(patch.host), buffer, 0)
		}
	}
	return err
}

// gather copies the plain bytes that go to the device to the same offsets in buffer.
func (c *Construct) gather(buffer []byte, l *layout.Layout, from unsafe.Pointer, size uintptr) error {
	if !l.HasMapper() {
		l.CopyRuns(unsafe.Pointer(unsafe.SliceData(buffer[:size])), from, size, layout.In)
		return nil
	}
	return c.walker.Runs(l, from, size, layout.In, func(run unsafe.Pointer, size uintptr) {
		copy(buffer[uintptr(run)-uintptr(from):], raw.View(run, size))
	})
}

// download enqueues a copy to the host. A copy that must leave some bytes alone is buffered.
func (c *Construct) download(p *plannedCopy) error {
	e := p.entry
	src := e.translate(p.begin())
	// slack is the number of bytes before src in the same allocation. A batched transfer may read them.
	slack := p.begin() - e.begin()
	if e.block != noBlock {
		slack = uintptr(src - e.block.Ptr())
	}
	if p.isDirect() {
		return c.device.Download(raw.View(p.host, p.size), src, slack)
	}
	if p.isEmpty() {
		return nil
	}
	buffer := c.scratchBytes(p.size)
	c.downloads = append(c.downloads, bufferedDownload{*p, buffer})
	return c.device.Download(buffer, src, slack)
}

// finishDownloads copies the buffered downloads to the host's variables, and frees the scratch
// memory for reuse. err is the result of the caller's wait for the device: if it is not nil,
// nothing is copied.
func (c *Construct) finishDownloads(err error) error {
	if err == nil && len(c.downloads) != 0 {
		err = c.deliverDownloads()
	}
	c.downloads, c.patches, c.scratch = cleared(c.downloads), cleared(c.patches), c.scratch[:0]
	return err
}

// deliverDownloads copies the buffered downloads to the host, all but their references. The garbage
// collector reads those, and the host may have changed them.
func (c *Construct) deliverDownloads() (err error) {
	for i := range c.downloads {
		if d := &c.downloads[i]; d.checked {
			if err := c.checkReferences(d); err != nil {
				return err
			}
		}
	}
	rest := c.downloads
	scatterRest := func() {
		for ; len(rest) != 0; rest = rest[1:] {
			err = c.scatter(&rest[0])
			if err != nil {
				return
			}
		}
	}
	for err == nil && raw.Faults(scatterRest) {
		err = c.scatterChanges(&rest[0])
		if err == nil {
			rest = rest[1:]
		}
	}
	if err != nil {
		return c.failOn(rest[0].entry, err)
	}
	return nil
}

// scatter copies one buffered download to the host.
func (c *Construct) scatter(d *bufferedDownload) error {
	if !d.layout.IsPlain() && !d.layout.HasMapper() {
		d.layout.CopyRuns(d.host, unsafe.Pointer(unsafe.SliceData(d.buffer[:d.size])), d.size, layout.Out)
		return nil
	}
	return c.eachRun(d, func(host, downloaded []byte) { copy(host, downloaded) })
}

// scatterChanges is scatter for host memory that may be read-only.
func (c *Construct) scatterChanges(d *bufferedDownload) (err error) {
	walked := c.eachRun(d, func(host, downloaded []byte) {
		if err == nil {
			err = raw.CopyChanges(host, downloaded)
		}
	})
	return cmp.Or(err, walked)
}

// eachRun calls f for each run of a buffered download's bytes that goes to the host.
func (c *Construct) eachRun(d *bufferedDownload, f func(host, downloaded []byte)) error {
	if !d.layout.IsPlain() {
		return c.walker.Runs(d.layout, d.host, d.size, layout.Out, func(run unsafe.Pointer, size uintptr) {
			f(raw.View(run, size), d.buffer[uintptr(run)-d.begin():][:size])
		})
	}
	// The layout is plain, but pointers have been attached in the range. The runs lie between them.
	host := raw.View(d.host, d.size)
	next := uintptr(0) // the offset of the first byte that is neither copied nor skipped yet
	for _, patch := range c.patches[d.first:d.last] {
		if patch.host > d.begin() {
			f(host[next:patch.host-d.begin()], d.buffer[next:patch.host-d.begin()])
		}
		next = min(patch.host+patch.size-d.begin(), d.size)
	}
	f(host[next:], d.buffer[next:d.size])
	return nil
}

// maxScratch is the most scratch memory that a construct saves for its next use.
const maxScratch = 256 << 10

// scratchBytes returns memory that stays as it is until the next call of finishDownloads or
// drainBuffers. It is aligned for a word.
func (c *Construct) scratchBytes(size uintptr) []byte {
	c.work |= needsClearExtra
	if size > maxScratch {
		return make([]byte, size)
	}
	padded := (size + raw.Word - 1) &^ (raw.Word - 1)
	if padded > uintptr(cap(c.scratch)-len(c.scratch)) {
		c.scratch = make([]byte, 0, min(max(2*uintptr(cap(c.scratch)), padded, 1<<10), maxScratch))
	}
	used := len(c.scratch)
	c.scratch = c.scratch[:used+int(padded)]
	return c.scratch[used:][:size]
}
