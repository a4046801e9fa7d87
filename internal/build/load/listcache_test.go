package load

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/omptarget-go/omptarget/internal/build/gocmd"
)

const appModule = "module app\ngo 1.24\nrequire dep.test/d v1.0.0\nreplace dep.test/d => ../one\n"

// project is what each case starts from, in the directory app.
const project = `-- app/go.mod --
` + appModule + `-- app/main.go --
package app
import (_ "app/aa"; _ "dep.test/d")
-- app/tagged.go --
//go:build extra

package app
-- app/aa/a.go --
package aa
-- app/bb/b.go --
package bb
-- app/empty/below/README --
-- one/go.mod --
module dep.test/d
-- one/one.go --
package d
-- two/go.mod --
module dep.test/d
-- two/two.go --
package d
-- idle/go.mod --
module idle
`

// write puts the files of an archive below root, all with one time. It removes those that say so.
func write(t *testing.T, root, archive string) {
	t.Helper()
	for _, f := range txtar.Parse([]byte(archive)).Files {
		name, when := filepath.Join(root, f.Name), time.Unix(1e9, 0)
		must(t, os.MkdirAll(filepath.Dir(name), 0o777))
		must(t, os.WriteFile(name, f.Data, 0o666))
		must(t, os.Chtimes(name, when, when))
		if string(f.Data) == "remove\n" {
			must(t, os.Remove(name))
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// enterProject makes the project with more files, and an environment of its own.
func enterProject(t *testing.T, more string) (root string) {
	if _, ok := releaseOnPath(); !ok {
		t.Skip("the go command on the path is not a release's own")
	}
	root = t.TempDir()
	write(t, root, project+more)
	t.Chdir(filepath.Join(root, "app"))
	home := filepath.Join(root, "home")
	for name, value := range map[string]string{
		"HOME": home, "XDG_CACHE_HOME": home, "LocalAppData": home, "GOENV": filepath.Join(root, "goenv"),
		"GOFLAGS": "", "GOWORK": "", "GOPROXY": "off", "GOTOOLCHAIN": "local", "TEST_TELEMETRY_DIR": os.DevNull,
		"GODEBUG": "goindex=0", // The go command's own index would be fooled by the times.
	} {
		t.Setenv(name, value)
	}
	return root
}

func lineOf(t *testing.T, command string) gocmd.Line {
	words := strings.Fields(command)
	line, err := gocmd.Parse(gocmd.Verb(words[0]), words[1:])
	must(t, err)
	return line
}

// found describes the packages of a command line.
func found(t *testing.T, command string) (text string) {
	t.Helper()
	graph, err := Find(lineOf(t, command), io.Discard)
	must(t, err)
	for _, p := range graph.Packages {
		text += fmt.Sprintln(p.ImportPath, p.Sources(), p.Error)
	}
	return text
}

// remembered reports whether the next Find would do without the go command.
func remembered(t *testing.T, command string) bool {
	line, mode := lineOf(t, command), gocmd.Deps
	if line.Verb != gocmd.Build {
		mode |= gocmd.Tests
	}
	self, err := executableID()
	must(t, err)
	env, _ := openListCache(line, mode, self).get()
	return env != nil
}

func TestChangesAreNoticed(t *testing.T) {
	const (
		workspace = "-- go.work --\ngo 1.24\nuse (\n./app\n./idle\n)\n"
		replaced  = "replace dep.test/d v1.0.0 => ../two\n"
	)
	unpruned := strings.Replace(appModule, "1.24", "1.16", 1) // Every requirement's go.mod is read.
	for _, c := range []struct {
		name, command, more string
		change              string // an archive, a variable, or another command
		want                string // in what is found only afterwards
	}{
		{"new file", "build", "", "-- app/aa/new.go --\npackage aa", "new.go"},
		{"new file in a replacement", "build", "", "-- one/new.go --\npackage d", "new.go"},
		{"new test", "test", "", "-- app/x_test.go --\npackage app", "x_test.go"},
		{"removed file", "build", "", "-- app/aa/a.go --\nremove", "app/aa []"},
		{"import, at the same size and time", "build", "", "-- app/main.go --\npackage app\nimport (_ \"app/bb\"; _ \"dep.test/d\")", "b.go"},
		{"import of a named file", "build main.go", "", "-- app/main.go --\npackage app\nimport _ \"app/bb\"", "b.go"},
		{"constraint of an ignored file", "build", "", "-- app/tagged.go --\n//go:build ompgo\n\npackage app", "tagged.go"},
		{"go.mod", "build", "", "-- app/go.mod --\n" + appModule + replaced, "two.go"},
		{"-modfile", "build -modfile=x.mod", "-- app/x.mod --\n" + appModule, "-- app/x.mod --\n" + appModule + replaced, "two.go"},
		{"go.mod of a replacement", "build -mod=mod", "-- app/go.mod --\n" + unpruned + "require idle v0.0.0\nreplace idle => ../idle\nreplace dep.test/d v1.1.0 => ../two\n",
			"-- idle/go.mod --\nmodule idle\nrequire dep.test/d v1.1.0", "two.go"},
		{"new go.mod above an import", "build", "", "-- app/aa/go.mod --\nmodule other", "app/aa []"},
		{"new go.work", "build", "", "-- go.work --\ngo 1.24\nuse (\n./app\n./two\n)", "two.go"},
		{"go.work", "build", workspace, workspace + "replace dep.test/d => ./two", "two.go"},
		{"go.mod of an idle member", "build", workspace + "-- app/go.mod --\n" + appModule + "replace dep.test/d v1.1.0 => ../two\n",
			"-- idle/go.mod --\nmodule idle\nrequire dep.test/d v1.1.0", "two.go"},
		{"new vendor", "build", "", "-- app/vendor/dep.test/d/v.go --\npackage d\n-- app/vendor/modules.txt --\n" +
			"# dep.test/d v1.0.0 => ../one\n## explicit\ndep.test/d\n# dep.test/d => ../one", "v.go"},
		{"package in a new directory", "build ./...", "", "-- app/aa/x/y/new.go --\npackage y", "new.go"},
		{"package in an old directory", "build ./...", "", "-- app/empty/below/new.go --\npackage y", "new.go"},
		{"removed nested go.mod", "build ./...", "-- app/bb/go.mod --\nmodule other\n", "-- app/bb/go.mod --\nremove", "b.go"},
		{"go env -w", "build", "", "-- goenv --\nGOFLAGS=-tags=extra", "tagged.go"},
		{"GOFLAGS", "build", "", "GOFLAGS=-tags=extra", "tagged.go"},
		{"GOOS", "build", "-- app/x_plan9.go --\npackage app\n", "GOOS=plan9 GOARCH=amd64", "x_plan9.go"},
		{"flag", "build", "", "build -tags=extra", "tagged.go"},
		{"pattern", "build .", "", "build ./bb", "b.go"},
		{"verb", "build", "-- app/x_test.go --\npackage app\n", "test", "x_test.go"},
	} {
		t.Run(c.name, func(t *testing.T) {
			root := enterProject(t, c.more)
			before := found(t, c.command)
			found(t, c.command)
			if !remembered(t, c.command) {
				t.Fatalf("two builds left no answer; they found\n%s", before)
			}
			if recalled := found(t, c.command); recalled != before {
				t.Fatalf("recalled\n%swant\n%s", recalled, before)
			}
			switch {
			case strings.HasPrefix(c.change, "--"):
				write(t, root, c.change)
			case strings.HasPrefix(c.change, "GO"):
				for _, variable := range strings.Fields(c.change) {
					name, value, _ := strings.Cut(variable, "=")
					t.Setenv(name, value)
				}
			default:
				c.command = c.change
			}
			if remembered(t, c.command) {
				t.Fatal("the old answer stands")
			}
			if after := found(t, c.command); strings.Contains(before, c.want) || !strings.Contains(after, c.want) {
				t.Errorf("want %s only afterwards; before:\n%safter:\n%s", c.want, before, after)
			}
		})
	}
}

func TestDoubtfulAnswersAreNotKept(t *testing.T) {
	for command, more := range map[string]string{
		"build ./missing":       "",
		"build app/...":         "",
		"build all":             "",
		"vet":                   "",
		"build -overlay=o.json": "-- app/o.json --\n{}",
		"build main.go":         "-- app/go.mod --\nremove\n-- app/main.go --\npackage app",
	} {
		t.Run(command, func(t *testing.T) {
			enterProject(t, more)
			for range 3 {
				found(t, command)
			}
			if remembered(t, command) {
				t.Error("the answer was kept")
			}
		})
	}
}

func TestChangeDuringListingIsNotKept(t *testing.T) {
	root := enterProject(t, "")
	found(t, "build")
	line := lineOf(t, "build")
	self, err := executableID()
	must(t, err)
	m := openListCache(line, gocmd.Deps, self)
	g, err := gocmd.Open(line, nil, io.Discard)
	must(t, err)
	listed, err := g.List(gocmd.Deps)
	must(t, err)
	write(t, root, "-- app/late.go --\npackage app")
	m.put(g, listed)
	if after := found(t, "build"); !strings.Contains(after, "late.go") {
		t.Errorf("late.go is missing from\n%s", after)
	}
}
