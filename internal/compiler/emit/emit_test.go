package emit

import (
	"fmt"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/compiler/ir"
	"github.com/omptarget-go/omptarget/internal/compiler/lanes"
)

func TestAnOperationWithoutCIsAnInternalError(t *testing.T) {
	for op, line := range map[string]string{
		"copy":     "x = copy i64 lane",
		"global":   "store &v lane",
		"dispatch": "dispatch {()} lane",
		"lookup":   "x = lookup i64 {lockIndex} nil lane",
	} {
		for _, vectorised := range []bool{false, true} {
			funcs, err := ir.Parse("func f() {\nb0:\nlane = machine i64 {lane}\n" + line + "\nreturn\n}\nvar &v")
			if err != nil {
				t.Fatal(err)
			}
			funcs[0].SortBlocks()
			k := Kernel{Form: new(abi.Form), Main: funcs[0]}
			if vectorised {
				k.Main, k.Lanes = nil, lanes.Analyse(funcs[0])
			}
			if got := panicOfWriting(k); !strings.Contains(got, "the operation "+op+" has reached the emitter") {
				t.Errorf("%s, vectorised=%t: got the panic %q", line, vectorised, got)
			}
		}
	}
}

func panicOfWriting(k Kernel) (text string) {
	defer func() { text = fmt.Sprint(recover()) }()
	new(file).kernel(k)
	return ""
}
