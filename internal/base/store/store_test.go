package store

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func setUserCache(t *testing.T, dir string) {
	for _, name := range []string{"HOME", "XDG_CACHE_HOME", "LocalAppData"} {
		t.Setenv(name, dir)
	}
}

func open(t *testing.T) *Store {
	setUserCache(t, t.TempDir())
	s, err := Open("")
	must(t, err)
	return s
}

func TestPartsOfANameDoNotRunTogether(t *testing.T) {
	if NameOf("", []byte("ab"), []byte("c")) == NameOf("", []byte("a"), []byte("bc")) {
		t.Error("ab, c and a, bc have the same name")
	}
}

func TestPutMendsADamagedEntry(t *testing.T) {
	s := open(t)
	path, err := s.Put(".go", []byte("whole"))
	must(t, err)
	must(t, os.Truncate(path, 2))
	again, err := s.Put(".go", []byte("whole"))
	must(t, err)
	if text, _ := os.ReadFile(path); again != path || string(text) != "whole" {
		t.Errorf("%s holds %q, and the entry is at %s", path, text, again)
	}
}

func TestRivalsSeeWholeEntries(t *testing.T) {
	s, data := open(t), bytes.Repeat([]byte("x"), 1<<20)
	var rivals sync.WaitGroup
	for range 8 {
		rivals.Go(func() {
			file, fileErr := s.Put("", data)
			dir, dirErr := s.Dir("d", func(dir string) error { return os.WriteFile(filepath.Join(dir, "f"), data, 0o666) })
			for _, name := range []string{file, filepath.Join(dir, "f")} {
				got, err := os.ReadFile(name)
				err = errors.Join(fileErr, dirErr, err)
				if err != nil || len(got) != len(data) {
					t.Errorf("%s has %d bytes: %v", name, len(got), err)
				}
			}
		})
	}
	rivals.Wait()
	if entries, _ := os.ReadDir(s.dir); len(entries) != 3 {
		t.Errorf("the cache has %v, want two entries and the stamp", entries)
	}
}

func TestFailedDirLeavesNothing(t *testing.T) {
	s, failure := open(t), errors.New("no room")
	if _, err := s.Dir("d", func(string) error { return failure }); !errors.Is(err, failure) || s.use("d") {
		t.Errorf("got %v, and the entry exists: %t", err, s.use("d"))
	}
}

func TestPrune(t *testing.T) {
	s := open(t)
	age := func(names ...Name) {
		past := time.Now().Add(-keepFor - time.Hour)
		for _, name := range names {
			must(t, os.Chtimes(s.Path(name), past, past))
		}
	}
	must(t, errors.Join(s.Set("old", nil), s.Set("used", nil), s.Set("new", nil), os.MkdirAll(s.Path("tree/below"), 0o777)))
	age("old", "used", "tree")
	s.Get("used")
	reopen := func(want int) {
		t.Helper()
		_, err := Open("")
		must(t, err)
		if entries, _ := os.ReadDir(s.dir); len(entries) != want || !s.use("used") || !s.use("new") {
			t.Fatalf("the cache has %v, want %d files", entries, want)
		}
	}
	reopen(5) // It was pruned a moment ago.
	age("pruned")
	reopen(3)
}

func TestWithoutAUserCache(t *testing.T) {
	setUserCache(t, "")
	if _, err := Open("off"); err == nil {
		t.Error("opened a cache with nowhere to put it")
	}
	goCache := t.TempDir()
	s, err := Open(goCache)
	must(t, err)
	if want := filepath.Join(goCache, "ompgo"); s.dir != want {
		t.Errorf("the cache is %s, want %s", s.dir, want)
	}
}
