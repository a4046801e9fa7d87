package ownmain_test

import (
	"fmt"
	"testing"

	"github.com/omptarget-go/omptarget/internal/integration/tools/testdata/ownmain"
)

func TestMain(m *testing.M) {
	defer fmt.Println("torn down")
	m.Run()
}

func TestPassesByLuck(t *testing.T) {
	if ownmain.Stale() == 0 {
		t.Error("the kernel has not run")
	}
}
