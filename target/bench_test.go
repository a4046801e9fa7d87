package target_test

import (
	"fmt"
	"testing"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/target"
)

// BenchmarkNestedSlices shows that a deep copy takes time linear in its rows.
func BenchmarkNestedSlices(b *testing.B) {
	for _, n := range []int{10_000, 100_000, 1_000_000, 4_000_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			rt, err := target.New(target.Config{Config: envcfg.Default()})
			if err != nil {
				b.Fatal(err)
			}
			defer rt.Close()
			dev, _ := rt.DefaultDevice()
			rows := make([][]float64, n)
			for i := range rows {
				rows[i] = make([]float64, 8)
			}
			last := target.NewKernel("last", func(_ *target.Thread, rows *[][]float64) { (*rows)[len(*rows)-1][0]++ })
			for b.Loop() {
				if err := last.Launch(dev, rows); err != nil {
					b.Fatal(err)
				}
			}
			if got := rows[n-1][0]; got != float64(b.N) {
				b.Fatalf("the last row holds %v after %d launches", got, b.N)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/row")
		})
	}
}
