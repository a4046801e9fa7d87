// Package library compares the results of the standard library in compiled kernels with those on the host.
package library

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
	"hash/fnv"
	"image"
	"image/color"
	"io"
	"math/rand"
	"slices"
	"sort"
	"strconv"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

const (
	n    = 60
	text = "  Der größte Σίσυφος, 12 ǆ cats; \xff -4.5e3\tand 世界 of 0x1F,,ends here. "
)

// A results has a digest of each result, so that a difference shows where it is.
type results struct {
	n       int
	digests [32]int
}

func (r *results) number(x int) { r.digests[r.n] = x; r.n++ }

func (r *results) flag(b bool) {
	r.number(0)
	if b {
		r.digests[r.n-1] = 1
	}
}

func (r *results) text(list ...string) {
	h := 0
	for _, s := range list {
		for i := range len(s) {
			h = h*31 + int(s[i])
		}
		h = h*37 + len(s)
	}
	r.number(h)
}

func (r *results) bytes(b []byte) { r.text(string(b)) }

func agree(t *testing.T, got []results, f func(*results, int)) {
	t.Helper()
	for i := range got {
		var want results
		if f(&want, i); got[i] != want {
			t.Fatalf("for %d,\ngot  %v\nwant %v", i, got[i], want)
		}
	}
}

func ofStrings(r *results, i int) {
	s := text[i:]
	var b strings.Builder
	for k, word := range strings.Fields(s) {
		b.WriteString(word)
		b.WriteRune(rune(0x3b0 + k))
	}
	r.text(b.String())
	r.text(strings.Split(s, ",")...)
	r.text(strings.ToUpper(s), strings.ToLower(s), strings.TrimSpace(s), strings.Trim(s, " .Dß"))
	r.text(strings.Join(strings.SplitN(s, " ", 3), "+"), strings.Repeat(s[:2], i%4), strings.ReplaceAll(s, "e", "éé"))
	r.number(strings.Compare(s, text[i/2:]) + 10*strings.Count(s, "e") + 1000*strings.Index(s, "cats;") + 100_000*strings.LastIndexByte(s, ','))
	r.flag(strings.EqualFold(s, strings.ToUpper(s)))
	for part := range strings.SplitSeq(s, "t") {
		r.digests[0] += len(part) * utf8.RuneCountInString(part)
	}
	r.number(strings.IndexFunc(s, unicode.IsDigit) + 100*strings.IndexFunc(s, func(c rune) bool { return unicode.Is(unicode.Han, c) }))
}

func TestStrings(t *testing.T) {
	got := make([]results, n)
	//omp:target teams distribute parallel for
	for i := range got {
		ofStrings(&got[i], i)
	}
	agree(t, got, ofStrings)
}

func ofBytes(r *results, i int) {
	s := []byte(text[i:])
	var b bytes.Buffer
	for _, part := range bytes.Split(s, []byte{' '}) {
		b.Write(bytes.ToTitle(part))
		b.WriteByte('/')
	}
	r.text(b.String())
	_, err := b.ReadString(byte(i))
	r.flag(err == io.EOF)
	r.number(bytes.Compare(s, []byte(text[i/2:])) + 10*bytes.Index(s, []byte("of")) + 1000*bytes.Count(s, []byte{'e'}))
	r.flag(bytes.Equal(s[:i%3], []byte("e")))

	sum := sha256.Sum256(bytes.Repeat(s, i%4))
	r.text(hex.EncodeToString(sum[:]))
	h, f, c := sha256.New224(), fnv.New64a(), crc32.New(crc32.MakeTable(crc32.Castagnoli))
	h.Write(s)
	f.Write(s)
	c.Write(s)
	r.bytes(c.Sum(f.Sum(h.Sum(nil))))
	r.number(int(crc32.ChecksumIEEE(s)) + int(crc32.Checksum(s, castagnoli)))
	encoded := base64.StdEncoding.EncodeToString(s)
	decoded, err := base64.RawURLEncoding.DecodeString(encoded)
	r.text(encoded, string(decoded))
	r.flag(err == nil)
	decoded, err = hex.DecodeString("0a1B2c3d4x"[:i%11])
	r.bytes(binary.BigEndian.AppendUint32(binary.AppendVarint(decoded, int64(-i*i*i)), uint32(i)))
	r.flag(err == hex.ErrLength)
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func TestBytesHashesAndEncodings(t *testing.T) {
	got := make([]results, n)
	//omp:target teams distribute parallel for
	for i := range got {
		ofBytes(&got[i], i)
	}
	agree(t, got, ofBytes)
}

func ofNumbers(r *results, i int) {
	x := float64(i*i-700) / 7e-3
	s := strconv.FormatFloat(x, 'g', -1, 64)
	r.text(s, strconv.Itoa(i*i*i-900), strconv.Quote(text[i:]))
	y, err := strconv.ParseFloat(s[:len(s)-i%2], 64)
	r.flag(x == y && err == nil)
	k, err := strconv.Atoi(text[i : i+2])
	r.number(k)
	if e, ok := err.(*strconv.NumError); ok {
		r.flag(e.Err == strconv.ErrSyntax)
		r.text(e.Err.Error(), e.Num)
	}
	random := rand.New(rand.NewSource(int64(i)))
	r.number(random.Intn(1000) + int(random.Float64()*1e9) + random.Perm(5)[2] + int(random.Uint64()))
	noise := make([]byte, 9)
	random.Seed(int64(k))
	random.Read(noise)
	r.bytes(noise)
}

func TestNumbers(t *testing.T) {
	got := make([]results, n)
	//omp:target teams distribute parallel for
	for i := range got {
		ofNumbers(&got[i], i)
	}
	agree(t, got, ofNumbers)
}

type entry struct {
	key  int
	name string
}

func ofSorting(r *results, i int) {
	numbers, entries := make([]int, i*i/2), make([]entry, 3*i)
	for k := range numbers {
		numbers[k] = k * k * 7919 % 1009
	}
	for k := range entries {
		entries[k] = entry{k * k % 7, text[k%n:][:1]}
	}
	names := func(list []entry) {
		var all []string
		for _, e := range list {
			all = append(all, e.name)
		}
		r.text(all...)
	}
	stable := slices.Clone(entries)
	sort.Slice(entries, func(a, b int) bool { return entries[a].key < entries[b].key }) // Equal keys show each swap.
	slices.SortStableFunc(stable, func(a, b entry) int { return cmp.Compare(b.key, a.key) })
	names(entries)
	names(stable)
	sort.Ints(numbers)
	r.flag(slices.IsSorted(numbers))
	numbers = slices.Insert(slices.Compact(numbers), 0, 3, 2000)
	sort.Sort(sort.Reverse(sort.IntSlice(numbers)))
	r.number(numbers[len(numbers)/2] + 10_000*len(numbers))
}

func TestSorting(t *testing.T) {
	got := make([]results, n)
	//omp:target teams distribute parallel for
	for i := range got {
		ofSorting(&got[i], i)
	}
	agree(t, got, ofSorting)
}

func ofImages(r *results, i int) {
	picture, gray := image.NewNRGBA(image.Rect(0, 0, 3+i%4, 4)), image.NewGray(image.Rect(-1, -1, 5, 5))
	for y := range 4 {
		for x := range 7 {
			picture.Set(x, y, color.YCbCr{uint8(i * x * 9), uint8(y * 60), uint8(i)})
			gray.Set(x, y, picture.At(x, y))
		}
	}
	r.bytes(picture.Pix)
	r.bytes(gray.Pix)
	part := picture.SubImage(image.Rect(1, 1, 9, 3))
	r.text(part.Bounds().String())
	r.flag(part.ColorModel() == color.NRGBAModel)
	r.number(color.Palette{color.Black, color.White, color.RGBA{200, 0, 0, 255}}.Index(color.CMYKModel.Convert(part.At(2, 2))))
}

func TestImages(t *testing.T) {
	got := make([]results, n)
	//omp:target teams distribute parallel for
	for i := range got {
		ofImages(&got[i], i)
	}
	agree(t, got, ofImages)
}

func TestErrorsFromTheHost(t *testing.T) {
	errs, got := []error{nil, io.EOF, io.ErrUnexpectedEOF, io.EOF}, make([]bool, 4)
	//omp:target teams distribute parallel for
	for i := range got {
		got[i] = errs[i] == io.EOF
	}
	if !slices.Equal(got, []bool{false, true, false, true}) {
		t.Errorf("got %v", got)
	}
}
