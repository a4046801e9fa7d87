package beyond

import "runtime"

// onCollection has the collector call f for an object that has died, and waits for that.
func onCollection(f func()) {
	done := make(chan struct{})
	runtime.AddCleanup(new([64]byte), func(struct{}) {
		defer close(done)
		f()
	}, struct{}{})
	runtime.GC()
	<-done
}
