package suite

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/omptarget-go/omptarget/envcfg"
)

// A Log is lines that the runtime has printed.
type Log struct {
	t     *T
	Lines []string
}

// Stderr returns all that the process has printed on standard error. That includes the output of
// earlier cases, unless the case sets [Case.Env], which gives it a process of its own.
func (t *T) Stderr() Log { return t.stderrFrom(0) }

// Trace returns what is printed while f runs with LIBOMPTARGET_INFO set to flags.
func (t *T) Trace(flags envcfg.InfoFlags, f func()) Log {
	stat, err := os.Stat(t.stderr)
	t.Must(err)
	t.Runtime.SetInfo(flags)
	defer t.Runtime.SetInfo(settings().Info)
	f()
	return t.stderrFrom(stat.Size())
}

func settings() envcfg.Config {
	cfg, _ := envcfg.Parse(os.LookupEnv)
	return cfg
}

func (t *T) stderrFrom(offset int64) Log {
	f, err := os.Open(t.stderr)
	t.Must(err)
	defer f.Close()
	text, err := io.ReadAll(io.NewSectionReader(f, offset, 1<<62))
	t.Must(err)
	return t.Text(string(text))
}

// Text splits text into a Log, so that a case can match patterns against other output than standard
// error.
func (t *T) Text(text string) Log {
	return Log{t, strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })}
}

// Hex spells the address of *p as the runtime does in its lines.
func Hex[E any](p *E) string { return fmt.Sprintf("0x%016x", Address(p)) }

// compile turns a pattern, as [Log.Has] describes it, into a regular expression.
func compile(pattern string) *regexp.Regexp {
	return regexp.MustCompile(strings.ReplaceAll(regexp.QuoteMeta(pattern), `\.\.\.`, ".*"))
}

// Has checks that lines match the patterns, in that order. A pattern is literal text
// within a line, in which "..." stands for anything.
func (l Log) Has(patterns ...string) bool {
	rest := l.Lines
	for _, pattern := range patterns {
		re := compile(pattern)
		for len(rest) > 0 && !re.MatchString(rest[0]) {
			rest = rest[1:]
		}
		if !l.t.check(len(rest) > 0, "no line in its turn has %q:\n%v", pattern, l) {
			return false
		}
		rest = rest[1:]
	}
	return true
}

// Count checks that exactly n lines match the pattern.
func (l Log) Count(pattern string, n int) bool {
	re := compile(pattern)
	found := 0
	for _, line := range l.Lines {
		if re.MatchString(line) {
			found++
		}
	}
	return l.t.check(found == n, "%d lines have %q, want %d:\n%v", found, pattern, n, l)
}

// Lacks checks that no line matches the pattern.
func (l Log) Lacks(pattern string) bool { return l.Count(pattern, 0) }

func (l Log) String() string { return "\t" + strings.Join(l.Lines, "\n\t") }
