package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/omptarget-go/omptarget/internal/base/child"
	"github.com/omptarget-go/omptarget/internal/base/store"
	"github.com/omptarget-go/omptarget/internal/compiler/clang"
)

// findGPUs returns the archs of the GPUs that a program would find on this
// machine.
//
// Starting a driver can take seconds, so the answer is cached. It comes from
// "ompgo devices" in another process, so that no driver can crash or hang the
// build.
func findGPUs(s *store.Store, stderr io.Writer) (archs []clang.Arch) {
	self, _ := os.Executable() // askForGPUs reports the error.
	memo := store.NameOf(".gpus", []byte(self), gpuCacheKey())
	if text, ok := s.Get(memo); ok && json.Unmarshal(text, &archs) == nil {
		return archs
	}
	archs, err := askForGPUs()
	if err != nil {
		fmt.Fprintf(stderr, "ompgo: note: kernels are not compiled for GPUs: 'ompgo devices' failed: %v\n", err)
		return nil
	}
	text, _ := json.Marshal(archs) // Strings always marshal.
	_ = s.Set(memo, text)          // At worst the drivers are asked again.
	return archs
}

// gpuCacheKey returns the facts that decide which GPUs a program finds. It
// includes the current hour, so that any other change is noticed within an
// hour.
func gpuCacheKey() []byte {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // Machines may share a home directory.
	nodes, _ := filepath.Glob("/dev/[dkn][xfv][gdi]*")        // matches dxg, kfd and nvidia* in one scan of /dev
	variables := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return !slices.ContainsFunc([]string{"CUDA_", "HSA_", "LD_", "NVIDIA_", "OMP", "ROCR_"},
			func(prefix string) bool { return strings.HasPrefix(v, prefix) })
	})
	slices.Sort(variables)
	var libraries time.Time
	if info, err := os.Stat("/etc/ld.so.cache"); err == nil {
		libraries = info.ModTime()
	}
	groups, _ := os.Getgroups() // If this fails, the key still expires within the hour.
	return fmt.Appendf(nil, "%q %q %q %d %d %d", boot, nodes, variables, groups, libraries.Unix(), time.Now().Unix()/3600)
}

// askForGPUs runs "ompgo devices", and returns the distinct archs of its GPUs.
func askForGPUs() (archs []clang.Arch, _ error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, self, "devices", "-json")
	defer child.Tie(cmd)()
	out, err := cmd.Output()
	if err != nil {
		return nil, err
	}
	var report struct{ Devices []struct{ Arch clang.Arch } }
	if err := json.Unmarshal(out, &report); err != nil {
		return nil, err
	}
	for _, d := range report.Devices {
		if d.Arch.IsGPU() && !slices.Contains(archs, d.Arch) {
			archs = append(archs, d.Arch)
		}
	}
	return archs, nil
}
