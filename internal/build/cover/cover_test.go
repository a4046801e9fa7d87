package cover

import (
	"encoding/json"
	"errors"
	"go/build"
	"go/scanner"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// instrument runs the cover tool on a file as the go command does.
func instrument(t *testing.T, name, mode string) []byte {
	dir := t.TempDir()
	in := func(base string) string { return filepath.Join(dir, base) }
	config, err := json.Marshal(map[string]string{"OutConfig": in("config"), "PkgPath": "p", "PkgName": "main", "Granularity": "perblock"})
	err = errors.Join(err, os.WriteFile(in("pkgcfg"), config, 0o666),
		os.WriteFile(in("list"), []byte(in("covervars.go")+"\n"+in("out.go")+"\n"), 0o666))
	output, toolErr := exec.Command("go", "tool", "cover",
		"-pkgcfg", in("pkgcfg"), "-mode", mode, "-var", "goCover_", "-outfilelist", in("list"), name).CombinedOutput()
	text, readErr := os.ReadFile(in("out.go"))
	err = errors.Join(err, toolErr, readErr)
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return text
}

// tokens leaves out semicolons, of which the tool writes more than it needs.
func tokens(text []byte) (list []string) {
	var s scanner.Scanner
	s.Init(token.NewFileSet().AddFile("", -1, len(text)), text, nil, 0)
	for _, tok, literal := s.Scan(); tok != token.EOF; _, tok, literal = s.Scan() {
		if tok != token.SEMICOLON {
			list = append(list, tok.String()+literal)
		}
	}
	return list
}

// A source that is its own translation must come out as the cover tool made it. These
// files have labels, gotos, selects, and empty blocks and cases.
func TestTransplantIntoTheSource(t *testing.T) {
	for name, mode := range map[string]string{
		"net/http/transport.go": "atomic", "regexp/syntax/parse.go": "count", "runtime/proc.go": "set",
	} {
		name = filepath.Join(build.Default.GOROOT, "src", name)
		source, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		want := instrument(t, name, mode)
		got, err := Transplant(source, want, source, "goCover_")
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if diff := cmp.Diff(tokens(want), tokens(got)); diff != "" {
			t.Errorf("%s (-tool +transplanted):\n%s", name, diff)
		}
	}
}
