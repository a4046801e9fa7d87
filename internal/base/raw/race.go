//go:build race

package raw

// RaceDetector says whether the program was built with -race.
const RaceDetector = true
