package main

// static int one(void) { return 1; }
import "C"

import (
	"os"

	"github.com/omptarget-go/omptarget/internal/integration/tools/testdata/ownmain"
)

func main() {
	if got := ownmain.Stale(); len(os.Args) > 1 {
		os.Exit(got - int(C.one()))
	}
}
