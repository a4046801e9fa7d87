// Blur smooths an [image.Gray], and checks the result against serial Go. Two loops
// are collapsed into one, and the kernel calls the standard library's methods.
//
//	go run ./cmd/ompgo run ./examples/blur
package main

import (
	"flag"
	"fmt"
	"image"
	"image/color"
	"log"
	"time"
)

// weights is a bell curve. It never changes, so kernels may use it as a constant.
var weights = [...]int{1, 6, 15, 20, 15, 6, 1}

const radius = len(weights) / 2

// smooth returns the weighted mean of the pixels around (x, y) that lie in the image.
func smooth(img *image.Gray, x, y int) color.Gray {
	window := image.Rect(x-radius, y-radius, x+radius+1, y+radius+1).Intersect(img.Bounds())
	sum, total := 0, 0
	for v := window.Min.Y; v < window.Max.Y; v++ {
		for u := window.Min.X; u < window.Max.X; u++ {
			w := weights[v-y+radius] * weights[u-x+radius]
			sum += w * int(img.GrayAt(u, v).Y)
			total += w
		}
	}
	return color.Gray{Y: uint8((sum + total/2) / total)}
}

// blur returns a blurred copy of src. It needs no map clause: the kernel gets what it
// reads, and what it writes comes back.
func blur(src *image.Gray) *image.Gray {
	b := src.Bounds()
	dst := image.NewGray(b)
	//omp:target teams distribute parallel for collapse(2)
	for y := b.Min.Y; y < b.Max.Y; y++ {
		for x := b.Min.X; x < b.Max.X; x++ {
			dst.SetGray(x, y, smooth(src, x, y))
		}
	}
	return dst
}

func blurSerially(src *image.Gray) *image.Gray {
	b := src.Bounds()
	dst := image.NewGray(b)
	for y := b.Min.Y; y < b.Max.Y; y++ {
		for x := b.Min.X; x < b.Max.X; x++ {
			dst.SetGray(x, y, smooth(src, x, y))
		}
	}
	return dst
}

// newRings returns an n×n image of ever thinner rings around the origin, its middle.
func newRings(n int) *image.Gray {
	img := image.NewGray(image.Rect(0, 0, n, n).Sub(image.Pt(n/2, n/2)))
	for y := img.Rect.Min.Y; y < img.Rect.Max.Y; y++ {
		for x := img.Rect.Min.X; x < img.Rect.Max.X; x++ {
			if (x*x+y*y)/n%2 == 0 {
				img.SetGray(x, y, color.Gray{Y: 255})
			}
		}
	}
	return img
}

// contrast returns the mean difference between a pixel and the one before it.
func contrast(img *image.Gray) float64 {
	sum := 0.0
	for i, p := range img.Pix[1:] {
		sum += float64(max(p, img.Pix[i]) - min(p, img.Pix[i]))
	}
	return sum / float64(len(img.Pix)-1)
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("blur: ")
	n := flag.Int("n", 1536, "pixels along a side of the image")
	flag.Parse()
	if *n < 2 || flag.NArg() > 0 {
		log.Fatal("-n must be at least 2, and there are no other arguments")
	}
	src := newRings(*n)

	start := time.Now()
	got := blur(src)
	took := time.Since(start)

	start = time.Now()
	want := blurSerially(src)
	serial := time.Since(start)

	for i := range want.Pix {
		if got.Pix[i] != want.Pix[i] {
			log.Fatalf("pixel %v is %d, and %d in serial Go", want.Rect.Min.Add(image.Pt(i%*n, i / *n)), got.Pix[i], want.Pix[i])
		}
	}
	fmt.Printf("blur: %d×%d pixels, contrast from %.1f to %.1f: correct in %.3fs (serial Go %.3fs)\n",
		*n, *n, contrast(src), contrast(got), took.Seconds(), serial.Seconds())
}
