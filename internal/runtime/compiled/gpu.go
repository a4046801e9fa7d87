package compiled

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/omptarget-go/omptarget/internal/abi"
)

// A GPU is a kernel's form for one model of GPU.
type GPU struct {
	*abi.Form
	Image     *abi.Image
	Variables []Variable
	Tags      *Tags // nil if the form uses no interface or func value of the host
}

// GPU returns the form for a GPU of the given architecture, or an error that says why there is
// none.
func (d *Directive) GPU(arch string) (*GPU, error) {
	kernels, err := d.kernels()
	if err != nil {
		return nil, err
	}
	k, image, err := chooseGPU(kernels, arch)
	if err != nil {
		return nil, err
	}
	variables, err := d.resolve(&k.GPU)
	if err != nil {
		return nil, err
	}
	return &GPU{&k.GPU, image, variables, newTags(&k.GPU)}, nil
}

// CheckGPU returns nil if a GPU of the given architecture can run every kernel of the program.
// Otherwise its error says why not.
func (r *Registry) CheckGPU(arch string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.decode()
	switch {
	case r.decodeErr != nil:
		return r.decodeErr
	case r.hasDirectives && r.order == nil:
		return fmt.Errorf("the program's kernels are only Go code; build it with -offload-arch=%s", processor(arch))
	}
	for _, at := range r.order {
		if _, _, err := chooseGPU(r.kernels[at], arch); err != nil {
			return fmt.Errorf("the kernel at %s:%d: %w", at.file, at.line, err)
		}
	}
	return nil
}

// chooseGPU returns the first of a directive's compiled kernels that has an image for arch, with
// that image.
func chooseGPU(kernels []Kernel, arch string) (Kernel, *abi.Image, error) {
	var archs []string
	var refusal string
	for _, k := range kernels {
		if k.GPU.Symbol == "" {
			refusal = cmp.Or(refusal, k.GPU.Refusal)
		} else if image := k.Pack.imageFor(arch); image != nil {
			return k, image, nil
		}
		for _, image := range k.Pack.Images {
			if !slices.Contains(archs, image.Arch) {
				archs = append(archs, image.Arch)
			}
		}
	}
	if refusal != "" {
		return Kernel{}, nil, errors.New("a GPU cannot run it: " + refusal)
	}
	has := "it is only Go code"
	if archs != nil {
		has = "it was compiled for " + strings.Join(archs, ", ")
	}
	return Kernel{}, nil, fmt.Errorf("%s, and the device is %s; build with -offload-arch=%[2]s", has, processor(arch))
}

// imageFor returns the image for exactly that processor, or else the newest PTX that the processor
// can run, or else nil.
func (p *Pack) imageFor(arch string) (best *abi.Image) {
	for i := range p.Images {
		image := &p.Images[i]
		if processor(image.Arch) == processor(arch) {
			return image
		}
		if n := capability(image.Arch); n != 0 && n <= capability(arch) && (best == nil || n > capability(best.Arch)) {
			best = image
		}
	}
	return best
}

// processor drops the features of an architecture such as gfx90a:xnack-.
func processor(arch string) string {
	name, _, _ := strings.Cut(arch, ":")
	return name
}

// capability returns the compute capability of an NVIDIA architecture, such as 90 for sm_90. For
// any other architecture it returns 0.
func capability(arch string) int {
	digits, ok := strings.CutPrefix(arch, "sm_")
	if n, err := strconv.Atoi(digits); ok && err == nil {
		return n
	}
	return 0
}

// isGPU reports whether arch names a GPU rather than a CPU.
func isGPU(arch string) bool { return strings.HasPrefix(arch, "sm_") || strings.HasPrefix(arch, "gfx") }
