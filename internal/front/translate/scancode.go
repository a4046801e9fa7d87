package translate

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"github.com/omptarget-go/omptarget/internal/front/directive"
)

// A scannedVar is a thread's copy of a scan's variable, which holds the operator's identity.
type scannedVar struct {
	*privateVar
	operator string
}

// loop returns the code that runs one thread's share of a scan. It is sharedLoop for such a loop.
//
//	type scanValues struct{ ... } // the scan's variables
//	type scanRecord struct{ ... } // what the first pass leaves for an iteration
//	if omprt.Scan(thread, amongTeams, count, combine, load, store, firstPass, secondPass) { last }
func (sc *scan) loop(loops []countedLoop, total string, p privatisation, outside scope) string {
	r, s, lo, hi := sc.region, p.scope, sc.local("lo"), sc.local("hi")
	plan := loopPlan{countsWithIndex: r.loopPlan.countsWithIndex}
	s.continues = nil
	var pollPass, pollIteration string
	if sc.polls(r) && sc.isShort(r) && !sc.serial {
		pollPass = s.thread + ".Poll()\n"
	} else if sc.polls(r) {
		pollIteration = s.thread + ".Poll()\n"
	}
	if sc.serial { // No thread may still be reading the variables when the first changes them.
		s = s.beforeIteration(sc.body, pollIteration)
		return fmt.Sprintf("%s.Barrier()\nif %s, %s := 0, %s; %[1]s.ThreadNum() == 0 && %[2]s < %[3]s {\n%[5]s%[6]s}\n",
			s.thread, lo, hi, total, sc.iterations(loops, plan, outside, s), p.last)
	}
	values, record, intType := sc.local("scanValues"), sc.local("scanRecord"), sc.spell(types.Typ[types.Int], r.scopePos)
	a, b, records, start, combine := sc.local("a"), sc.local("b"), sc.local("records"), sc.local("identity"), sc.local("combine")
	var fields, combination, load, store, current, unpack string
	for i, v := range p.scanned {
		field := fmt.Sprint("v", i)
		fields += field + " " + v.spelled() + "\n"
		current += v.name + ", "
		unpack += fmt.Sprintf("%s := %%[1]s.%s\n_ = %[1]s\n", v.name, field)
		if !v.byElement() {
			combination += fmt.Sprintf("%[1]s.%[3]s = %[4]s(%[1]s.%[3]s, %[2]s.%[3]s)\n", a, b, field, v.operator)
			load += fmt.Sprintf("%s.%s = *%s\n", a, field, v.sharedName())
			store += fmt.Sprintf("*%s = %s.%s\n", v.sharedName(), a, field)
			continue
		}
		combination += fmt.Sprintf("%s(%s, %s, %s)\n", sc.rt("CombineEach"), v.flatten(a+"."+field+"[:]"), v.flatten(b+"."+field+"[:]"), v.operator)
		load += fmt.Sprintf("%s(%s.%s[:], %s)\n", sc.rt("Copy"), a, field, v.sharedName())
		store += fmt.Sprintf("%s(%s, %s.%s[:])\n", sc.rt("Copy"), v.sharedName(), a, field)
	}
	current = values + "{" + current + "}"
	code := sc.atLine(r.Pos) + fmt.Sprintf("type %s struct {\n%s}\ntype %s struct {\nvalues %[1]s\n%[4]s}\n%[5]s := %[6]s\n", values, fields, record, sc.recordFields(intType), start, current)
	code += sc.atLine(r.Pos) + fmt.Sprintf("%[1]s := func(%[2]s, %[3]s %[4]s) %[4]s {\n%[5]sreturn %[2]s\n}\n", combine, a, b, values, combination)

	own, next, k := sc.local("record"), sc.local("nextRecord"), sc.local("k")
	inside := s
	inside.bodies = map[*ast.BlockStmt]func(scope) string{sc.body: func(s scope) string {
		return fmt.Sprintf("{\n%s := &%s[%s]\n%[3]s++\n%[4]s}", own, records, next, pollIteration+sc.firstPass(own, current, s))
	}}
	first := fmt.Sprintf("func(%s, %s %s, %s []%s) %s {\n%s := 0\n%s%s%sreturn %s\n}", lo, hi, intType, records, record, values,
		next, pollPass+fmt.Sprintf(unpack, start), sc.iterations(loops, plan, outside, inside), sc.atLine(r.Pos), current)
	labels, _ := sc.labels()
	second := fmt.Sprintf("func(%[1]s []%[2]s, %[3]s %[4]s) {\n%[5]sfor %[6]s := range %[1]s {\n%[7]s := &%[1]s[%[6]s]\n%[8]s%[9]s}\n}",
		records, record, a, values, labels, k, own,
		sc.atLine(r.Pos)+fmt.Sprintf("%s := %s(%s, %s.values)\n", b, combine, a, own)+fmt.Sprintf(unpack, b), pollIteration+sc.secondPass(own, s))
	amongTeams := map[bool]string{true: "0 == 0", false: "0 != 0"}[r.effective.Has(directive.Teams)]
	return code + sc.atLine(r.Pos) + fmt.Sprintf("if %s(%s, %s, %s, %s, func() (%s %s) {\n%sreturn\n}, func(%[6]s %[7]s) {\n%[9]s}, %[10]s, %[11]s) {\n%[12]s}\n",
		sc.rt("Scan"), s.thread, amongTeams, total, combine, a, values, load, store, first, second, p.last)
}

// recordFields returns the fields of a record besides the scan's values. The field passed counts the
// statements with a continue that the first pass has got past.
func (sc *scan) recordFields(intType string) (code string) {
	if slices.ContainsFunc(sc.statementsOf(false), sc.maySkipSecondPass) {
		code = "passed " + intType + "\n"
	}
	for i, c := range sc.carried {
		code += fmt.Sprintf("c%d %s\n", i, sc.spell(sc.typeOf(c.expr), sc.region.scopePos))
	}
	return code
}

// maySkipSecondPass reports whether s, of the first pass, may end an iteration before a statement of the second.
func (sc *scan) maySkipSecondPass(s ast.Stmt) bool {
	return exits(s) != nil && slices.Contains(sc.late[slices.Index(sc.body.List, s):], true)
}

// labels returns the labels that the body continues, and statements that use each. A pass may have no other use.
func (sc *scan) labels() (labels, uses string) {
	for _, exit := range exits(sc.body) {
		if jump := exit.(*ast.BranchStmt); jump.Label != nil && !strings.Contains("\n"+labels, "\n"+jump.Label.Name+":") {
			labels += jump.Label.Name + ":\n"
			uses += "if 0 != 0 {\ncontinue " + jump.Label.Name + "\n}\n"
		}
	}
	return labels, uses
}

// firstPass returns the statements of an iteration's first pass, which fill in record. current is the code for the scan's values.
func (sc *scan) firstPass(record, current string, s scope) string {
	_, code := sc.labels()
	saveValues, passed := record+".values = "+current+"\n", 0
	save := func(before int) {
		for i, c := range sc.carried {
			if c.declared < before {
				code += fmt.Sprintf("%s.c%d = %s\n", record, i, sc.text(c.expr, s))
			}
		}
	}
	if !sc.inclusive || exits(sc.body) != nil { // The second pass combines them even after a continue.
		code += saveValues
	}
	code += "{\n" // The body's own variables must not hide the scan's.
	for i, statement := range sc.body.List {
		if i == sc.split || i < sc.split && !sc.late[i] && exits(statement) != nil {
			save(i)
		}
		switch {
		case sc.late[i]:
		case sc.maySkipSecondPass(statement):
			code += fmt.Sprintf("%s.passed = %d\n%s%[1]s.passed++\n", record, passed, sc.statementText(statement, s))
			passed++
		default:
			code += sc.statementText(statement, s)
		}
	}
	if sc.split == len(sc.body.List) {
		save(sc.split)
	}
	code += "}\n"
	if sc.inclusive {
		code += saveValues
	}
	return code
}

// secondPass returns the statements of an iteration's second pass.
func (sc *scan) secondPass(record string, s scope) string {
	_, code := sc.labels()
	restore := func(declared int) {
		for i, c := range sc.carried {
			if c.declared == declared && declared == byOutside {
				code += fmt.Sprintf("%s = %s.c%d\n", sc.text(c.expr, s), record, i)
			} else if c.declared == declared {
				code += fmt.Sprintf("%s := %s.c%d\n_ = %[1]s\n", c.variable.Name(), record, i)
			}
		}
	}
	restore(byOutside)
	code += "{\n"
	restore(byLoop)
	code += "{\n"
	passed := 0
	for i, statement := range sc.body.List {
		switch {
		case sc.late[i] || declaresOnlyNames(statement):
			code += sc.statementText(statement, s)
		case sc.maySkipSecondPass(statement):
			passed++
			code += fmt.Sprintf("if %s.passed < %d {\ncontinue\n}\n", record, passed)
		}
		restore(i)
	}
	return code + "}\n}\n"
}

func (sc *scan) statementText(statement ast.Stmt, s scope) string {
	return sc.atLine(statement.Pos()) + sc.text(statement, s) + "\n"
}

// teams returns the code for the number of teams that run the scan, given the number that its clauses ask for, or "".
func (sc *scan) teams(asked string, inKernel bool) string {
	if !inKernel || sc.needsOneTeam() {
		return "1"
	} else if asked == "" {
		asked = sc.api("Auto")
	}
	return fmt.Sprintf("%s(%s, %s)", sc.rt("ScanTeams"), sc.local("device"), asked)
}
