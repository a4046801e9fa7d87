package kernels

import (
	_ "embed"
	"slices"
	"strconv"
	"strings"
)

//go:embed testdata/random/grammar.txt
var grammarText string

// A rule is a piece of Go with holes.
type rule struct {
	class  []string // the types that T may be
	weight int
	text   string
}

var (
	signed    = []string{"int8", "int16", "int32", "int64", "int", "level"}
	unsigned  = []string{"uint8", "uint16", "uint32", "uint64", "uint", "uintptr"}
	integers  = slices.Concat(signed, unsigned)
	floats    = []string{"float32", "float64", "ratio"}
	reals     = slices.Concat(integers, floats)
	complexes = []string{"complex64", "complex128"}
	records   = []string{"point", "vec", "big", "box"}
	stored    = slices.Concat(reals, complexes, records, []string{"bool"})
	allTypes  = slices.Concat(stored, []string{"string"})

	// parameters has the underlying type of each type that a generic kernel takes as a type parameter.
	parameters = map[string]string{"level": "int32", "ratio": "float32"}

	// classes has the types that each heading and each letter of the grammar stands for.
	classes = map[string][]string{
		"integer": integers, "float": floats, "real": reals, "complex": complexes, "number": slices.Concat(reals, complexes),
		"other": slices.Concat(records, []string{"string"}), "stored": stored, "any": allTypes,
		"I": integers, "J": integers, "S": signed, "U": unsigned, "F": floats, "N": reals, "M": stored, "A": allTypes,
	}
)

// grammar has the rules by their kind.
var grammar = func() map[string][]*rule {
	rules := map[string][]*rule{}
	var kind, class string
	for line := range strings.Lines(grammarText) {
		switch text := strings.TrimSpace(line); {
		case text == "" || strings.HasPrefix(text, "//") && !strings.HasPrefix(text, "//omp:"):
		case strings.HasPrefix(line, "\t\t"):
			rules[kind][len(rules[kind])-1].text += "\n" + text
		case strings.HasPrefix(line, "\t"):
			r := &rule{classes[class], 1, text}
			if r.class == nil {
				r.class = []string{class}
			}
			before, after, _ := strings.Cut(text, "* ")
			if weight, err := strconv.Atoi(before); err == nil {
				r.weight, r.text = weight, after
			}
			rules[kind] = append(rules[kind], r)
		default:
			kind, class, _ = strings.Cut(text, " ")
		}
	}
	return rules
}()
