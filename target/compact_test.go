package target_test

import (
	"runtime"
	"testing"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/target"
)

type listNode struct {
	next, prev *listNode
	value      int
}

// bytesPerNode launches a new kernel on a doubly linked list of n nodes, in a new runtime. It returns
// how much the launch has allocated in the Go heap for each node, garbage included.
func bytesPerNode(tb testing.TB, n int) uint64 {
	rt, err := target.New(target.Config{Config: envcfg.Default()})
	if err != nil {
		tb.Fatal(err)
	}
	defer rt.Close()
	dev, _ := rt.DefaultDevice()
	head := new(listNode)
	for p, i := head, 1; i < n; p, i = p.next, i+1 {
		p.next = &listNode{prev: p, value: i}
	}
	k := target.NewKernel("list", func(_ *target.Thread, head **listNode) {
		for p := (*head).next; p != nil; p = p.next {
			p.value = p.prev.value + 2
		}
	})
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err = k.Launch(dev, head, target.Var(target.ToFrom, head))
	runtime.ReadMemStats(&after)
	if err != nil {
		tb.Fatal(err)
	}
	for p, i := head, 0; i < n; p, i = p.next, i+1 {
		if p.value != 2*i {
			tb.Fatalf("node %d holds %d, want %d", i, p.value, 2*i)
		}
	}
	return (after.TotalAlloc - before.TotalAlloc) / uint64(n)
}

func TestDeepCopyOfSmallNodesIsCompact(t *testing.T) {
	const bound = 1700
	if got := bytesPerNode(t, 50_000); got > bound {
		t.Errorf("a deep copy has allocated %d bytes for each node, want at most %d", got, bound)
	}
}

func BenchmarkLinkedList(b *testing.B) {
	var bytes uint64
	for b.Loop() {
		bytes = bytesPerNode(b, 200_000)
	}
	b.ReportMetric(float64(bytes), "B/node")
}
