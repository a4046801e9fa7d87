// Format1 is a frozen sample of what "ompgo gen" writes in format 1. Never generate it again:
// it stands for the code in users' repositories.
//
// It prints each wrong result, and then how many it has checked.
package main

import (
	"fmt"
	"strings"
)

var checked int

func want(what string, got any, text string) {
	checked++
	if s := fmt.Sprint(got); s != text {
		fmt.Printf("%s: got %s, want %s\n", what, s, text)
	}
}

// wantPanic checks that f panics with an error that has all the parts.
func wantPanic(what string, f func(), parts ...string) {
	defer func() {
		text := fmt.Sprint(recover())
		for _, part := range parts {
			checked++
			if !strings.Contains(text, part) {
				fmt.Printf("%s: the panic %q lacks %q\n", what, text, part)
			}
		}
	}()
	f()
}

func upTo(n int) []int {
	s := make([]int, n)
	for i := range s {
		s[i] = i
	}
	return s
}

func main() {
	for _, f := range []func(){regions, sections, members, mappers, addresses, variables, generics, tasks, panics,
		loops, reductions, privates, teamwork, onHost} {
		f()
	}
	fmt.Println("checked", checked)
}
