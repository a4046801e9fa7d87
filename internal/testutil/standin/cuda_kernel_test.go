//go:build linux

package standin_test

import (
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/internal/base/dynlib"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/testutil/standin"
)

const launchKernel = "cuLaunchKernel"

func (c *cuda) ptx() string { return string(standin.PTX(c, kernels, "sm_70")) }

func (c *cuda) module(image string) uintptr {
	return c.get("cuModuleLoadDataEx", out, c.text(image), 0, 0, 0)
}

func (c *cuda) function(name string) uintptr {
	return c.get("cuModuleGetFunction", out, c.module(c.ptx()), c.text(name))
}

func (c *cuda) extra(buffer, size uintptr) uintptr { return c.words(1, buffer, 2, c.words(size), 0) }

func (c *cuda) launch(f, stream, p, n uintptr) {
	c.ok(launchKernel, f, 1, 1, 1, 1, 1, 1, 0, stream, 0, c.extra(c.words(p, n), 12))
}

func TestCUDAModules(t *testing.T) {
	for name, image := range map[string]func(*cuda) string{
		"PTX":   (*cuda).ptx,
		"cubin": func(c *cuda) string { return string(standin.Cubin(c, []byte(c.ptx()), "sm_80")) },
	} {
		onCUDA(t, name, standin.CUDA{Arch: 86}, func(c *cuda) {
			const teams, threads = 3, 100
			m := c.module(image(c))
			c.gives(500, "cuModuleGetFunction", out, m, c.text("bias"))
			equal(c, "a variable's size", c.get("cuModuleGetGlobal_v2", 0, out, m, c.text("bias")), 8)
			f := c.get("cuModuleGetFunction", out, m, c.text("rotate"))
			equal(c, "the second parameter's offset", c.get("cuFuncGetParamInfo", f, 1, out, 0), 8)
			c.gives(invalidValue, "cuFuncGetParamInfo", f, 2, out, 0)
			p := c.alloc(4 * teams * threads)
			check := c.rotation(p, teams, threads)
			c.d.Hold()
			c.ok(launchKernel, f, teams, 1, 1, threads, 1, 1, 4*threads, 0, c.words(c.words(p), c.words(0)), 0)
			c.violates("have not ended", func() { c.call("cuModuleUnload", m) })
			c.d.Release()
			c.ok("cuCtxSynchronize")
			check()
		})
	}
	onCUDA(t, "an address as an initial value", standin.CUDA{}, func(c *cuda) {
		m := c.module(c.ptx())
		variable := func(name string) uintptr { return c.get("cuModuleGetGlobal_v2", out, 0, m, c.text(name)) }
		equal(c, "the address", c.load(variable("bias_address")), uint32(variable("bias")+4))
	})
	onCUDA(t, "refusals", standin.CUDA{Arch: 75, Version: 12020}, func(c *cuda) {
		ptx := c.ptx()
		for _, r := range []struct {
			image  string
			status standin.Status
			log    string
		}{
			{ptx + "\xcb\xcb", 218, "syntax error"}, // no NUL
			{ptx[:strings.LastIndex(ptx, "}")], 218, "syntax error"},
			{strings.Replace(ptx, ".target sm_70", ".target sm_80", 1), 218, "higher than"},
			{strings.Replace(ptx, ".version 7.0", ".version 8.3", 1), 222, "current version is '8.2'"},
			{string(standin.Cubin(c, []byte(ptx), "sm_80")), 209, ""},
			{string(standin.AMDGCN(c, kernels, "gfx942")), 200, ""},
			{"prose", 200, ""},
		} {
			buffer := c.host(page)
			values := c.words(buffer, page)
			c.gives(r.status, "cuModuleLoadDataEx", out, c.text(r.image), 2, c.words(6<<32|5), values)
			log := dynlib.String(buffer)
			if size := word(raw.Bytes(values, 16)[8:]); !strings.Contains(log, r.log) || size != uintptr(len(log)) {
				c.Errorf("the log is %q with the size %d, want %q", log, size, r.log)
			}
		}
		c.live("context")
	})
}

func TestCUDALaunches(t *testing.T) {
	onCUDA(t, "arguments", standin.CUDA{}, func(c *cuda) {
		f, p := c.function("append"), c.alloc(4)
		c.store(p, 0)
		args := c.words(p, 1)
		launch := func(want standin.Status, threads, shared, pointers, extra uintptr) {
			c.Helper()
			c.gives(want, launchKernel, f, 2, 1, 1, threads, 1, 1, shared, 0, pointers, extra)
		}
		c.d.Hold()
		launch(invalidValue, 1025, 0, 0, c.extra(args, 12))
		launch(invalidValue, 1, 0, c.words(args, args+8), c.extra(args, 12))
		launch(invalidValue, 1, 0, 0, 0)
		launch(701, 1, 0, 0, c.extra(args, 16))
		c.violates("takes 12 bytes", func() { launch(invalidValue, 1, 0, 0, c.extra(args, 8)) })
		launch(invalidValue, 1, 50<<10, 0, c.extra(args, 12))
		c.ok("cuFuncSetAttribute", f, 8, 50<<10)
		launch(0, 2, 50<<10, 0, c.extra(args, 12))
		*at(args + 8) = 2 // They have been copied.
		c.violates("a kernel that has not ended", func() { c.call("cuMemFree_v2", p) })
		c.d.Release()
		c.settle()
		equal(c, "the digits of two blocks of two", c.load(p), 1111)
	})
	for kernel, want := range map[string]standin.Status{"trap": 719, "append": 700} {
		onCUDA(t, kernel+" on a null pointer", standin.CUDA{}, func(c *cuda) {
			c.launch(c.function(kernel), 0, 0, 1)
			c.gives(want, "cuCtxSynchronize")
		})
	}
}
