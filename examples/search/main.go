// Search is a service that filters and ranks vectors under a request's deadline, and checks
// each answer against serial Go. The catalogue stays on the device. A scan collects the items
// that pass the filter, a second kernel scores them, and both stop when the request's context
// ends. Requests go straight to the HTTP handler, so the program opens no socket.
//
//	go run ./cmd/ompgo run ./examples/search
package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"time"
)

// A Catalogue has a serial number, a price and a vector for each item. It is safe for concurrent use.
type Catalogue struct {
	dims    int
	serials []uint64 // No two are equal.
	prices  []int32
	vectors []int8 // A row of dims for each item. Integers make the scores exact on every device.
}

// A Query asks for the Limit items that are most like Vector, among those that cost at most MaxPrice.
// If Like is not 0, the vector is that of the item with this serial number.
type Query struct {
	Vector   []int8
	Like     uint64
	MaxPrice int32
	Limit    int
}

// A Hit is an item in an answer.
type Hit struct {
	Serial uint64
	Score  int32
}

var errBadQuery = errors.New("the query needs a positive limit, and a whole vector or a known serial number")

// Open copies the catalogue to the device, where it stays until Close.
func (c *Catalogue) Open() (err error) {
	//omp:target enter data map(to: c.serials, c.prices, c.vectors) ompx_error(err)
	return err
}

// Close frees the device's copy.
func (c *Catalogue) Close() {
	//omp:target exit data map(release: c.serials, c.prices, c.vectors)
}

// Search answers a query, or returns the error of ctx.
func (c *Catalogue) Search(ctx context.Context, q Query) ([]Hit, error) {
	if q.Like != 0 {
		item, err := c.find(ctx, q.Like)
		if err != nil {
			return nil, err
		} else if item < len(c.serials) {
			q.Vector = c.vector(item)
		}
	}
	if len(q.Vector) != c.dims || q.Limit < 1 {
		return nil, errBadQuery
	}
	items, err := c.filter(ctx, q.MaxPrice)
	if err != nil {
		return nil, err
	}
	hits, vector := make([]Hit, len(items)), slices.Clone(q.Vector)
	//omp:target teams distribute parallel for ompx_context(ctx) ompx_error(err)
	for i, item := range items {
		hits[i] = Hit{c.serials[item], dot(c.vector(int(item)), vector)}
	}
	if err != nil {
		return nil, err
	}
	return best(hits, q.Limit), nil
}

// find returns the index of the item with a serial number, or the number of items if there is none.
func (c *Catalogue) find(ctx context.Context, serial uint64) (item int, err error) {
	item = len(c.serials)
	//omp:target teams distribute parallel for reduction(min: item) ompx_context(ctx) ompx_error(err)
	for i, s := range c.serials {
		if s == serial {
			item = i
			//omp:cancel for
		}
	}
	return item, err
}

// filter returns the indices of the items that cost at most maxPrice, in order.
func (c *Catalogue) filter(ctx context.Context, maxPrice int32) (items []int32, err error) {
	items, n := make([]int32, len(c.prices)), 0
	//omp:target teams distribute parallel for reduction(inscan, +: n) ompx_context(ctx) ompx_error(err)
	for i, price := range c.prices {
		if price <= maxPrice {
			n++
		}
		//omp:scan inclusive(n)
		if price <= maxPrice {
			items[n-1] = int32(i)
		}
	}
	return items[:n], err
}

func (c *Catalogue) vector(item int) []int8 { return c.vectors[item*c.dims : (item+1)*c.dims] }

func dot(a, b []int8) (sum int32) {
	for i, x := range a {
		sum += int32(x) * int32(b[i])
	}
	return sum
}

func byRank(a, b Hit) int {
	return cmp.Or(cmp.Compare(b.Score, a.Score), cmp.Compare(a.Serial, b.Serial))
}

// best returns the first n of hits in the order of byRank.
func best(hits []Hit, n int) (top []Hit) {
	for _, hit := range hits {
		if len(top) < n || hit.Score >= top[n-1].Score {
			at, _ := slices.BinarySearchFunc(top, hit, byRank)
			top = slices.Insert(top, at, hit)
			top = top[:min(len(top), n)]
		}
	}
	return top
}

func (c *Catalogue) searchSerially(q Query) []Hit {
	if q.Like != 0 {
		q.Vector = c.vector(slices.Index(c.serials, q.Like))
	}
	var hits []Hit
	for item, price := range c.prices {
		if price <= q.MaxPrice {
			hits = append(hits, Hit{c.serials[item], dot(c.vector(item), q.Vector)})
		}
	}
	return best(hits, q.Limit)
}

// ServeHTTP answers a Query in JSON with its hits.
func (c *Catalogue) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var q Query
	if err := json.NewDecoder(r.Body).Decode(&q); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	switch hits, err := c.Search(r.Context(), q); {
	case errors.Is(err, errBadQuery):
		http.Error(w, err.Error(), http.StatusBadRequest)
	case errors.Is(err, context.DeadlineExceeded):
		http.Error(w, "the search has run out of time", http.StatusGatewayTimeout)
	case err != nil:
		http.Error(w, err.Error(), http.StatusInternalServerError)
	default:
		if err := json.NewEncoder(w).Encode(hits); err != nil {
			log.Print(err)
		}
	}
}

// ask sends a query to the service, and reports whether that has answered in time.
func ask(service http.Handler, q Query, timeout time.Duration) (hits []Hit, inTime bool) {
	body, err := json.Marshal(q)
	if err != nil {
		log.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	response := httptest.NewRecorder()
	service.ServeHTTP(response, httptest.NewRequestWithContext(ctx, http.MethodPost, "/search", bytes.NewReader(body)))
	if response.Code == http.StatusGatewayTimeout {
		return nil, false
	}
	if response.Code != http.StatusOK || json.Unmarshal(response.Body.Bytes(), &hits) != nil {
		log.Fatalf("status %d: %s", response.Code, response.Body)
	}
	return hits, true
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("search: ")
	n := flag.Int("n", 100_000, "number of items")
	dims := flag.Int("dims", 256, "length of a vector")
	requests := flag.Int("requests", 40, "number of queries")
	hurry := flag.Duration("hurry", 500*time.Microsecond, "the deadline with which each query is first tried")
	flag.Parse()
	if *n < 1 || *dims < 1 || *requests < 1 || flag.NArg() > 0 {
		log.Fatal("-n, -dims and -requests must be positive, and there are no other arguments")
	}
	random := rand.New(rand.NewPCG(1, 2))
	vector := func(n int) []int8 {
		v := make([]int8, n)
		for i := range v {
			v[i] = int8(random.Uint32())
		}
		return v
	}
	c := &Catalogue{dims: *dims, vectors: vector(*n * *dims)}
	for _, serial := range random.Perm(*n) {
		c.serials, c.prices = append(c.serials, uint64(serial+1)), append(c.prices, random.Int32N(1000))
	}
	if err := c.Open(); err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	var took, serial time.Duration
	late := 0
	for r := range *requests {
		q := Query{Vector: vector(*dims), MaxPrice: 200 + random.Int32N(800), Limit: 10}
		if r%2 == 1 {
			q.Vector, q.Like = nil, c.serials[random.IntN(*n)]
		}
		start := time.Now()
		want := c.searchSerially(q)
		serial += time.Since(start)

		// A request in a hurry gets the right answer or none, and does not disturb the next.
		if got, inTime := ask(c, q, *hurry); !inTime {
			late++
		} else if !slices.Equal(got, want) {
			log.Fatalf("in a hurry, query %d finds %v, and %v in serial Go", r, got, want)
		}
		start = time.Now()
		if got, inTime := ask(c, q, time.Hour); !inTime || !slices.Equal(got, want) {
			log.Fatalf("query %d finds %v, and %v in serial Go", r, got, want)
		}
		took += time.Since(start)
	}
	fmt.Printf("search: %d×%d vectors, %d queries, %d timed out at %v: correct in %.3fs (serial Go %.3fs)\n",
		*n, *dims, *requests, late, *hurry, took.Seconds(), serial.Seconds())
}
