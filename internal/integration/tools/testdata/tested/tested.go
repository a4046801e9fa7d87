package tested

type series struct{ values []int }

// sum has each kind of loop that gets checks ahead of it.
func (s *series) sum() (sum int) {
	for k := 0; k < len(s.values); k++ {
		sum += s.values[k]
	}
	for _, v := range s.values {
		if v < 0 {
			return 0
		}
	}
	return sum
}
