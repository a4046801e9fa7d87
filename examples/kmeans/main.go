// Kmeans finds a palette for a set of colours by k-means clustering, and checks it
// against serial Go. Each round is one loop with reductions into slices.
//
//	go run ./cmd/ompgo run ./examples/kmeans
package main

import (
	"flag"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

const channels = 3

// A Color is red, green and blue.
type Color [channels]uint8

// nearest returns the index of the palette's best match for c, and its squared distance.
func nearest(palette []Color, c Color) (best, distance int) {
	distance = math.MaxInt
	for k, p := range palette {
		r, g, b := int(c[0])-int(p[0]), int(c[1])-int(p[1]), int(c[2])-int(p[2])
		if d := r*r + g*g + b*b; d < distance {
			best, distance = k, d
		}
	}
	return best, distance
}

// cluster improves the palette, and returns the squared error that the last round saw.
func cluster(pixels, palette []Color, rounds int) (loss int64) {
	//omp:target data map(to: pixels)
	for range rounds {
		sums, counts := make([]int64, channels*len(palette)), make([]int64, len(palette))
		loss = 0
		//omp:target teams distribute parallel for reduction(+: sums, counts, loss)
		for _, c := range pixels {
			k, distance := nearest(palette, c)
			for j, v := range c {
				sums[channels*k+j] += int64(v)
			}
			counts[k]++
			loss += int64(distance)
		}
		recenter(palette, sums, counts)
	}
	return loss
}

func clusterSerially(pixels, palette []Color, rounds int) (loss int64) {
	for range rounds {
		sums, counts := make([]int64, channels*len(palette)), make([]int64, len(palette))
		loss = 0
		for _, c := range pixels {
			k, distance := nearest(palette, c)
			for j, v := range c {
				sums[channels*k+j] += int64(v)
			}
			counts[k]++
			loss += int64(distance)
		}
		recenter(palette, sums, counts)
	}
	return loss
}

// recenter moves each colour of the palette to the mean of the pixels that chose it.
func recenter(palette []Color, sums, counts []int64) {
	for k, n := range counts {
		if n == 0 {
			continue
		}
		for j := range channels {
			palette[k][j] = uint8((sums[channels*k+j] + n/2) / n)
		}
	}
}

// newPixels returns n colours that are scattered around k hues.
func newPixels(n, k int) []Color {
	random := rand.New(rand.NewPCG(1, 2))
	hues, pixels := make([]Color, k), make([]Color, n)
	for i := range hues {
		for j := range channels {
			hues[i][j] = uint8(random.IntN(256 - 32))
		}
	}
	for i := range pixels {
		for j, v := range hues[random.IntN(k)] {
			pixels[i][j] = v + uint8(random.IntN(32))
		}
	}
	return pixels
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("kmeans: ")
	n := flag.Int("n", 500_000, "number of pixels")
	k := flag.Int("k", 16, "number of colours in the palette")
	rounds := flag.Int("rounds", 15, "number of rounds")
	flag.Parse()
	if *k < 1 || *n < *k || *rounds < 1 || flag.NArg() > 0 {
		log.Fatal("-k and -rounds must be positive, -n must be at least -k, and there are no other arguments")
	}
	pixels := newPixels(*n, *k)
	got, want := slices.Clone(pixels[:*k]), slices.Clone(pixels[:*k])

	start := time.Now()
	loss := cluster(pixels, got, *rounds)
	took := time.Since(start)

	start = time.Now()
	wantLoss := clusterSerially(pixels, want, *rounds)
	serial := time.Since(start)

	// Sums of integers are the same in any order.
	if !slices.Equal(got, want) || loss != wantLoss {
		log.Fatalf("the palette is %v with error %d, and %v with error %d in serial Go", got, loss, want, wantLoss)
	}
	fmt.Printf("kmeans: %d pixels, %d colours, %d rounds, RMS error %.2f: correct in %.3fs (serial Go %.3fs)\n",
		*n, *k, *rounds, math.Sqrt(float64(loss)/float64(*n)), took.Seconds(), serial.Seconds())
}
