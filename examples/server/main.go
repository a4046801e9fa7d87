// Server keeps a layer of a neural network on the device while many goroutines send it
// requests, and checks each answer against serial Go. The weights are copied once; a
// request moves little more than its input and its output.
//
//	go run ./cmd/ompgo run ./examples/server
package main

import (
	"flag"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

// A compiler may fuse a multiplication and an addition in one loop and not in the
// other, so an output may differ by this much.
const tolerance = 1e-4

// A Server applies one layer to its inputs. It is safe for concurrent use.
type Server struct {
	inputs  int
	weights []float32 // A row of inputs for each output.
	bias    []float32

	// No kernel uses these, so they never leave the host.
	log    *log.Logger
	served atomic.Int64
}

// NewServer copies a layer to the device, where it stays until Close.
func NewServer(weights, bias []float32, logger *log.Logger) *Server {
	s := &Server{inputs: len(weights) / len(bias), weights: weights, bias: bias, log: logger}
	//omp:target enter data map(to: s.weights, s.bias)
	return s
}

// Close frees the device's copy of the layer.
func (s *Server) Close() {
	//omp:target exit data map(release: s.weights, s.bias)
}

// Predict returns the layer's outputs for x.
func (s *Server) Predict(x []float32) ([]float32, error) {
	request := s.served.Add(1)
	if len(x) != s.inputs {
		s.log.Printf("request %d refused", request)
		return nil, fmt.Errorf("got %d inputs, want %d", len(x), s.inputs)
	}
	y := make([]float32, len(s.bias))
	//omp:target teams distribute parallel for map(to: x) map(from: y)
	for i := range y {
		y[i] = s.neuron(i, x)
	}
	return y, nil
}

func (s *Server) predictSerially(x []float32) []float32 {
	y := make([]float32, len(s.bias))
	for i := range y {
		y[i] = s.neuron(i, x)
	}
	return y
}

// neuron returns output i for x.
func (s *Server) neuron(i int, x []float32) float32 {
	sum := s.bias[i]
	for j, w := range s.weights[i*s.inputs : (i+1)*s.inputs] {
		sum += w * x[j]
	}
	return max(sum, 0)
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("server: ")
	n := flag.Int("n", 768, "number of inputs, and of outputs")
	clients := flag.Int("clients", 32, "number of goroutines that send requests")
	requests := flag.Int("requests", 1000, "number of requests in all")
	flag.Parse()
	if *n < 1 || *clients < 1 || *requests < 1 || flag.NArg() > 0 {
		log.Fatal("-n, -clients and -requests must be positive, and there are no other arguments")
	}
	random := rand.New(rand.NewPCG(1, 2))
	vector := func(n int, scale float64) []float32 {
		v := make([]float32, n)
		for i := range v {
			v[i] = float32(scale * random.NormFloat64())
		}
		return v
	}
	s := NewServer(vector(*n**n, 1/math.Sqrt(float64(*n))), vector(*n, 1), log.Default())
	defer s.Close()
	inputs := make([][]float32, *requests)
	for r := range inputs {
		inputs[r] = vector(*n, 1)
	}

	start := time.Now()
	got := make([][]float32, len(inputs))
	var wg sync.WaitGroup
	for client := range *clients {
		wg.Go(func() {
			for r := client; r < len(inputs); r += *clients {
				y, err := s.Predict(inputs[r])
				if err != nil {
					log.Fatal(err)
				}
				got[r] = y
			}
		})
	}
	wg.Wait()
	took := time.Since(start)

	start = time.Now()
	want := make([][]float32, len(inputs))
	for r, x := range inputs {
		want[r] = s.predictSerially(x)
	}
	serial := time.Since(start)

	for r := range want {
		for i, y := range want[r] {
			if !(math.Abs(float64(got[r][i]-y)) <= tolerance) { // A NaN fails too.
				log.Fatalf("output %d of request %d is %v, and %v in serial Go", i, r, got[r][i], y)
			}
		}
	}
	if served := s.served.Load(); served != int64(*requests) {
		log.Fatalf("counted %d of %d requests", served, *requests)
	}
	fmt.Printf("server: %d×%d weights, %d requests from %d goroutines: correct to %g in %.3fs (serial Go %.3fs)\n",
		*n, *n, *requests, *clients, tolerance, took.Seconds(), serial.Seconds())
}
