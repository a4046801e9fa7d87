package examples

import (
	"image/png"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/internal/testutil/harness"
)

const timing = ` in [\d.]+s \(serial Go [\d.]+s\)\n`

// The sizes are odd, so that no loop divides evenly among teams.
var examples = []struct {
	name, args string
	stdout     string // A pattern for the whole text.
	launches   int
	resident   string // A variable, if any, that goes to the device once for all launches.
}{
	{"heat", "-n 65 -steps 7 -o plate.png", `heat: 65×65 cells, 7 steps, peak 100.0 °C: correct` + timing + `heat: wrote plate.png\n`, 7, "cur"},
	{"cg", "-n 7", `cg: 49 unknowns, 9 steps, peak 4.65809: correct to 1e-08` + timing, 3 * 9, "p"},
	{"nbody", "-n 101 -steps 3", `nbody: 101 bodies, 3 steps, kinetic energy 8.789e-05: correct to 1e-09` + timing, 2 * 3, "bodies"},
	{"kmeans", "-n 5001 -k 5 -rounds 4", `kmeans: 5001 pixels, 5 colours, 4 rounds, RMS error [\d.]+: correct` + timing, 4, "pixels"},
	{"blur", "-n 75", `blur: 75×75 pixels, contrast from [\d.]+ to [\d.]+: correct` + timing, 1, ""},
	{"montecarlo", "-paths 5001 -steps 5", `montecarlo: 5001 paths, price 7.34 ± 0.18 \(formula 7.13\): correct to 1e-09` + timing, 1, ""},
	{"raytrace", "-n 45 -o scene.png", `raytrace: 45×45 pixels, \d+ shapes, brightness [\d.]+: correct` + timing + `raytrace: wrote scene.png\n`, 1, ""},
	{"server", "-n 33 -clients 8 -requests 99", `server: 33×33 weights, 99 requests from 8 goroutines: correct to 0.0001` + timing, 99, "s.weights"},
	// A request whose deadline has passed launches nothing.
	{"search", "-n 1001 -dims 9 -requests 6 -hurry 0s", `search: 1001×9 vectors, 6 queries, 6 timed out at 0s: correct` + timing, 6*2 + 3, "c.vectors"},
}

func TestWithOmpgo(t *testing.T) {
	const all = harness.Module + "/examples/..."
	harness.DependOnPackages(t, all)
	bin := t.TempDir() + string(filepath.Separator)
	// The kernels stay Go code here. internal/integration/kernels runs their compiled forms.
	build := slices.Concat([]string{"build", "-offload-arch=none", "-ldflags=-w", "-o", bin}, harness.OwnBuildFlags(), []string{all})
	if _, stderr := run(t, "", nil, harness.Ompgo(t), build...); strings.Contains(stderr, ": warning: ") {
		t.Errorf("the build warns:\n%s", stderr)
	}

	dir := t.TempDir()
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			const launchesAndCopies = "LIBOMPTARGET_INFO=0x30"
			stdout, trace := run(t, dir, []string{launchesAndCopies}, program(bin, e.name), strings.Fields(e.args)...)
			if !regexp.MustCompile(`\A` + e.stdout + `\z`).MatchString(stdout) {
				t.Errorf("printed %q, want %#q", stdout, e.stdout)
			}
			if n := strings.Count(trace, " device 0 info: Launching kernel "); n != e.launches {
				t.Errorf("launched %d kernels on device 0, want %d", n, e.launches)
			}
			copies := regexp.MustCompile(`from host to device, .*, Name=` + regexp.QuoteMeta(e.resident) + `\n`)
			if n := len(copies.FindAllString(trace, -1)); e.resident != "" && n != 1 {
				t.Errorf("copied %s to the device %d times, want once", e.resident, n)
			}
			if e.name == "heat" {
				checkPicture(t, filepath.Join(dir, "plate.png"))
			}
		})
	}
}

// The test in bench/loop has directives, so it needs ompgo to run it.
func TestLaunchOfADirectiveAllocatesNothing(t *testing.T) {
	harness.SkipIfRace(t)
	harness.DependOnFiles(t, "../bench/loop")
	const name = "TestLaunchOnResidentDataAllocatesNothing"
	stdout, _ := run(t, "", nil, harness.Ompgo(t), "test", "-count=1", "-ldflags=-w", "-v", "-run", name, "../bench/loop")
	if !strings.Contains(stdout, "--- PASS: "+name) {
		t.Errorf("%s did not run:\n%s", name, stdout)
	}
}

func checkPicture(t *testing.T, path string) {
	f, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	img, err := png.Decode(f)
	if err != nil {
		t.Fatal(err)
	}
	corner, _, _, _ := img.At(0, 0).RGBA()
	petal, _, _, _ := img.At(32, 20).RGBA()
	if size := img.Bounds().Size(); size.X != 65 || size.Y != 65 || corner != 0 || petal != 0xffff {
		t.Errorf("got %v pixels with red %#x in a corner and %#x in a petal, want 65×65, none and all", size, corner, petal)
	}
}

// run runs a program that must succeed, on the generic device with default settings.
func run(t *testing.T, dir string, env []string, name string, args ...string) (stdout, stderr string) {
	t.Helper()
	r := harness.MustRun(t, dir, append([]string{"OMPGO_PLUGINS=generic"}, env...), name, args...)
	return r.Stdout, r.Stderr
}

func program(dir, name string) string {
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	return filepath.Join(dir, name)
}
