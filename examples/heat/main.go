// Heat lets heat spread over a square plate, checks the result against serial Go, and
// draws it. The two grids stay on the device, and swap roles after each step.
//
//	go run ./cmd/ompgo run ./examples/heat
package main

import (
	"bytes"
	"flag"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"log"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// The range of temperatures, in °C. The plate's edge is held at cold.
const cold, hot = 20.0, 100.0

// diffuse returns an n×n plate as it is some steps later. In a step, each cell
// becomes the mean of itself and its four neighbours.
func diffuse(plate []float64, n, steps int) []float64 {
	cur, next := slices.Clone(plate), slices.Clone(plate)
	//omp:target data map(to: cur, next)
	{
		for range steps {
			//omp:target teams distribute parallel for
			for y := 1; y < n-1; y++ {
				for i := y*n + 1; i < (y+1)*n-1; i++ {
					next[i] = (cur[i] + cur[i-1] + cur[i+1] + cur[i-n] + cur[i+n]) / 5
				}
			}
			cur, next = next, cur
		}
		//omp:target update from(cur)
	}
	return cur
}

func diffuseSerially(plate []float64, n, steps int) []float64 {
	cur, next := slices.Clone(plate), slices.Clone(plate)
	for range steps {
		for y := 1; y < n-1; y++ {
			for i := y*n + 1; i < (y+1)*n-1; i++ {
				next[i] = (cur[i] + cur[i-1] + cur[i+1] + cur[i-n] + cur[i+n]) / 5
			}
		}
		cur, next = next, cur
	}
	return cur
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("heat: ")
	n := flag.Int("n", 512, "cells along a side of the plate")
	steps := flag.Int("steps", 1000, "number of time steps")
	path := flag.String("o", filepath.Join(os.TempDir(), "heat.png"), "where to write the picture")
	flag.Parse()
	if *n < 1 || *steps < 1 || flag.NArg() > 0 {
		log.Fatal("-n and -steps must be positive, and there are no other arguments")
	}
	plate := newPlate(*n)

	start := time.Now()
	got := diffuse(plate, *n, *steps)
	took := time.Since(start)

	start = time.Now()
	want := diffuseSerially(plate, *n, *steps)
	serial := time.Since(start)

	// No product is added to anything, so no machine can fuse the two and round otherwise.
	for i := range want {
		if got[i] != want[i] {
			log.Fatalf("cell (%d, %d) is %v, and %v in serial Go", i%*n, i / *n, got[i], want[i])
		}
	}
	fmt.Printf("heat: %d×%d cells, %d steps, peak %.1f °C: correct in %.3fs (serial Go %.3fs)\n",
		*n, *n, *steps, slices.Max(got), took.Seconds(), serial.Seconds())

	if err := draw(*path, got, *n); err != nil {
		log.Fatal(err)
	}
	fmt.Println("heat: wrote", *path)
}

// newPlate returns a cold plate with a hot flower of five petals on it.
func newPlate(n int) []float64 {
	plate := slices.Repeat([]float64{cold}, n*n)
	for y := 1; y < n-1; y++ {
		for x := 1; x < n-1; x++ {
			dx, dy := float64(x)/float64(n)-0.5, float64(y)/float64(n)-0.5
			r := math.Hypot(dx, dy)
			if r > 0.07 && r < 0.28+0.13*math.Cos(5*math.Atan2(dx, -dy)) {
				plate[y*n+x] = hot
			}
		}
	}
	return plate
}

// draw writes a PNG in which the plate glows from black through red and yellow to white.
func draw(path string, plate []float64, n int) error {
	img := image.NewRGBA(image.Rect(0, 0, n, n))
	level := func(v float64) uint8 { return uint8(255 * min(max(v, 0), 1)) }
	for i, t := range plate {
		glow := 3 * (t - cold) / (hot - cold)
		img.SetRGBA(i%n, i/n, color.RGBA{R: level(glow), G: level(glow - 1), B: level(glow - 2), A: 255})
	}
	var file bytes.Buffer
	if err := png.Encode(&file, img); err != nil {
		return err
	}
	return os.WriteFile(path, file.Bytes(), 0o666)
}
