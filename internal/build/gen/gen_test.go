package gen

import "testing"

func TestOutputKeepsTheMeaningOfTheName(t *testing.T) {
	for source, want := range map[string]string{
		"a_b/x.go":              "a_b/x_omp.go",
		"x_y.go":                "x_y_omp.go",
		"x_test.go":             "x_omp_test.go",
		"x_linux.go":            "x_omp_linux.go",
		"x_y_arm64.go":          "x_y_omp_arm64.go",
		"x_linux_arm64_test.go": "x_omp_linux_arm64_test.go",
		"x_arm64_linux.go":      "x_arm64_omp_linux.go",
		"x_linux_windows.go":    "x_linux_omp_windows.go",
		"x_test_linux.go":       "x_test_omp_linux.go",
		"x_unix.go":             "x_unix_omp.go",
		"x_linux.pb.go":         "x_omp_linux.pb.go",
		"test.go":               "test_omp.go",
		"linux_test.go":         "linux_omp_test.go",
		"linux_arm64.go":        "linux_omp_arm64.go",
	} {
		if got := outputOf(source); got != want {
			t.Errorf("%s gives %s, want %s", source, got, want)
		}
	}
}

func TestNeedsTag(t *testing.T) {
	for top, want := range map[string]bool{
		"":                                       false,
		"//go:build linux":                       false,
		"//go:build !ompgo":                      false,
		"//go:build ompgo || linux":              false,
		"//go:build !(!ompgo && linux)":          false,
		"package q\n//go:build ompgo":            false,
		"//go:build ompgo":                       true,
		"\ufeff// Notice.\r\n//go:build ompgo\r": true,
		"//go:build linux && ompgo":              true,
		"//go:build a && ompgo || ompgo && b":    true,
		"//go:build !(!ompgo || linux)":          true,
	} {
		if got := needsTag(buildConstraint([]byte(top + "\n\npackage p\n"))); got != want {
			t.Errorf("%q: got %t, want %t", top, got, want)
		}
	}
}

// Gen reads files that the go command has not looked at, so they may hold anything.
func FuzzHeader(f *testing.F) {
	f.Add(kernelsHeader + "\n" + archsLabel + "sm_90\n\n//go:build !ompgo && (a || b)\n\npackage p\n\nvar _ = f(&x)\n")
	f.Fuzz(func(t *testing.T, text string) {
		if r, _ := parseRegistration("0-omp.go", []byte(text)); r != nil && !isGenerated(r.text) {
			t.Errorf("%q is a registration that gen has not written", text)
		}
		const longest = 900 // go/build/constraint limits the size of an expression.
		if line := withTag(buildConstraint([]byte(text))); len(line) < longest && !needsTag(buildConstraint([]byte(line+"\n\npackage p"))) {
			t.Errorf("gen asks for the line %q, and does not accept it", line)
		}
	})
}

func TestWithTagKeepsTheConstraint(t *testing.T) {
	got := withTag(buildConstraint([]byte("//go:build a || b\n\npackage p")))
	if want := "//go:build ompgo && (a || b)"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
