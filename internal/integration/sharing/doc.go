// Package sharing tests the serial rule: that a directive without data clauses does not change what
// a race-free program does, whatever its other goroutines are doing. It has only tests.
//
// testdata/cases has one program for each way of sharing data, and cases_test.go runs those on every
// kind of device. random_test.go generates kernels, which testdata/random launches from several
// goroutines in random schedules.
//
// To run each case 200 times, or to try more kernels and schedules:
//
//	go test ./internal/integration/sharing -run Cases -timeout 0 -rounds 200
//	go test ./internal/integration/sharing -run Random -timeout 0 -seed 100 -seeds 20 -schedules 1000 -gpu sm_90
//
// With -race, the programs have the race detector too, and only their Go kernels are tested.
package sharing
