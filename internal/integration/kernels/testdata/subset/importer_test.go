package subset_test

import "github.com/omptarget-go/omptarget/internal/integration/kernels/testdata/subset/table"

// No package with directives imports this one, so the translator does not see these changes.
func init() { table.Gain, table.Offsets[1] = 3, 50 }
