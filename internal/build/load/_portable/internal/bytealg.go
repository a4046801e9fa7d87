package bytealg

// Go's runtime implements these.

func Compare(a, b []byte) int { return compare(a, b) }

func CompareString(a, b string) int { return compare(a, b) }

func compare[T string | []byte](a, b T) int {
	difference := len(a) - len(b)
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] {
			difference = int(a[i]) - int(b[i])
			break
		}
	}
	return min(max(difference, -1), 1)
}

func MakeNoZero(n int) []byte { return append([]byte(nil), make([]byte, n)...) }

// These have assembly even for the architecture whose files the loader takes.

func IndexByte(b []byte, c byte) int { return indexByte(b, c) }

func IndexByteString(s string, c byte) int { return indexByte(s, c) }

func indexByte[T string | []byte](s T, c byte) int {
	for i := range len(s) {
		if s[i] == c {
			return i
		}
	}
	return -1
}

func Count(b []byte, c byte) int { return countByte(b, c) }

func CountString(s string, c byte) int { return countByte(s, c) }

func countByte[T string | []byte](s T, c byte) (n int) {
	for i := range len(s) {
		if s[i] == c {
			n++
		}
	}
	return n
}
