package ir

// A Pass names a step of the compiler, in dumps and in the errors of the verifier.
type Pass string

// These are the passes that work on one function. Package kernel declares the passes that work on a whole
// kernel. docs/compiler.md has a table of both kinds.
const (
	PassLower        Pass = "lower" // not a pass of this package: it names the IR as package lower has built it
	PassInline       Pass = "inline"
	PassDevirtualise Pass = "devirtualise"
	PassTranslate    Pass = "translate" // looks the host's words up in the table of tags
	PassFold         Pass = "fold"
	PassTables       Pass = "tables" // turns a long literal of constants into constant data
	PassMem2Reg      Pass = "mem2reg"
	PassCSE          Pass = "cse"
	PassMerge        Pass = "merge"  // merges a block into its only predecessor
	PassThread       Pass = "thread" // jump threading
	PassUnroll       Pass = "unroll"
	PassScratch      Pass = "scratch" // inserts the calls that allocate and release scratch memory
	PassOutline      Pass = "outline" // moves parts of a long function into functions of their own
	PassHoist        Pass = "hoist"   // moves bounds checks out of loops, by loop versioning
)

// Passes lists the passes of this package.
var Passes = []Pass{PassLower, PassInline, PassDevirtualise, PassTranslate, PassFold, PassTables, PassMem2Reg, PassCSE, PassMerge, PassThread, PassUnroll, PassScratch, PassOutline, PassHoist}

// after calls the hook f.AfterPass, if there is one. A pass must leave f valid, as [Func.Verify] defines it,
// before it calls after.
func (f *Func) after(pass Pass) {
	if f.AfterPass != nil {
		f.AfterPass(pass, f)
	}
}
