package ir

// RunScalarPass runs one step of Simplify on a folded function. It reports whether there is a step of that name.
func (f *Func) RunScalarPass(name Pass) bool {
	for _, p := range scalarPasses {
		if p.name == name {
			f.runScalarPass(p)
			return true
		}
	}
	return false
}

// Ops returns the operations up to the last that the table has.
func Ops() (list []Op) {
	for op := range ops {
		list = append(list, Op(op))
	}
	return list
}
