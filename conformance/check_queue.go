package conformance

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"

	"github.com/omptarget-go/omptarget/rtl"
)

// randomOperations enqueues random uploads, copies and downloads that overlap on the device, without
// a wait between them, and compares the outcome with that of doing them in order.
func (c *checker) randomOperations(q rtl.Queue, p rtl.Ptr, size, seed, operations int) {
	random, half := rand.New(rand.NewPCG(uint64(seed), 0)), size/2
	model := noise(seed, size)
	c.must("Upload", q.Upload(p, c.pageable(slices.Clone(model))))
	var got, want [][]byte
	for i := range operations {
		n := 1 + random.IntN(half>>random.IntN(8))
		at, from := random.IntN(half-n+1), half+random.IntN(half-n+1)
		if random.IntN(2) == 0 {
			at, from = from, at
		}
		switch random.IntN(3) {
		case 0:
			data := noise(seed+i, n)
			copy(model[at:], data)
			c.must("Upload", q.Upload(p+rtl.Ptr(at), c.pageable(data)))
		case 1:
			copy(model[at:][:n], model[from:])
			c.must("Copy", q.Copy(p+rtl.Ptr(at), p+rtl.Ptr(from), uintptr(n)))
		default:
			got = append(got, make([]byte, n))
			want = append(want, slices.Clone(model[at:][:n]))
			c.must("Download", q.Download(c.pageable(got[len(got)-1]), p+rtl.Ptr(at)))
		}
	}
	c.same("the device's memory after operations that overlap", c.get(q, p, size), model)
	c.same("the downloads among them", slices.Concat(got...), slices.Concat(want...))
}

// checkOrder checks that operations run in the order in which they were enqueued, even with more of
// them pending than a hardware queue holds.
func checkOrder(c *checker) {
	const size = 16 << 10
	c.randomOperations(c.queue(c.driver), c.alloc(c.driver, rtl.DeviceMemory, size), size, 1, 2100)
}

// checkCancellation checks that a Wait with a cancelled context either completes or returns the
// context's error, and that a later Wait still completes the operations.
func checkCancellation(c *checker) {
	if _, ok := c.driver.(rtl.Synchronous); ok {
		return
	}
	q, want := c.queue(c.driver), noise(1, 300<<10)
	c.wait(q) // An idle queue can be waited for.
	p, got := c.alloc(c.driver, rtl.DeviceMemory, len(want)), make([]byte, len(want))
	c.must("Upload", q.Upload(p, c.pageable(want)))
	c.must("Download", q.Download(c.pageable(got), p))
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	if err := q.Wait(ctx); err == nil {
		c.same("a download that a wait has reported as done", got, want)
	} else if !errors.Is(err, context.Canceled) {
		c.faultf("Wait gives %v, want nil or the context's error", err)
	}
	ctx, cancel = context.WithCancel(context.Background())
	defer cancel()
	c.must("Wait after a cancelled one", q.Wait(ctx))
	c.same("a download after a cancelled wait", got, want)
}

// checkMarkers passes data through three queues that are ordered only by markers. The host waits
// only for a marker of the last queue.
func checkMarkers(c *checker) {
	queues := []rtl.Queue{c.queue(c.driver), c.queue(c.driver), c.queue(c.driver)}
	if _, ok := queues[0].(rtl.Recorder); !ok {
		return
	}
	record := func(q rtl.Queue) rtl.Marker {
		m, err := q.(rtl.Recorder).Record()
		c.must("Record", err)
		return m
	}
	follow := func(q, leader rtl.Queue) {
		m := record(leader)
		defer m.Release()
		c.must("After", q.(rtl.Recorder).After(m))
	}
	follow(queues[1], queues[0]) // an idle queue
	const size = 200 << 10
	a, b := c.alloc(c.driver, rtl.DeviceMemory, size), c.alloc(c.driver, rtl.DeviceMemory, size)
	for round := range 8 {
		want, got := noise(round, size), make([]byte, size)
		c.must("Upload", queues[0].Upload(a, c.pageable(want)))
		follow(queues[0], queues[0])
		follow(queues[1], queues[0])
		c.must("Copy", queues[1].Copy(b, a, size))
		follow(queues[2], queues[1])
		c.must("Download", queues[2].Download(c.pageable(got), b))
		m := record(queues[2])
		c.must("Marker.Wait", m.Wait(context.Background()))
		c.same("a download before a marker, after two others", got, want)
		for _, q := range queues {
			c.wait(q)
		}
		c.must("Marker.Wait once more", m.Wait(context.Background()))
		m.Release()
	}
}

// concurrently runs f in n goroutines, each with a checker of its own, while another goroutine runs
// the garbage collector continuously. It then merges their faults and cleanups into c.
func (c *checker) concurrently(n int, f func(c *checker, i int)) {
	members := make([]checker, n)
	var working, collecting sync.WaitGroup
	for i := range members {
		member := &members[i]
		member.driver = c.driver
		working.Go(func() { member.protect(func() { f(member, i) }) })
	}
	done := make(chan struct{})
	collecting.Go(func() {
		for {
			select {
			case <-done:
				return
			default:
				runtime.GC()
			}
		}
	})
	working.Wait()
	close(done)
	collecting.Wait()
	for i, member := range members {
		for _, fault := range member.faults {
			c.faults = append(c.faults, fmt.Errorf("goroutine %d: %w", i, fault))
		}
		c.queues = append(c.queues, member.queues...)
		c.cleanups = append(c.cleanups, member.cleanups...)
		c.lent = append(c.lent, member.lent...)
	}
}

func checkConcurrency(c *checker) {
	c.concurrently(6, func(c *checker, i int) {
		const size = 8 << 10
		q := c.queue(c.driver)
		for round := range 5 {
			c.randomOperations(q, c.alloc(c.driver, memoryKinds[i%2], size), size, 1000*i+round, 80)
		}
	})
}
