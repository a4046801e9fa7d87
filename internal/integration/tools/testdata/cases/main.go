// Cases runs the one that its argument names. A comment "want" is what must be reported for its
// line, and nothing else may be. The comments "mapping" and "access" are a finding's other lines.
// A case that ends in Mended is the twin of another.
package main

import (
	"log"
	"os"

	"github.com/omptarget-go/omptarget/target"
)

var cases = map[string]func(){}

func main() {
	log.SetFlags(0)
	cases[os.Args[1]]()
	switch os.Getenv("END") {
	case "exit":
		os.Exit(0)
	case "exit3":
		os.Exit(3)
	case "fatal":
		log.Fatalf("the %s end", "fatal")
	case "panic":
		panic("the end")
	case "kill":
		self, _ := os.FindProcess(os.Getpid())
		_ = self.Kill()
		select {}
	}
}

const n = 1000

var sink float64

// ramp returns n numbers that are neither 0 nor equal.
func ramp() []float64 {
	x := make([]float64, n)
	for i := range x {
		x[i] = float64(i + 1)
	}
	return x
}

func device() *target.Device {
	d, err := target.Default().DefaultDevice()
	if err != nil {
		log.Fatal(err)
	}
	return d
}
