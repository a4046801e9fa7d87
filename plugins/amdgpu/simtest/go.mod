// The path leaves out plugins/, where ompgo looks for no directives.
module github.com/omptarget-go/omptarget/simtest

go 1.26.0

require (
	github.com/google/go-cmp v0.7.0
	github.com/omptarget-go/omptarget v0.0.0
	github.com/sarchlab/akita/v4 v4.9.0
	github.com/sarchlab/mgpusim/v4 v4.2.0
)

require (
	github.com/ebitengine/purego v0.11.3 // indirect
	github.com/philhofer/fwd v1.2.0 // indirect
	github.com/rogpeppe/go-internal v1.16.0 // indirect
	github.com/rs/xid v1.6.0 // indirect
	github.com/tebeka/atexit v0.3.0 // indirect
	github.com/tinylib/msgp v1.6.5 // indirect
	golang.org/x/exp v0.0.0-20261121134650-e1094eeca1b5 // indirect
	golang.org/x/sys v0.50.0 // indirect
)

replace github.com/omptarget-go/omptarget => ../../..
