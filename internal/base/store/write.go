package store

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
)

// WriteFile writes a file so that a reader sees the old contents or all of the new.
func WriteFile(name string, data []byte) error {
	// The dot hides the draft from the go command. Unlike os.CreateTemp, this heeds the umask.
	draft := filepath.Join(filepath.Dir(name), ".draft"+rand.Text())
	f, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	err = errors.Join(err, f.Close())
	if err == nil {
		err = os.Rename(draft, name)
	}
	if err != nil {
		_ = os.Remove(draft) // The first error is the one to report.
	}
	return err
}
