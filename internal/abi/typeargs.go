package abi

import (
	"regexp"
	"strings"
)

var (
	qualifier = regexp.MustCompile(`[^\s\[\](){},;*]*\.|·\d+|\s`)
	alias     = regexp.MustCompile(`\b(byte|rune|any)\b`)
	aliases   = map[string]string{"byte": "uint8", "rune": "int32", "any": "interface{}"}
)

// TypeArgs returns the type arguments in the name of a type, in a spelling on which packages reflect and
// go/types agree: without packages, aliases or blanks. For "p.T[q.U, byte]" it returns "U,uint8".
func TypeArgs(name string) string {
	_, args, _ := strings.Cut(name, "[")
	args = alias.ReplaceAllStringFunc(args[:max(strings.LastIndex(args, "]"), 0)], func(s string) string { return aliases[s] })
	return qualifier.ReplaceAllString(args, "")
}

// ShortName returns the name of a type without a package, and with its type arguments as [TypeArgs] spells them.
func ShortName(name string) string {
	if base, _, isInstance := strings.Cut(name, "["); isInstance {
		return base + "[" + TypeArgs(name) + "]"
	}
	return name
}
