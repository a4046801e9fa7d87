package lang

import (
	"errors"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/check"
	"github.com/omptarget-go/omptarget/target"
)

// panicsAt checks that a kernel of f panics at *where with all the words.
func panicsAt(t *testing.T, where *target.Source, f func(), words ...string) *target.PanicError {
	t.Helper()
	p, ok := errors.AsType[*target.PanicError](check.Fails(t, f, nil, words...))
	if !ok {
		t.Fatal("the cause is no PanicError")
	}
	check.Same(t, "the place of the panic", p.Source, *where)
	if !*check.Compiled && !strings.Contains(string(p.Stack), where.String()) {
		t.Errorf("the stack lacks %v:\n%s", *where, p.Stack)
	}
	return p
}

func TestPanicCitesTheUsersLine(t *testing.T) {
	check.Clean(t)
	var at target.Source
	s := make([]int, 8)
	p := panicsAt(t, &at, func() {
		at = check.Below(5)
		//omp:target teams distribute parallel for \
		//omp:num_teams(2) num_threads(2)
		for i := range s {
			s[i] = 1
			s[i] += s[i+i/7]
		}
	}, "index out of range [8] with length 8")
	if _, ok := p.Value.(runtime.Error); !ok {
		t.Errorf("the value is a %T, want a runtime.Error", p.Value)
	}
	check.All(t, "s, which is not copied back", s, 0)

	panicsAt(t, &at, func() {
		at = check.Below(3)
		//omp:target map(s[2:4])
		for i := range s {
			s[i]++
		}
	}, "outside the mapped section")

	panicsAt(t, &at, func() {
		at = check.Below(6)
		//omp:parallel num_threads(3)
		{
			//omp:for collapse(2)
			for i := range 2 {
				for j := range 2 {
					s[2*i+j] = 1 / (i + j)
				}
			}
			//omp:barrier
		}
	}, "divide by zero")

	panicsAt(t, &at, func() {
		at = check.Below(3)
		//omp:target
		//omp:atomic
		s[len(s)]++
	}, "index out of range")
}

var failingLine = check.Below(4)

func failInThread(n int) {
	if target.ThreadNum() == n {
		panic(io.ErrUnexpectedEOF)
	}
}

func TestPanicInACallee(t *testing.T) {
	check.Clean(t)
	p := panicsAt(t, &failingLine, func() {
		//omp:target parallel num_threads(3)
		{
			failInThread(1)
			//omp:barrier
		}
	})
	if *check.Compiled {
		check.Same(t, "the value", p.Value, any(errors.New("io.ErrUnexpectedEOF")))
	} else {
		check.Same(t, "the value", p.Value, any(io.ErrUnexpectedEOF))
	}
}

func TestFailureCitesTheDirective(t *testing.T) {
	check.Clean(t)
	var entered, at target.Source
	s := make([]int, 4)
	_ = s
	entered = check.Below(1)
	//omp:target data map(s[:2])
	{
		err := check.Fails(t, func() {
			at = check.Below(1)
			//omp:target enter data map(to: s[1:])
		}, target.ErrOverlap, "s[1:]")
		check.List(t, "the files", []string{err.Source.File, err.Conflict.Source.File}, "panic_test.go", "panic_test.go")
		check.List(t, "the lines", []int{err.Source.Line, err.Conflict.Source.Line}, at.Line, entered.Line)
	}
}

func TestKernelRecoversItsOwnPanic(t *testing.T) {
	check.Clean(t)
	s := []int{0}
	//omp:target
	func() {
		defer func() {
			if recover() != nil {
				s[0] = 1
			}
		}()
		s[len(s)] = 2
	}()
	check.List(t, "s", s, 1)
}

func TestBadLaunchSizes(t *testing.T) {
	check.Clean(t)
	s, negative := []int{0}, -1
	_ = negative
	check.Fails(t, func() {
		//omp:target teams num_teams(negative)
		s[target.TeamNum()]++
	}, target.ErrInvalid)
	check.Fails(t, func() {
		//omp:target parallel for schedule(static, negative)
		for i := range s {
			s[i]++
		}
	}, nil, "chunk size")
}
