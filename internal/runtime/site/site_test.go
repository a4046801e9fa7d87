package site

import (
	"runtime"
	"testing"
)

//go:noinline
func plain() Site { return Caller() }

//go:noinline
func generic[T any](T) Site { return Caller() }

type box[T any] struct{}

//go:noinline
func (*box[T]) method(T) Site { return Caller() }

func here() Source {
	_, file, line, _ := runtime.Caller(1)
	return Source{File: file, Line: line}
}

func TestCallerIsTheLineOfTheCall(t *testing.T) {
	check := func(got Site, want Source) {
		t.Helper()
		if got.Source() != want {
			t.Errorf("got %v, want %v", got.Source(), want)
		}
	}
	check(plain(), here())
	check(generic(1.5), here())
	check(new(box[int]).method(1), here())
	inlined := func() (Site, Source) { return plain(), here() }
	check(inlined())
	stated := Source{File: "a.c", Line: 3, Column: 7}
	check(At(&stated), stated)
	check(Site{}, Source{})
}
