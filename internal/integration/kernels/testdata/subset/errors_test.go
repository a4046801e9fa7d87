package subset

import (
	"errors"
	"fmt"
	"testing"
)

type scaler interface {
	scale(x int) (int, error)
}

type (
	halver  struct{}
	divider struct{ by int }
)

func (halver) scale(x int) (int, error) {
	if x%2 != 0 {
		return -1, fmt.Errorf("%d is %s", x, "odd")
	}
	return x / 2, nil
}

func (d *divider) scale(x int) (int, error) {
	var err error
	for range 2 {
		if x%d.by != 0 {
			err = fmt.Errorf("not a multiple")
		}
	}
	return x / d.by, err
}

var errSeventh = errors.New("a multiple of seven")

func checkMultiple(x int, counted *int) error {
	count := func() int { *counted++; return *counted }
	if x%7 == 0 {
		return errSeventh
	} else if x%5 == 0 {
		return fmt.Errorf("failure %d", count())
	}
	_, err := halver{}.scale(x)
	return err
}

func outcome(i int, s scaler, check func(int, *int) error) (r [4]int) {
	var err error
	r[0], err = s.scale(i)
	if err != nil {
		r[1] = 1
	}
	if nil == check(i, &r[2]) {
		r[3] = 1
	}
	defer checkMultiple(5, new(int))
	return r
}

func TestFormattedErrorsThatAreNotRead(t *testing.T) {
	got, scalers, check := make([][4]int, n), []scaler{halver{}, &divider{3}, &halver{}}, checkMultiple
	//omp:target teams distribute parallel for
	for i := range got {
		got[i] = outcome(i, scalers[i%3], check)
	}
	agree(t, got, func(i int) [4]int { return outcome(i, scalers[i%3], check) })
}
