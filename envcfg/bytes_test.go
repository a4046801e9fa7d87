package envcfg_test

import (
	"fmt"
	"math/big"
	"testing"

	"github.com/omptarget-go/omptarget/envcfg"
	"pgregory.net/rapid"
)

func TestBytesString(t *testing.T) {
	for b, want := range map[envcfg.Bytes]string{
		0:                    "0 B",
		64:                   "64 B",
		1023:                 "1023 B",
		1024:                 "1 KiB",
		1025:                 "1 KiB",
		1126:                 "1.1 KiB",
		8 << 10:              "8 KiB",
		1000000:              "976.56 KiB",
		1<<20 - 6:            "1023.99 KiB",
		1<<20 - 1:            "1 MiB",
		3 << 29:              "1.5 GiB",
		1 << 40:              "1 TiB",
		1 << 50:              "1 PiB",
		envcfg.Unlimited - 1: "16 EiB",
		envcfg.Unlimited:     "unlimited",
	} {
		if got := b.String(); got != want {
			t.Errorf("Bytes(%d) = %q, want %q", uint64(b), got, want)
		}
	}
}

func TestSizesMatchExactArithmetic(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		number := rapid.StringMatching(`[0-9]{1,20}(\.[1-9][0-9]{0,30})?`).Draw(rt, "number")
		power := rapid.IntRange(1, 4).Draw(rt, "power")
		raw := fmt.Sprintf("%s%c", number, "BKMGT"[power])

		exact, _ := new(big.Rat).SetString(number)
		exact.Mul(exact, big.NewRat(1<<(10*power), 1))
		want := new(big.Int).Quo(exact.Num(), exact.Denom())

		c, s := parseOne(t, "OMPGO_POOL_IDLE_LIMIT", raw)
		if accepted := s.Source == envcfg.FromEnvironment; accepted != want.IsUint64() {
			rt.Fatalf("%s is %v bytes, but accepted = %v", raw, want, accepted)
		}
		if want.IsUint64() && uint64(c.PoolIdleLimit) != want.Uint64() {
			rt.Fatalf("%s = %d, want %v", raw, uint64(c.PoolIdleLimit), want)
		}
		checkParsesBack(t, c, s)
	})
}
