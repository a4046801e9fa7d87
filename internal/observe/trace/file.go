package trace

import (
	"bytes"
	"os"
)

// A file is whole JSON at every moment, as a Go program ends without notice. It is an array
// that ends in blanks and its bracket, and events take the place of the blanks. Those are
// mapped into memory where that is possible, so an event costs no system call and yet
// survives a crash.
//
// A pipe or terminal gets the events as they come. The format needs no closing bracket.
type file struct {
	*os.File
	regular bool
	started bool   // it has an event, so the next needs its comma
	used    int64  // where the blanks start
	size    int64  // of the whole
	window  []byte // the end of the file, or nil if that is not mapped
}

const (
	closing = "\n]\n"
	// The file grows by its own size within these bounds. The first is a multiple of every page size.
	minGrowth = 64 << 10
	maxGrowth = 1 << 20
)

func create(name string) (*file, error) {
	// Another process may have the file mapped, and would crash if it shrank.
	if info, err := os.Lstat(name); err == nil && info.Mode().IsRegular() {
		_ = os.Remove(name) // If it stays, it is emptied.
	}
	out, err := os.Create(name)
	if err != nil {
		return nil, err
	}
	info, err := out.Stat()
	f := &file{File: out, regular: err == nil && info.Mode().IsRegular()}
	if err := f.put([]byte("[")); err != nil {
		out.Close()
		return nil, err
	}
	return f, nil
}

// write adds events, each of which starts with a comma.
func (f *file) write(events []byte) error {
	if !f.started {
		f.started, events = true, events[1:]
	}
	return f.put(events)
}

func (f *file) put(text []byte) (err error) {
	if !f.regular {
		_, err = f.Write(text)
		return err
	}
	for err == nil && f.used+int64(len(text)+len(closing)) > f.size {
		err = f.grow()
	}
	switch {
	case err != nil:
	case f.window != nil:
		copy(f.window[int64(len(f.window))-(f.size-f.used):], text)
	default:
		_, err = f.WriteAt(text, f.used)
	}
	f.used += int64(len(text))
	return err
}

// grow writes more blanks over the bracket. A full disk shows here, and not as a fault later.
func (f *file) grow() error {
	size, from := f.size+min(max(f.size, minGrowth), maxGrowth), max(f.size-int64(len(closing)), 0)
	blanks := bytes.Repeat([]byte{' '}, int(size-from))
	copy(blanks[len(blanks)-len(closing):], closing)
	if _, err := f.WriteAt(blanks, from); err != nil {
		return err
	}
	start := f.used &^ (minGrowth - 1)
	f.size, f.window = size, remap(f.window, f.File, start, int(size-start))
	return nil
}
