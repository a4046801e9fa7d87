package subset

import "testing"

// The language leaves open whether a statement reads a variable before its calls. Kernels do as gc does.

type stack struct {
	items [4]int
	top   int
}

func (s *stack) pop() int {
	s.top--
	s.items[0] += 100
	return s.items[s.top&3]
}

func bump(p *int) int { *p += 10; return 1 }

func digits(a, b int) int { return 1000*a + b }

func both(x int) (int, int) { return x, bump(&x) }

func order(i int) (r [12]int) {
	x := i
	r[0] = x + bump(&x)
	r[1] = digits(x*2, bump(&x))
	r[2] = digits(x, 0) + bump(&x) + x
	r[3] = digits(both(i))
	a, b := x, bump(&x)
	r[4] = digits(a, b)
	before := x
	r[5] = before + bump(&x)
	if early := x; early+bump(&x) < x {
		r[6] = early
	}
	s := &stack{[4]int{i, 2, 3, 4}, 3}
	r[7] = s.items[s.top] - s.pop()
	s.items[s.top] = s.pop()
	r[8] = digits(s.items[1], s.items[2])
	pair := struct{ a, b int }{x, bump(&x)}
	r[9] = pair.a
	for k := range 3 {
		r[10] = r[10]*7 + int(int32(x)) + bump(&x) + k
	}
	row := r[:4]
	shrink := func() int { row = row[1:]; return 0 }
	r[11] = len(row) + row[0] + shrink()
	return r
}

func TestCallsComeBeforeTheReadsOfTheirStatement(t *testing.T) {
	got := make([][12]int, 37)
	//omp:target teams distribute parallel for
	for i := range got {
		got[i] = order(i)
	}
	agree(t, got, order)
}

type (
	pairOfInts struct{ a, b int }
	justText   struct{ text string }
)

func second(a any, _ int) any { return a }

// Whether gc reads a value that it converts to an interface before or after the calls depends on the value's type.
func boxedOrder(i int) (r [12]int) {
	x := i
	list := []any{x, bump(&x)}
	r[0] = list[0].(int)
	var a, b any = x, bump(&x)
	r[1] = a.(int) + b.(int)
	holder := struct{ v, w any }{x + 1, bump(&x)}
	r[2] = holder.v.(int)

	p := pairOfInts{i, 0}
	r[3] = []any{p, bump(&p.a)}[0].(pairOfInts).a
	r[4] = second(p, bump(&p.a)).(pairOfInts).a
	a, b = p, bump(&p.a)
	r[5] = a.(pairOfInts).a + b.(int)
	pairs := [2]pairOfInts{p, p}
	r[6] = []any{pairs[1], bump(&pairs[1].a)}[0].(pairOfInts).a

	small := int8(i)
	grow := func() int { small++; return 0 }
	r[7] = int([]any{small, grow()}[0].(int8))
	r[8] = int(second(small+1, grow()).(int8))

	w := justText{"short"}
	lengthen := func() int { w.text = "much longer"; return 0 }
	r[9] = len([]any{w, lengthen()}[0].(justText).text)

	pointer := &x
	move := func() int { pointer = &p.a; return 0 }
	r[10] = *[]any{pointer, move()}[0].(*int)
	r[11] = second(x, bump(&x)).(int)
	return r
}

func TestConversionsToInterfacesComeInGCsOrder(t *testing.T) {
	got := make([][12]int, 3)
	//omp:target
	for i := range got {
		got[i] = boxedOrder(i)
	}
	agree(t, got, boxedOrder)
}
