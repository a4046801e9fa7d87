// Package cases links every conformance case.
//
// A file with directives has the build tag ompgo, and its translation lies beside it.
package cases

import (
	// Each adds its cases to the suite.
	_ "github.com/omptarget-go/omptarget/conformance/internal/cases/api"
	_ "github.com/omptarget-go/omptarget/conformance/internal/cases/attach"
	_ "github.com/omptarget-go/omptarget/conformance/internal/cases/beyond"
	_ "github.com/omptarget-go/omptarget/conformance/internal/cases/counts"
	_ "github.com/omptarget-go/omptarget/conformance/internal/cases/deviceaddr"
	_ "github.com/omptarget-go/omptarget/conformance/internal/cases/kernels"
	_ "github.com/omptarget-go/omptarget/conformance/internal/cases/mappers"
	_ "github.com/omptarget-go/omptarget/conformance/internal/cases/strided"
	_ "github.com/omptarget-go/omptarget/conformance/internal/cases/unified"
)

//go:generate go run ../../../cmd/ompgo gen ./...
