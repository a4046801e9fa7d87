package target_test

import (
	"runtime"
	"testing"

	"github.com/omptarget-go/omptarget/target"
)

// The kernel unmaps its own data, as another goroutine might while it runs.
func TestLaunchOnDataThatIsUnmappedMeanwhile(t *testing.T) {
	for name, c := range map[string]struct {
		exit target.MapType
		end  func()
		want []int
	}{
		"release": {target.Release, func() {}, count(1, 4)},
		"delete":  {target.Delete, func() {}, count(1, 4)},
		"panic":   {target.Release, func() { panic("no") }, count(0, 4)},
		"Goexit":  {target.Release, runtime.Goexit, count(0, 4)},
	} {
		t.Run(name, func(t *testing.T) {
			r := onGeneric(t)
			gone, stays := count(0, 4), count(0, 4)
			r.enter(target.Slice(target.To, gone), target.Slice(target.To, stays))
			ended := make(chan struct{})
			go func() {
				defer close(ended)
				err := launch(r.dev, [2][]int{gone, stays}, func(s [2][]int) {
					r.exit(target.Slice(c.exit, gone))
					increment(s[0])
					increment(s[1])
					c.end()
				}, target.Slice(target.ToFrom, gone), target.Slice(target.ToFrom, stays))
				same(r, "failed", err != nil, name == "panic")
			}()
			r.await("the launch", ended)
			same(r, "what was unmapped", gone, c.want)
			same(r, "what stays", stays, count(0, 4))
			r.entries(1)
			same(r, "its count", r.dev.Mappings()[0].Dynamic, 1)
			r.exit(target.Slice(target.From, stays))
			same(r, "what stayed", stays, count(1, 4))
		})
	}
}

func TestLaunchCountsOnceOnAnEntry(t *testing.T) {
	r := onGeneric(t)
	s := count(0, 8)
	r.enter(target.Slice(target.To, s))
	during := look(r, [2][]int{s[:4], s[4:]}, func([2][]int) uint64 { return r.dev.Mappings()[0].Dynamic },
		target.Slice(target.To, s[4:]), target.Slice(target.ToFrom, s[:4]))
	same(r, "the count in the kernel", during, 2)
	same(r, "the count after it", r.dev.Mappings()[0].Dynamic, 1)
	r.exit(target.Slice(target.Release, s))
}

// A kernel caches the entries of its last launch, which may have been reused for other data since.
func TestLaunchAfterItsDataWasMappedAnew(t *testing.T) {
	rigs := []*rig{onGeneric(t), onGeneric(t)}
	kernel := target.NewKernel("increment", func(_ *target.Thread, s *[]int) { increment(*s) })
	all, want := count(0, 8), count(0, 8)
	for round := range 12 {
		r, lo, hi := rigs[round/3%2], round%3, 4+round%4
		r.enter(target.Slice(target.To, all[lo:hi]))
		r.ok(kernel.Launch(r.dev, all[2:4], target.Slice(target.ToFrom, all[2:4])))
		same(r, "the host's before the exit", all, want)
		r.exit(target.Slice(target.From, all[lo:hi]))
		increment(want[2:4])
		same(r, "the host's after it", all, want)
		r.ok(kernel.Launch(r.dev, all[2:4], target.Slice(target.ToFrom, all[2:4])))
		increment(want[2:4])
		same(r, "the host's after a launch that maps it", all, want)
	}
}
