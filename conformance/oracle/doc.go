// Package oracle has only tests. They give the same random programs to this runtime and to LLVM's
// libomptarget 22, and after every operation compare the results, the tables with their dynamic and
// hold counts, and the contents of device and host memory.
//
//	go test ./conformance/oracle
//	go test ./conformance/oracle -v -timeout 0 -run TestRandom -ops 1000000 -seed 7
//	go test ./conformance/oracle -run TestProgram -program "$PWD/shrunken.txt"
//
// Both runtimes live in a worker process, which the test watches, because LLVM aborts
// on a failed construct. A construct that fails in this runtime must have changed nothing. To check that
// LLVM fails it too, the test lets a worker abort. It does so for a sample of such constructs,
// and always if the table shows no reason for the failure.
//
// The tests learn LLVM's state from LLVM's table dumps and traces. Where a row of
// docs/departures.md applies, the operation is restated: LLVM gets other arguments, which have the
// effect that the row describes for this runtime. Each restatement is counted. TestDepartures shows
// for each such row that the runtimes differ without the restatement.
//
// The programs have no kernels, mappers, globals or descriptors, and use one thread.
package oracle
