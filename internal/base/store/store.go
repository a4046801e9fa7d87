// Package store is ompgo's cache directory.
//
// Every item is named by a digest and is put in place by a rename. So processes share the directory
// without locks, and a killed process leaves only a temporary file, which is pruned later.
package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

const (
	touchAfter = time.Hour          // how far an item's time may lag behind its last use
	pruneEvery = 24 * time.Hour     // how often the directory is searched for old items
	keepFor    = 5 * 24 * time.Hour // since the last use, as in the go command's cache
)

// A Name names an item: it is a digest and an extension.
type Name string

// NameOf returns the name made of the digest of parts and the extension ext.
func NameOf(ext string, parts ...[]byte) Name {
	h := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(h, "%d:", len(part))
		h.Write(part)
	}
	return Name(hex.EncodeToString(h.Sum(nil)[:16]) + ext)
}

// A Store is a cache directory.
type Store struct{ dir string }

// Open opens the directory ompgo in the user's cache directory. If there is no writable cache
// directory, as in many containers, it uses goCache, the go command's cache.
func Open(goCache string) (*Store, error) {
	var s *Store
	parent, err := os.UserCacheDir()
	if err == nil {
		s, err = openIn(parent)
	}
	if err != nil && filepath.IsAbs(goCache) {
		s, err = openIn(goCache)
	}
	if err != nil {
		return nil, fmt.Errorf("no cache directory: %w", err)
	}
	s.prune()
	return s, nil
}

func openIn(parent string) (*Store, error) {
	dir := filepath.Join(parent, "ompgo")
	return &Store{dir}, os.MkdirAll(dir, 0o777)
}

// Path returns the absolute path of an item.
func (s *Store) Path(name Name) string { return filepath.Join(s.dir, string(name)) }

// use reports whether an item exists, and updates its time to keep it from being pruned.
func (s *Store) use(name Name) bool {
	info, err := os.Stat(s.Path(name))
	if now := time.Now(); err == nil && now.Sub(info.ModTime()) > touchAfter {
		_ = os.Chtimes(s.Path(name), now, now) // If this fails, the item is pruned and made again.
	}
	return err == nil
}

// Get returns the contents of an item, if it exists.
func (s *Store) Get(name Name) ([]byte, bool) {
	if !s.use(name) {
		return nil, false
	}
	data, err := os.ReadFile(s.Path(name))
	return data, err == nil
}

// Set stores the contents of an item.
func (s *Store) Set(name Name, data []byte) error {
	if s.holds(name, data) {
		return nil
	}
	// On Windows the rename fails while another build is reading the same item, which it has just
	// made.
	if err := WriteFile(s.Path(name), data); err != nil && !s.holds(name, data) {
		return fmt.Errorf("writing to the cache: %w", err)
	}
	return nil
}

func (s *Store) holds(name Name, data []byte) bool {
	old, ok := s.Get(name)
	return ok && bytes.Equal(old, data)
}

// Put stores data under its own digest, and returns the path of the file.
func (s *Store) Put(ext string, data []byte) (string, error) {
	name := NameOf(ext, data)
	return s.Path(name), s.Set(name, data)
}

// Dir returns the path of an item that is a directory. If the item does not exist yet, Dir calls
// fill to write its contents into an empty directory.
func (s *Store) Dir(name Name, fill func(dir string) error) (string, error) {
	if s.use(name) {
		return s.Path(name), nil
	}
	draft, err := s.Scratch()
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(draft)
	err = fill(draft)
	if err == nil {
		err = os.Rename(draft, s.Path(name))
	}
	if err != nil && !s.use(name) {
		return "", fmt.Errorf("writing to the cache: %w", err)
	}
	return s.Path(name), nil
}

// Scratch makes an empty directory for the caller to remove. If the caller is killed first, the
// directory is pruned later.
func (s *Store) Scratch() (string, error) {
	dir, err := os.MkdirTemp(s.dir, "draft")
	if err != nil {
		return "", fmt.Errorf("writing to the cache: %w", err)
	}
	return dir, nil
}

// prune removes the items that have long been unused. It ignores failures, which do no harm.
func (s *Store) prune() {
	const stamp = "pruned"
	if info, err := os.Stat(s.Path(stamp)); err == nil && time.Since(info.ModTime()) < pruneEvery {
		return
	}
	_ = WriteFile(s.Path(stamp), nil)
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err != nil || time.Since(info.ModTime()) < keepFor {
			continue
		}
		// Rename a directory first, so that a half-removed one is never taken for an item.
		path := s.Path(Name(entry.Name()))
		if os.Rename(path, path+"~") == nil {
			path += "~"
		} else if entry.IsDir() {
			continue
		}
		_ = os.RemoveAll(path)
	}
}
