package locktest

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func locked(t testing.TB) uint64 {
	t.Helper()
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		t.Fatal(err)
	}
	_, rest, _ := strings.Cut(string(status), "\nVmLck:")
	var kib uint64
	if _, err := fmt.Sscanf(rest, "%d kB", &kib); err != nil {
		t.Fatalf("reading VmLck from /proc/self/status: %v", err)
	}
	return kib << 10
}
