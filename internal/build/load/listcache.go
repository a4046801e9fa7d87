package load

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"go/build"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/omptarget-go/omptarget/internal/base/store"
	"github.com/omptarget-go/omptarget/internal/build/gocmd"
)

// A listCache saves an unchanged build from running "go env" and "go list". A
// stale answer would make the build ignore directives, so nothing is cached if
// its inputs are hard to track.
//
// The cache compares the contents of files, never their times. An answer is
// cached only if its inputs were the same before and after the go command ran.
// So the first build learns what the inputs are, and the second caches the
// answer.
type listCache struct {
	store  *store.Store
	key    store.Name
	goRoot string // the root of the go command on the path, which may switch to another toolchain
	record record
	before store.Name // the digest of record.Inputs before the go command was asked
}

// A record is what the cache keeps for a command line in one directory and environment.
type record struct {
	Inputs   inputs
	Digest   store.Name // of the inputs, or "" if there is no answer
	Env      gocmd.Env
	Packages []*gocmd.Package
}

// inputs lists what a cached answer depends on, besides the cache key.
type inputs struct {
	Files    []string // the digest covers their contents, or that they are absent or directories
	Dirs     []string // the digest covers their source files, and the names of their subdirectories
	Programs []string // the digest covers where they are found on the path
}

// openListCache returns the cache for a command line, or nil if its answers
// must not be cached.
func openListCache(line gocmd.Line, mode gocmd.ListMode, self []byte) *listCache {
	// An error may have a cause outside the inputs. A build would still report
	// it, but gen and vet run no build.
	if line.Verb == gocmd.Gen || line.Verb == gocmd.Vet || slices.ContainsFunc(line.Patterns, unbounded) {
		return nil
	}
	wd, err := os.Getwd()
	if err != nil {
		return nil
	}
	goRoot, ok := releaseOnPath()
	if !ok {
		return nil
	}
	s, err := store.Open(os.Getenv("GOCACHE"))
	if err != nil {
		return nil
	}
	question := fmt.Appendf(nil, "%q %q %q %q %q %d", wd, goRoot, goEnvironment(), line.LoadFlags(), line.Patterns, mode)
	m := &listCache{store: s, key: store.NameOf(".list", self, question), goRoot: goRoot}
	if text, ok := s.Get(m.key); !ok || json.Unmarshal(text, &m.record) != nil {
		m.record = record{}
	}
	m.before = m.record.Inputs.digest()
	return m
}

// unbounded reports whether a pattern may match packages that are not below one directory.
func unbounded(pattern string) bool {
	return slices.Contains([]string{"all", "cmd", "std", "tool", "work"}, pattern) ||
		strings.Contains(pattern, "...") && !build.IsLocalImport(pattern) && !filepath.IsAbs(pattern)
}

// releaseOnPath returns the root of the go command on the path. It returns
// false unless the command is part of a Go release, since a wrapper script
// could choose its toolchain or settings in any way.
func releaseOnPath() (root string, ok bool) {
	path, err := exec.LookPath("go")
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return "", false
	}
	root = filepath.Dir(filepath.Dir(path))
	_, noVersion := os.Stat(filepath.Join(root, "VERSION"))
	_, noSettings := os.Stat(filepath.Join(root, "go.env"))
	return root, noVersion == nil && noSettings == nil
}

// goEnvironment returns the variables that the go command may heed when it lists packages.
func goEnvironment() []string {
	prefixes := strings.Fields("GO CGO_ CC= PATH HOME= XDG_ USERPROFILE= APPDATA= LOCALAPPDATA= TMP TEMP=")
	variables := slices.DeleteFunc(os.Environ(), func(v string) bool {
		v = strings.ToUpper(v)
		return !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(v, prefix) })
	})
	slices.Sort(variables)
	return variables
}

// get returns the cached outputs of "go env" and "go list", or nils if their
// inputs have changed.
func (m *listCache) get() (*gocmd.Env, []*gocmd.Package) {
	if m == nil || m.record.Digest != m.before {
		return nil, nil
	}
	return &m.record.Env, m.record.Packages
}

// put records the inputs of the go command's answer, and caches the answer
// itself if that is safe.
func (m *listCache) put(g *gocmd.Go, listed []*gocmd.Package) {
	if m == nil || g.Flag("overlay") != "" || slices.ContainsFunc(listed, func(p *gocmd.Package) bool { return p.Error != nil }) {
		return
	}
	r := record{Inputs: inputs{Programs: []string{g.Env.CC, g.Env.GOVERSION}}} // The C compiler decides whether cgo is on; GOTOOLCHAIN may look for the version.
	in := &r.Inputs
	in.Files = []string{g.Env.GOENV}
	for _, root := range []string{m.goRoot, g.Env.GOROOT} {
		in.Files = append(in.Files, filepath.Join(root, "VERSION"), filepath.Join(root, "go.env"))
	}
	if in.addModules(g) != nil || in.addPackages(g, listed) != nil {
		return
	}
	for _, names := range []*[]string{&in.Files, &in.Dirs} {
		slices.Sort(*names)
		*names = slices.Compact(*names)
	}
	if in.digest() == m.before { // The digest covers the names too.
		r.Digest, r.Env = m.before, g.Env
		r.Packages = slices.DeleteFunc(slices.Clone(listed), func(p *gocmd.Package) bool { return p.Standard })
	}
	if text, err := json.Marshal(r); err == nil {
		_ = m.store.Set(m.key, text) // At worst the go command is asked again.
	}
}

// addModules adds the files that choose the modules and their versions. A local
// module's go.mod affects the versions even if the build uses none of its
// packages.
func (in *inputs) addModules(g *gocmd.Go) error {
	wd, err := os.Getwd()
	if err != nil {
		return err
	}
	in.addAbove(wd, "go.mod")
	in.addAbove(wd, "go.work")
	name, workspace := g.ModuleFile()
	in.Files = append(in.Files, name, vendorList(g), filepath.Dir(vendorList(g)))
	if !workspace {
		return in.addMainModule(name, filepath.Dir(g.Env.GOMOD))
	}
	work, err := parseModules(name, modfile.ParseWork)
	if err != nil {
		return err
	}
	in.Files = append(in.Files, name+".sum")
	in.addReplacements(filepath.Dir(name), work.Replace)
	for _, use := range work.Use {
		dir := resolve(filepath.Dir(name), use.Path)
		if err := in.addMainModule(filepath.Join(dir, "go.mod"), dir); err != nil {
			return err
		}
	}
	return nil
}

func (in *inputs) addMainModule(name, dir string) error {
	f, err := parseModules(name, modfile.Parse)
	if err != nil {
		return err
	}
	if f.Module == nil {
		return fmt.Errorf("%s declares no module", name)
	}
	in.Files = append(in.Files, name, strings.TrimSuffix(name, ".mod")+".sum")
	in.addReplacements(dir, f.Replace)
	return nil
}

func (in *inputs) addReplacements(dir string, replacements []*modfile.Replace) {
	for _, r := range replacements {
		if r.New.Version == "" {
			in.Files = append(in.Files, filepath.Join(resolve(dir, r.New.Path), "go.mod"))
		}
	}
}

func parseModules[F any](name string, parse func(string, []byte, modfile.VersionFixer) (*F, error)) (*F, error) {
	text, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	return parse(name, text, nil)
}

func resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// addAbove adds the file of the given name in dir and in each of its parents.
func (in *inputs) addAbove(dir, name string) {
	for last := ""; dir != last; last, dir = dir, filepath.Dir(dir) {
		in.Files = append(in.Files, filepath.Join(dir, name))
	}
}

// addPackages adds the directories of the packages, and the directories in
// which a pattern would match a new package.
func (in *inputs) addPackages(g *gocmd.Go, listed []*gocmd.Package) error {
	for _, p := range listed {
		switch _, immutable := gocmd.Within(g.Env.GOMODCACHE, p.Dir); {
		case p.Standard:
		case immutable && p.Module != nil:
			in.Files = append(in.Files, p.Module.Dir) // The module cache may be cleaned.
		default:
			in.Dirs = append(in.Dirs, p.Dir)
			in.addAbove(p.Dir, "go.mod")
		}
	}
	for _, pattern := range g.Line.Patterns {
		prefix, _, wild := strings.Cut(pattern, "...")
		if !wild {
			continue
		}
		root, err := filepath.Abs(filepath.Dir(prefix))
		if err != nil {
			return err
		}
		err = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.IsDir() {
				return err
			}
			if name != "." && unmatched(entry.Name()) {
				return fs.SkipDir
			}
			dir := filepath.Join(root, name)
			in.Dirs = append(in.Dirs, dir)
			in.Files = append(in.Files, filepath.Join(dir, "go.mod"))
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// unmatched reports whether the pattern "..." skips directories of this name.
func unmatched(name string) bool { return name[0] == '.' || name[0] == '_' || name == "testdata" }

// digest returns a hash of the present state of the inputs. An error in reading
// an input is part of that state.
func (in *inputs) digest() store.Name {
	h := sha256.New()
	file := func(name string) {
		var text []byte
		info, err := os.Stat(name)
		if err == nil && info.Mode().IsRegular() {
			text, err = os.ReadFile(name)
		}
		fmt.Fprintf(h, "file %q %v %d\n", name, err, len(text))
		h.Write(text)
	}
	for _, name := range in.Files {
		file(name)
	}
	for _, dir := range in.Dirs {
		entries, err := os.ReadDir(dir)
		fmt.Fprintf(h, "dir %q %v\n", dir, err)
		for _, entry := range entries {
			switch name := entry.Name(); {
			case entry.IsDir() && !unmatched(name):
				fmt.Fprintf(h, "below %q\n", name)
			case slices.Contains([]string{".go", ".h", ".hh", ".hpp", ".hxx", ".s"}, filepath.Ext(name)):
				file(filepath.Join(dir, name))
			}
		}
	}
	for _, name := range in.Programs {
		path, _ := exec.LookPath(name)
		fmt.Fprintf(h, "program %q %q\n", name, path)
	}
	return store.NameOf("", h.Sum(nil))
}
