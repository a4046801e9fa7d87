package gocmd

import (
	"os"
	"path/filepath"
)

// ShortPath formats the absolute name of a file as the go command does in a
// compiler's message: relative to the working directory if that is shorter, as
// in ./x.go and ../y/y.go.
func ShortPath(name string) string {
	wd, err := os.Getwd()
	if err != nil {
		return name
	}
	dir := filepath.Dir(name)
	rel, err := filepath.Rel(wd, dir)
	if err != nil || len(rel) >= len(dir) {
		return name
	}
	return rel + string(filepath.Separator) + filepath.Base(name)
}

// Within reports whether the absolute name lies below the directory, and
// returns it relative to the directory.
func Within(dir, name string) (rel string, ok bool) {
	rel, err := filepath.Rel(dir, name)
	return rel, err == nil && filepath.IsLocal(rel)
}
