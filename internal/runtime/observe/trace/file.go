package trace

import (
	"bytes"
	"os"
)

// A file is whole JSON however the program ends, as a Go program does without notice, and
// Perfetto rejects any other. It is an array that ends in blanks and its bracket, and events
// take the place of the blanks. A kill cuts a write short only between two pages, so no event
// lies across them.
//
// A pipe or terminal gets the events as they come, and no closing bracket.
type file struct {
	*os.File
	regular bool
	started bool  // it has an event, so the next needs its comma
	used    int64 // where the blanks start
	size    int64 // of the whole
}

const (
	// separator starts each event, and occurs nowhere else.
	separator = ",\n"
	closing   = "\n]\n"
	page      = 4 << 10
	// The file grows by its own size within these bounds.
	minGrowth = 16 * page
	maxGrowth = 1 << 20
)

func create(name string) (*file, error) {
	// Another process may be writing to the file, and keeps that one to itself.
	if info, err := os.Lstat(name); err == nil && info.Mode().IsRegular() {
		_ = os.Remove(name) // If it stays, it is emptied.
	}
	out, err := os.Create(name)
	if err != nil {
		return nil, err
	}
	info, err := out.Stat()
	f := &file{File: out, regular: err == nil && info.Mode().IsRegular(), used: 1}
	start := "["
	if f.regular {
		start += closing
	}
	if _, err := f.WriteString(start); err != nil {
		out.Close()
		return nil, err
	}
	f.size = int64(len(start))
	return f, nil
}

// write adds events.
func (f *file) write(events []byte) error {
	if !f.started {
		f.started, events = true, events[1:]
	}
	if !f.regular {
		_, err := f.Write(events)
		return err
	}
	for len(events) > 0 {
		piece, room := events, int(page-f.used%page)
		if len(piece) > room {
			if end := bytes.LastIndex(piece[:room], []byte(separator)); end > 0 {
				piece = piece[:end]
			} else if room < page {
				f.used += int64(room)
				continue
			} // Otherwise one event is longer than a page.
		}
		if err := f.put(piece); err != nil {
			return err
		}
		events = events[len(piece):]
	}
	return nil
}

func (f *file) put(text []byte) error {
	for f.used+int64(len(text)+len(closing)) > f.size {
		if err := f.grow(); err != nil {
			return err
		}
	}
	_, err := f.WriteAt(text, f.used)
	f.used += int64(len(text))
	return err
}

// grow adds blanks, and only then moves the bracket behind them, as the first takes long.
func (f *file) grow() error {
	// Perfetto reads whole MiBs, and rejects one that starts after the bracket. So no size is round.
	old, size := f.size, max(f.size, page)+min(max(f.size, minGrowth), maxGrowth)
	blanks := bytes.Repeat([]byte{' '}, int(size-old))
	if _, err := f.WriteAt(blanks, old); err != nil {
		return err
	}
	f.size = size
	if _, err := f.WriteAt([]byte(closing), size-int64(len(closing))); err != nil {
		return err
	}
	_, err := f.WriteAt(blanks[:len(closing)], old-int64(len(closing)))
	return err
}
