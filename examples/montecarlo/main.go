// Montecarlo prices an option by simulating many paths of a share's price, and checks the
// result against serial Go and the formula of Black and Scholes. Each path has a generator
// of its own from math/rand/v2, which compiles for a device as it stands.
//
//	go run ./cmd/ompgo run ./examples/montecarlo
package main

import (
	"flag"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"time"
)

// The option lets its holder buy a share for the strike price in one year.
const (
	spot       = 100.0
	strike     = 105.0
	rate       = 0.03
	volatility = 0.2

	// Threads add in another order than a serial loop, and Exp may differ in its last bit.
	tolerance = 1e-9
)

// payoff returns what the option is worth at the end of one path, in today's money.
func payoff(path uint64, steps int) float64 {
	random := rand.New(rand.NewPCG(path, 0x5eed))
	dt, growth := 1/float64(steps), 0.0
	for range steps {
		growth += (rate-volatility*volatility/2)*dt + volatility*math.Sqrt(dt)*random.NormFloat64()
	}
	return math.Exp(-rate) * max(spot*math.Exp(growth)-strike, 0)
}

// simulate returns the sum of the payoffs, and that of their squares.
func simulate(paths, steps int) (sum, squares float64) {
	//omp:target teams distribute parallel for reduction(+: sum, squares)
	for path := range uint64(paths) {
		p := payoff(path, steps)
		sum += p
		squares += p * p
	}
	return sum, squares
}

func formula() float64 {
	normal := func(x float64) float64 { return math.Erfc(-x/math.Sqrt2) / 2 }
	d := (math.Log(spot/strike) + rate + volatility*volatility/2) / volatility
	return spot*normal(d) - strike*math.Exp(-rate)*normal(d-volatility)
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("montecarlo: ")
	paths := flag.Int("paths", 500_000, "number of paths")
	steps := flag.Int("steps", 52, "number of steps in a path")
	flag.Parse()
	if *paths < 100 || *steps < 1 || flag.NArg() > 0 {
		log.Fatal("-paths must be at least 100 and -steps positive, and there are no other arguments")
	}
	start := time.Now()
	sum, squares := simulate(*paths, *steps)
	took := time.Since(start)

	start = time.Now()
	want := 0.0
	for path := range uint64(*paths) {
		want += payoff(path, *steps)
	}
	serial := time.Since(start)

	n := float64(*paths)
	price := sum / n
	standardError := math.Sqrt((squares/n - price*price) / n)
	if !(math.Abs(sum-want) <= tolerance*want) { // A NaN fails too.
		log.Fatalf("the price is %v, and %v in serial Go", price, want/n)
	}
	if math.Abs(price-formula()) > 5*standardError {
		log.Fatalf("the price is %.3f ± %.3f, and the formula gives %.3f", price, standardError, formula())
	}
	fmt.Printf("montecarlo: %d paths, price %.2f ± %.2f (formula %.2f): correct to %g in %.3fs (serial Go %.3fs)\n",
		*paths, price, standardError, formula(), tolerance, took.Seconds(), serial.Seconds())
}
