package ir

// A Pass names a step of the compiler, in dumps and in the errors of the verifier.
type Pass string

// These are the passes of this package. Package kernel has those that work on a whole kernel.
const (
	PassLower        Pass = "lower"
	PassInline       Pass = "inline"
	PassDevirtualise Pass = "devirtualise"
	PassFold         Pass = "fold"
	PassTables       Pass = "tables"
	PassMem2Reg      Pass = "mem2reg"
	PassCSE          Pass = "cse"
	PassMerge        Pass = "merge"
	PassThread       Pass = "thread"
	PassUnroll       Pass = "unroll"
	PassHoist        Pass = "hoist"
)

// Passes lists the passes of this package.
var Passes = []Pass{PassLower, PassInline, PassDevirtualise, PassFold, PassTables, PassMem2Reg, PassCSE, PassMerge, PassThread, PassUnroll, PassHoist}

// after reports that a pass has run. The function must be valid, as [Func.Verify] defines it.
func (f *Func) after(pass Pass) {
	if f.AfterPass != nil {
		f.AfterPass(pass, f)
	}
}
