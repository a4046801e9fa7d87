package clang

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/omptarget-go/omptarget/internal/base/child"
	"github.com/omptarget-go/omptarget/internal/base/store"
)

const amdTriple = "amdgcn-amd-amdhsa"

// flags returns the arguments for clang and for lld. link is nil if the image needs no linking.
func (a Arch) flags() (compile, link []string) {
	// Go's integer arithmetic wraps, its pointers may alias whatever their types, and kernels never fuse a
	// multiplication with an addition.
	compile = strings.Fields("--no-default-config -std=gnu17 -ffreestanding -nostdlibinc -fno-strict-aliasing -fwrapv " +
		"-ffp-contract=off -fno-math-errno -fno-ident")
	add := func(flags ...string) { compile = append(compile, flags...) }
	if a.Family() != NVIDIA { // PTX has no stack protector, and clang warns of the flag.
		add("-fno-stack-protector")
	}
	switch a.Family() {
	case NVIDIA:
		add("--target=nvptx64-nvidia-cuda", "-march="+string(a), "--cuda-feature=+ptx"+strconv.Itoa(ptxVersions[a.capability()]),
			"-nogpulib", "-O2", "-S")
		return compile, nil
	case AMD:
		add("--target="+amdTriple, "-mcpu="+string(a), "-mcode-object-version=5", "-nogpulib", "-O2", "-fPIC", "-c")
		return compile, []string{"-shared", "--no-undefined"}
	case ARM: // The outlined atomics lie in a library that is not linked.
		add("--target=aarch64-unknown-linux-gnu", "-mno-outline-atomics")
	default:
		add("--target=x86_64-unknown-linux-gnu", "-march="+string(a))
		if a == "x86-64-v4" {
			add("-mprefer-vector-width=512")
		}
	}
	add("-O3", "-falign-loops=64", "-fPIC", "-fvisibility=hidden", "-c")
	// The functions of the C library that the image calls, such as memmove, are resolved when it is loaded.
	return compile, []string{"-shared", "-z", "noexecstack"}
}

// A Source is C, with the files that it includes.
type Source struct {
	Text    string
	Headers fs.FS
	// Strict makes warnings errors. It is for tests only, because each release of clang adds warnings.
	Strict bool
}

// Digest returns a hash of everything that determines an image, apart from the compiler itself.
func (s Source) Digest(a Arch) store.Name {
	compile, link := a.flags()
	return store.NameOf("", fmt.Append(nil, compile, link, s.headersDigest()), []byte(s.Text))
}

func (s Source) headersDigest() store.Name {
	var parts [][]byte
	// A file that cannot be read is reported when the headers are copied.
	_ = fs.WalkDir(s.Headers, ".", func(name string, _ fs.DirEntry, _ error) error {
		text, _ := fs.ReadFile(s.Headers, name)
		parts = append(parts, []byte(name), text)
		return nil
	})
	return store.NameOf("", parts...)
}

// Compile returns the image of a source, from the cache if that has it.
func (c *Compiler) Compile(s Source, a Arch) ([]byte, error) {
	// A cached image is preceded by its digest, so that damaged machine code cannot get into a program.
	key := store.NameOf(".image", []byte(c.ID), []byte(s.Digest(a)), fmt.Append(nil, s.Strict))
	if cached, _ := c.store.Get(key); len(cached) > sha256.Size {
		if image := cached[sha256.Size:]; sha256.Sum256(image) == [sha256.Size]byte(cached) {
			return image, nil
		}
	}
	image, err := c.compile(s, a)
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(image)
	return image, c.store.Set(key, append(sum[:], image...))
}

func (c *Compiler) compile(s Source, a Arch) ([]byte, error) {
	// All file names are relative to this directory, so that no path of the build machine gets into the image.
	dir, err := c.store.Scratch()
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := os.CopyFS(dir, s.Headers); err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(dir, "kernels.c"), []byte(s.Text), 0o666); err != nil {
		return nil, err
	}
	compile, link := a.flags()
	if c.Version == 22 && a.Family() == X86 {
		// This unrolls loops that keep a bounds check. It is LLVM's own option, which later versions may lack.
		compile = append(compile, "-mllvm", "-unroll-runtime-multi-exit")
	}
	if s.Strict {
		compile = append(compile, "-Wall", "-Wextra", "-Werror")
	}
	output := "kernels.out"
	// -fintegrated-cc1 keeps clang to one process. Otherwise killing it would leave its child running.
	_, err = run(dir, c.path, slices.Concat(compile, []string{"-I.", "-fno-crash-diagnostics", "-fintegrated-cc1", "kernels.c", "-o", output})...)
	if err == nil && link != nil {
		_, err = run(dir, c.linker, append(link, output, "-o", "kernels.so")...)
		output = "kernels.so"
	}
	if err != nil {
		return nil, err
	}
	return os.ReadFile(filepath.Join(dir, output))
}

// run runs a program, and returns its standard output and standard error together.
func run(dir, program string, args ...string) ([]byte, error) {
	const maxLines = 20
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	defer child.Tie(cmd)()
	output, err := cmd.CombinedOutput()
	if err != nil {
		lines := bytes.Split(bytes.TrimSpace(output), []byte("\n"))
		return nil, fmt.Errorf("%s: %w\n%s", program, err, bytes.Join(lines[:min(len(lines), maxLines)], []byte("\n")))
	}
	return output, nil
}
