package clang

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/omptarget-go/omptarget/internal/base/store"
)

const (
	// Variable is the environment variable that names the compiler.
	Variable = "OMPGO_CLANG"

	oldest = 22 // the first version with masked vector builtins
	newest = 30 // the last N for which Find looks for clang-N
)

// ErrAbsent says that there is no clang that is new enough.
var ErrAbsent = fmt.Errorf("there is no clang %d or newer on the path; install clang-%[1]d and lld-%[1]d, or name it in %s", oldest, Variable)

// A Compiler is a clang that is new enough.
type Compiler struct {
	// ID identifies the installed clang and lld. It changes whenever their output might.
	ID string

	path, linker string // linker is "" if there is no lld
	capabilities
	store *store.Store
}

// capabilities are what a clang supports. They are cached, because asking clang takes longer than a build in
// which nothing has changed.
type capabilities struct {
	Version  int
	Families []Family
	AMD      []Arch
}

// Find returns the compiler that the environment names, or else one on the path.
func Find(s *store.Store) (*Compiler, error) {
	if name := os.Getenv(Variable); name != "" {
		c, err := open(name, s)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", Variable, err)
		}
		return c, nil
	}
	names := []string{"clang-" + strconv.Itoa(oldest), "clang"}
	for version := oldest + 1; version <= newest; version++ {
		names = append(names, "clang-"+strconv.Itoa(version))
	}
	for _, name := range names {
		if c, err := open(name, s); err == nil {
			return c, nil
		}
	}
	return nil, ErrAbsent
}

func open(name string, s *store.Store) (*Compiler, error) {
	path, err := exec.LookPath(name)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return nil, err
	}
	c := &Compiler{ID: identify(path), path: path, store: s}
	cacheKey := store.NameOf(".clang", []byte(c.ID))
	if text, ok := s.Get(cacheKey); !ok || json.Unmarshal(text, &c.capabilities) != nil {
		c.capabilities, err = queryCapabilities(path)
		if err != nil {
			return nil, err
		}
		text, _ = json.Marshal(c.capabilities) // Numbers and strings always marshal.
		_ = s.Set(cacheKey, text)              // At worst clang is asked again.
	}
	if c.Version < oldest {
		return nil, fmt.Errorf("%s is clang %d, and kernels need %d or newer", path, c.Version, oldest)
	}
	actual, _ := filepath.EvalSymlinks(path) // LookPath has just found the file.
	for _, name := range []string{filepath.Join(filepath.Dir(actual), "ld.lld"), "ld.lld-" + strconv.Itoa(c.Version), "ld.lld"} {
		if linker, err := exec.LookPath(name); err == nil {
			c.linker = linker
			c.ID += identify(linker)
			break
		}
	}
	return c, nil
}

// identify returns a fingerprint of a program from its path, size and time, which is cheaper than reading it.
func identify(path string) string {
	actual, _ := filepath.EvalSymlinks(path) // Stat reports the same error.
	info, err := os.Stat(path)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintf("%q %q %d %d\n", path, actual, info.Size(), info.ModTime().UnixNano())
}

// queryCapabilities runs clang to find its version, its back ends and the AMD GPUs that it knows.
func queryCapabilities(path string) (a capabilities, _ error) {
	banner, err := run("", path, "--version")
	if err != nil {
		return a, fmt.Errorf("asking for the version: %w", err)
	}
	version := regexp.MustCompile(`clang version (\d{1,4})\.`).FindSubmatch(banner)
	if version == nil {
		return a, fmt.Errorf("%s is not clang", path)
	}
	a.Version, _ = strconv.Atoi(string(version[1]))
	if a.Version < oldest {
		return a, nil
	}
	backEnds, err := run("", path, "-print-targets")
	if err != nil {
		return a, fmt.Errorf("asking for the targets: %w", err)
	}
	for _, word := range strings.Fields(string(backEnds)) {
		if family := map[string]Family{"x86-64": X86, "aarch64": ARM, "nvptx64": NVIDIA, "amdgcn": AMD}[word]; family != Unknown {
			a.Families = append(a.Families, family)
		}
	}
	if slices.Contains(a.Families, AMD) {
		processors, err := run("", path, "--target="+amdTriple, "-nogpulib", "-print-supported-cpus")
		if err != nil {
			return a, fmt.Errorf("asking for the AMD GPUs: %w", err)
		}
		for _, word := range strings.Fields(string(processors)) {
			if arch := Arch(word); arch.Family() == AMD && arch.Check() == nil {
				a.AMD = append(a.AMD, arch)
			}
		}
	}
	return a, nil
}

// Check returns an error unless the compiler can make images for the arch.
func (c *Compiler) Check(a Arch) error {
	switch err := a.Check(); {
	case err != nil:
		return err
	case !slices.Contains(c.Families, a.Family()):
		return fmt.Errorf("%s was built without that back end; name another clang in %s", c.path, Variable)
	case a.Family() == AMD && !slices.Contains(c.AMD, a):
		return fmt.Errorf("clang %d knows only %s", c.Version, Join(c.AMD, ", "))
	case a.Family() != NVIDIA && c.linker == "":
		return fmt.Errorf("there is no ld.lld beside clang or on the path; install lld-%d", c.Version)
	}
	return nil
}
