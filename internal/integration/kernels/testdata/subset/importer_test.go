package subset_test

import (
	_ "unsafe"

	"github.com/omptarget-go/omptarget/internal/integration/kernels/testdata/subset/table"
)

//go:linkname bias github.com/omptarget-go/omptarget/internal/integration/kernels/testdata/subset/table.bias
var bias int

// No package with directives imports this one, so the translator does not see these changes.
func init() { table.Gain, table.Offsets[1], bias = 3, 50, 8 }
