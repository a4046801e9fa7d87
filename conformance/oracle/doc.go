// Package oracle has only tests. They give the same random programs to this runtime
// and to LLVM's libomptarget 22, and after every operation compare the results, the
// tables with both counts, the devices' bytes and the host's.
//
//	go test ./conformance/oracle
//	go test ./conformance/oracle -v -timeout 0 -run TestRandom -ops 1000000 -seed 7
//	go test ./conformance/oracle -run TestProgram -program "$PWD/shrunken.txt"
//
// Both runtimes live in a worker process, which the test watches, because LLVM aborts
// on a failed construct. Where ours fails one it must have changed nothing, and a worker
// is spent to see LLVM abort too: for a sample, and always if the table shows no reason.
//
// What is known of LLVM's state comes from its own dumps and traces. Where a row of
// docs/departures.md applies, LLVM is given other arguments that mean to it what the
// row says the operation means here, and the use is counted. TestDepartures
// shows for each such row that the runtimes differ without that.
//
// The programs have no kernels, mappers, globals or descriptors, and use one thread.
package oracle
