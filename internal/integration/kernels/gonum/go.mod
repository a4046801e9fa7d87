module github.com/omptarget-go/omptarget/internal/integration/kernels/gonum

go 1.26.0

require (
	github.com/omptarget-go/omptarget v0.0.0
	gonum.org/v1/gonum v0.18.0
)

require (
	github.com/ebitengine/purego v0.11.3 // indirect
	github.com/philhofer/fwd v1.2.0 // indirect
	github.com/tinylib/msgp v1.6.5 // indirect
	golang.org/x/exp v0.0.0-20261121134650-e1094eeca1b5 // indirect
	golang.org/x/mod v0.43.0 // indirect
	golang.org/x/sync v0.25.0 // indirect
	golang.org/x/sys v0.50.0 // indirect
	golang.org/x/tools v0.53.0 // indirect
)

replace github.com/omptarget-go/omptarget => ../../../..

tool github.com/omptarget-go/omptarget/cmd/ompgo
