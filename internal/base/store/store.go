// Package store is ompgo's cache directory.
//
// Every entry is named by a digest and appears by a rename, so processes share the
// directory without locks, and one that is killed leaves only a temporary file to prune.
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
	touchAfter = time.Hour          // how far an entry's time may lag behind its last use
	pruneEvery = 24 * time.Hour     // how often the directory is searched for old entries
	keepFor    = 5 * 24 * time.Hour // since the last use, as in the go command's cache
)

// A Name is that of an entry: a digest and an extension.
type Name string

// NameOf returns the name of the entry that the parts stand for.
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

// Open opens the directory ompgo in the user's cache directory. Where there is none
// to write in, as in many containers, it uses the go command's.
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

// Path returns the absolute path of an entry.
func (s *Store) Path(name Name) string { return filepath.Join(s.dir, string(name)) }

// use reports whether an entry exists, and keeps it from being pruned.
func (s *Store) use(name Name) bool {
	info, err := os.Stat(s.Path(name))
	if now := time.Now(); err == nil && now.Sub(info.ModTime()) > touchAfter {
		_ = os.Chtimes(s.Path(name), now, now) // At worst it is made again.
	}
	return err == nil
}

// Get returns the contents of an entry, if there is one.
func (s *Store) Get(name Name) ([]byte, bool) {
	if !s.use(name) {
		return nil, false
	}
	data, err := os.ReadFile(s.Path(name))
	return data, err == nil
}

// Set gives an entry its contents.
func (s *Store) Set(name Name, data []byte) error {
	if s.holds(name, data) {
		return nil
	}
	// On Windows the rename fails while another build reads the entry that it just made.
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

// Dir returns the path of an entry that is a directory. If it does not exist yet, fill
// is called to make its contents in an empty one.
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

// Scratch makes an empty directory for the caller to remove. If that is killed first, it is pruned.
func (s *Store) Scratch() (string, error) {
	dir, err := os.MkdirTemp(s.dir, "draft")
	if err != nil {
		return "", fmt.Errorf("writing to the cache: %w", err)
	}
	return dir, nil
}

// prune removes the entries that have long been unused. What it cannot remove does no harm.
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
		// A directory loses its name first, so that half of one is never taken for an entry.
		path := s.Path(Name(entry.Name()))
		if os.Rename(path, path+"~") == nil {
			path += "~"
		} else if entry.IsDir() {
			continue
		}
		_ = os.RemoveAll(path)
	}
}
