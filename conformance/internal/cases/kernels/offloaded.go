package kernels

import (
	"fmt"

	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/envcfg"
)

// launching returns run with a check that it launches n kernels on the device. The results
// of most cases here would be the same on the host.
func launching(n int, run func(t *suite.T)) func(t *suite.T) {
	return func(t *suite.T) {
		t.Trace(envcfg.InfoKernel, func() { run(t) }).Count(fmt.Sprintf("device %d info: Launching kernel", t.Dev.Num()), n)
	}
}
