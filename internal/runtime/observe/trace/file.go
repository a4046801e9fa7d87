package trace

import (
	"bytes"
	"os"
)

// A file is a trace file that is valid JSON at every moment. That is needed because a Go program
// can end without notice, and Perfetto rejects incomplete JSON.
//
// The file is an array that ends in blanks and a closing bracket, and new events overwrite the
// blanks. A kill can cut a write short only at a page boundary, so no event crosses one.
//
// A pipe or terminal gets the events as they come, and no closing bracket.
type file struct {
	*os.File
	regular bool
	started bool  // the file has an event, so the next event needs a comma
	used    int64 // where the blanks start
	size    int64 // the size of the whole file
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
	// Another process may still be writing to the old file, so unlink that and make a new one.
	if info, err := os.Lstat(name); err == nil && info.Mode().IsRegular() {
		_ = os.Remove(name) // If this fails, Create truncates the file.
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

// write appends events, each of which starts with separator.
func (f *file) write(events []byte) error {
	if !f.started {
		f.started = true
		events = events[1:] // The first event has no comma.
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

// put writes text over the next blanks.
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

// grow appends blanks, and only then moves the closing bracket behind them. Writing the blanks
// takes long, and the file must stay valid meanwhile.
func (f *file) grow() error {
	// Perfetto reads a MiB at a time, and rejects a read that starts after the bracket. So the size
	// is never a round number.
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
