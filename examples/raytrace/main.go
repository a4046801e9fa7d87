// Raytrace renders a scene of interface values, and checks the picture against serial Go.
// The scene is a tree of shapes with materials, as one would write it without a directive:
// the kernel is compiled for each type that the program converts to those interfaces.
//
//	go run ./cmd/ompgo run ./examples/raytrace -o scene.png
package main

import (
	"errors"
	"flag"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"log"
	"math"
	"os"
	"time"
)

var (
	eye = vec{0, 2.2, -6.5}
	sun = vec{-0.48, 0.8, -0.36} // a unit vector
)

// trace returns the light that comes back along a ray, which mirrors pass on a few times.
func trace(scene shape, r ray) (light vec) {
	const maxBounces, ambient = 5, 0.25
	share := 1.0
	for range maxBounces {
		h, ok := scene.intersect(r, math.Inf(1))
		if !ok {
			sky := vec{1, 1, 1}.mix(vec{0.3, 0.55, 1}, min(max(2*r.direction.y+0.3, 0), 1))
			return light.add(sky.scale(share))
		}
		p := r.at(h.distance)
		brightness := ambient
		if _, shaded := scene.intersect(ray{p, sun}, math.Inf(1)); !shaded {
			brightness += (1 - ambient) * max(h.normal.dot(sun), 0)
		}
		reflected := 0.0
		if m, ok := h.material.(reflector); ok {
			reflected = m.reflectance()
		}
		light = light.add(h.material.colourAt(p).scale(share * brightness * (1 - reflected)))
		share *= reflected
		if share == 0 {
			break
		}
		r = ray{p, r.direction.sub(h.normal.scale(2 * r.direction.dot(h.normal)))}
	}
	return light
}

// pixel returns the mean of four rays through a pixel of an n×n picture.
func pixel(scene shape, x, y, n int) color.RGBA {
	var sum vec
	for sample := range 4 {
		u := (float64(x) + 0.25 + 0.5*float64(sample%2)) / float64(n)
		v := (float64(y) + 0.25 + 0.5*float64(sample/2)) / float64(n)
		sum = sum.add(trace(scene, ray{eye, vec{u - 0.5, 0.3 - v, 1}.unit()}))
	}
	level := func(c float64) uint8 { return uint8(255*math.Sqrt(min(c/4, 1)) + 0.5) }
	return color.RGBA{level(sum.x), level(sum.y), level(sum.z), 255}
}

func render(scene shape, n int) *image.RGBA {
	img := image.NewRGBA(image.Rect(0, 0, n, n))
	//omp:target teams distribute parallel for collapse(2)
	for y := range n {
		for x := range n {
			img.SetRGBA(x, y, pixel(scene, x, y, n))
		}
	}
	return img
}

func renderSerially(scene shape, n int) *image.RGBA {
	img := image.NewRGBA(image.Rect(0, 0, n, n))
	for y := range n {
		for x := range n {
			img.SetRGBA(x, y, pixel(scene, x, y, n))
		}
	}
	return img
}

// flake returns a ball with smaller flakes on it, and the number of its balls.
func flake(centre vec, radius float64, depth int) (shape, int) {
	colours := [...]vec{{0.9, 0.7, 0.1}, {0.8, 0.1, 0.1}, {0.1, 0.5, 0.3}, {0.6, 0.6, 0.7}}
	ball := &sphere{centre, radius, polished{paint(colours[depth%len(colours)]), 0.15 * float64(depth)}}
	if depth == 0 {
		return ball, 1
	}
	parts, count := group{ball}, 1
	for _, direction := range []vec{{1, 0.2, 0}, {-1, 0.2, 0}, {0, 1, 0}, {0.3, -0.2, -1}, {-0.3, 0.2, 1}} {
		part, n := flake(centre.add(direction.unit().scale(1.4*radius)), 0.4*radius, depth-1)
		parts, count = append(parts, part), count+n
	}
	return bounded{sphere{centre: centre, radius: 2.4 * radius}, parts}, count
}

func write(name string, img image.Image) error {
	f, err := os.Create(name)
	if err != nil {
		return err
	}
	return errors.Join(png.Encode(f, img), f.Close())
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("raytrace: ")
	n := flag.Int("n", 400, "pixels along a side of the picture")
	out := flag.String("o", "", "write the picture to this PNG `file`")
	flag.Parse()
	if *n < 1 || flag.NArg() > 0 {
		log.Fatal("-n must be positive, and there are no other arguments")
	}
	balls, count := flake(vec{0, 1.1, 0}, 1.1, 3)
	scene := group{floor{chequered{paint{0.9, 0.9, 0.9}, paint{0.1, 0.1, 0.15}}}, balls}

	start := time.Now()
	got := render(scene, *n)
	took := time.Since(start)

	start = time.Now()
	want := renderSerially(scene, *n)
	serial := time.Since(start)

	// Where Go fuses multiplications and additions, a ray that grazes an edge may go either way.
	differing, sum := 0, 0
	for i, level := range got.Pix {
		sum += int(level)
		if max(level, want.Pix[i])-min(level, want.Pix[i]) > 1 {
			differing++
		}
	}
	if differing > len(got.Pix)/10_000 {
		log.Fatalf("%d of %d levels differ from those of serial Go", differing, len(got.Pix))
	}
	pixels := *n * *n
	fmt.Printf("raytrace: %d×%d pixels, %d shapes, brightness %.1f: correct in %.3fs (serial Go %.3fs)\n",
		*n, *n, count+1, float64(sum-255*pixels)/float64(3*pixels), took.Seconds(), serial.Seconds())
	if *out != "" {
		if err := write(*out, got); err != nil {
			log.Fatal(err)
		}
		fmt.Println("raytrace: wrote", *out)
	}
}
