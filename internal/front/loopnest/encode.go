package loopnest

import (
	"fmt"
	"go/types"
	"slices"
	"strconv"
	"strings"
)

// maxInstructions limits a description, which a launch takes time to evaluate.
const maxInstructions = 2000

// An encoder writes a description. It writes each term in the block that first needs it.
type encoder struct {
	lines   []string
	results map[*Term]string // the operands for the terms that can be used here
	effects map[string]bool  // the effects that this block or one around it has
	undo    []func()         // what to forget at the ends of the open blocks
}

// String returns the description of n that package footprint reads, or "" if n is nil or too large.
func (n *Nest) String() string {
	if n == nil {
		return ""
	}
	e := &encoder{results: map[*Term]string{}, effects: map[string]bool{}}
	for i, loss := range n.Lost {
		if loss != LostNothing {
			e.line(map[Loss]string{LostReads: "show", LostAll: "lose"}[loss], i)
		}
	}
	e.block(n.Body)
	if len(e.lines) == 0 {
		e.line("need", 1)
	} else if len(e.lines) > maxInstructions {
		return ""
	}
	return strings.Join(e.lines, ";")
}

// line adds an instruction, and returns the operand for its result.
func (e *encoder) line(words ...any) string {
	e.lines = append(e.lines, strings.TrimSuffix(fmt.Sprintln(words...), "\n"))
	return "r" + strconv.Itoa(len(e.lines)-1)
}

func (e *encoder) effect(name, operand string) {
	if text := name + " " + operand; !e.effects[text] {
		e.line(text)
		e.effects[text] = true
		e.undo = append(e.undo, func() { delete(e.effects, text) })
	}
}

func (e *encoder) remember(t *Term, operand string) {
	e.results[t] = operand
	e.undo = append(e.undo, func() { delete(e.results, t) })
}

// within writes a block that starts with the given words. It passes their result to contents.
func (e *encoder) within(contents func(result string), words ...any) {
	if len(e.lines) > maxInstructions {
		return
	}
	mark := len(e.undo)
	contents(e.line(words...))
	e.line("end")
	for _, forget := range e.undo[mark:] {
		forget()
	}
	e.undo = e.undo[:mark]
}

func (b *Block) isEmpty() bool {
	return len(b.Accesses)+len(b.Checks)+len(b.Stores) == 0 &&
		!slices.ContainsFunc(b.Guards, func(g *Guard) bool { return !g.Then.isEmpty() || !g.Else.isEmpty() }) &&
		!slices.ContainsFunc(b.Loops, func(l *Loop) bool { return l.Shared || !l.Body.isEmpty() })
}

func (e *encoder) block(b *Block) {
	for _, c := range b.Checks {
		e.effect("need", e.term(c.Cond))
	}
	for _, a := range b.Accesses {
		e.effect(map[bool]string{false: "read", true: "write"}[a.Write], e.term(a.Place))
	}
	for _, class := range b.Stores {
		e.effect("store", string(class))
	}
	for _, g := range b.Guards {
		for i, arm := range []*Block{g.Then, g.Else} {
			if !arm.isEmpty() {
				e.within(func(string) { e.block(arm) }, []string{"if", "unless"}[i], e.term(g.Cond))
			}
		}
	}
	for _, l := range b.Loops {
		body := func(string) { e.block(l.Body) }
		switch {
		case l.Body.isEmpty() && (!l.Shared || l.Var == nil):
		case l.Var == nil:
			e.within(body, "maybe")
		default:
			e.loop(l, l.Shared, func(variable string) {
				e.remember(l.Var, variable)
				if l.Partial {
					e.within(body, "maybe")
				} else {
					body("")
				}
			})
		}
	}
}

func (e *encoder) loop(l *Loop, shared bool, contents func(variable string)) {
	e.within(contents, map[bool]string{false: "for", true: "share"}[shared], types.Typ[l.Var.Kind], l.Test, e.term(l.First), e.term(l.Limit), e.term(l.Step))
}

// term writes the instructions that t still needs, and returns the operand for it.
func (e *encoder) term(t *Term) (operand string) {
	if operand, ok := e.results[t]; ok {
		return operand
	}
	switch t.Op {
	case Constant:
		return strconv.FormatInt(t.N, 10)
	case Parameter:
		operand = e.line(t.Op, t.N)
	case Field, Array:
		operand = e.line(t.Op, e.term(t.X), t.N)
	case Unknown:
		operand = e.line(t.Op, types.Typ[t.Kind])
	case Wrap:
		operand = e.line(t.Op, types.Typ[t.Kind], e.term(t.X))
	case Load, Len, Not:
		operand = e.line(t.Op, e.term(t.X))
	case Choice:
		cond := e.term(t.X)
		operand = e.line(t.Op, cond)
		e.within(func(string) { e.line("yield", operand, e.term(t.Y)) }, "if", cond)
		e.within(func(string) { e.line("yield", operand, e.term(t.Z)) }, "unless", cond)
	case Variable:
		first := e.term(t.Loop.First)
		operand = e.line(Choice, 0)
		e.line("yield", operand, first)
		e.loop(t.Loop, false, func(variable string) { e.line("yield", operand, variable) })
	default:
		operand = e.line(t.Op, e.term(t.X), e.term(t.Y))
	}
	e.remember(t, operand)
	return operand
}
