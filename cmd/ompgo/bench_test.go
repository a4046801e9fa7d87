package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/omptarget-go/omptarget/internal/testutil/harness"
)

const benchProgram = `package main

import (
	"fmt"

	"github.com/omptarget-go/omptarget/target"
)

var _ target.Clause // so that both builds have the runtime to look at

func main() {
	y := make([]float32, 1000)
	//omp:target teams distribute parallel for
	for i := range y {
		y[i] = float32(i)
	}
	fmt.Println(y[999])
}
`

type cost struct{ wall, cpu time.Duration }

// BenchmarkUnchangedBuild runs "go build" and "ompgo build" in turn with nothing to do.
func BenchmarkUnchangedBuild(b *testing.B) {
	host, dir := findHost(b), b.TempDir()
	harness.WriteModule(b, dir, "example.com/bench")
	// The go command does not index a directory that has just changed.
	source, past := filepath.Join(dir, "main.go"), time.Now().Add(-time.Minute)
	if err := errors.Join(os.WriteFile(source, []byte(benchProgram), 0o666), os.Chtimes(source, past, past)); err != nil {
		b.Fatal(err)
	}
	build := func(tool string, total *cost) {
		cmd := exec.Command(tool, "build", "-o", "by-"+tool)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), host.environment(dir)...)
		start := time.Now()
		if out, err := cmd.CombinedOutput(); err != nil {
			b.Fatalf("%s build: %v\n%s", tool, err, out)
		}
		total.wall += time.Since(start)
		total.cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	}
	for range 2 { // The second build is the one whose packages ompgo remembers.
		build("go", new(cost))
		build("ompgo", new(cost))
	}
	var plain, translated cost
	for b.Loop() {
		build("go", &plain)
		build("ompgo", &translated)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(plain.wall.Seconds()*1e3/float64(b.N), "go-ms/op")
	b.ReportMetric(translated.wall.Seconds()*1e3/float64(b.N), "ompgo-ms/op")
	b.ReportMetric(float64(translated.wall)/float64(plain.wall), "ompgo/go")
	b.ReportMetric(float64(translated.cpu)/float64(plain.cpu), "cpu-ompgo/go")
}
