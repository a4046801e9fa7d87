package gocmd

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// An Overlay maps the absolute name of a file to the name of the file to read
// in its place, or to "" if the file counts as deleted.
type Overlay map[string]string

type overlayFile struct{ Replace map[string]string }

// ReadOverlay reads a file in the format of the flag -overlay.
func ReadOverlay(name string) (Overlay, error) {
	text, err := os.ReadFile(name)
	if err != nil {
		return nil, fmt.Errorf("reading overlay: %w", err)
	}
	var file overlayFile
	if err := json.Unmarshal(text, &file); err != nil {
		return nil, fmt.Errorf("parsing overlay %s: %w", name, err)
	}
	overlay := Overlay{}
	for from, to := range file.Replace {
		from, err = filepath.Abs(from)
		if err == nil && to != "" {
			to, err = filepath.Abs(to)
		}
		if err != nil {
			return nil, err
		}
		overlay[from] = to
	}
	return overlay, nil
}

// Encode returns the overlay in the format of the flag -overlay.
func (o Overlay) Encode() ([]byte, error) { return json.Marshal(overlayFile{o}) }

// ReadFile reads a file, named by its absolute path, as a build would see it.
func (o Overlay) ReadFile(name string) ([]byte, error) {
	actual, replaced := o[name]
	switch {
	case !replaced:
		return os.ReadFile(name)
	case actual == "":
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	return os.ReadFile(actual)
}
