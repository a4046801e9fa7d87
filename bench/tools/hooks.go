package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
)

// hooks has, for each package, a pattern for the condition that tests whether a
// tool is observing the device.
var hooks = map[string]*regexp.Regexp{
	"target":                    regexp.MustCompile(`\b\w+\.watched != nil`),
	"internal/runtime/maptable": regexp.MustCompile(`\b(\w+\.)+observed\b`),
}

// withoutHooks writes an overlay for the go command in which the conditions
// that hooks matches are false, so that the compiler drops the tools' code. It
// returns the overlay's name.
func withoutHooks(dir string) (string, error) {
	replace := map[string]string{}
	for pkg, hook := range hooks {
		before := len(replace)
		names, _ := filepath.Glob(filepath.Join(pkg, "*.go")) // The pattern is well formed.
		for _, name := range names {
			text, err := os.ReadFile(name)
			if err != nil {
				return "", err
			}
			if hook.Match(text) {
				replace[name] = filepath.Join(dir, fmt.Sprint(len(replace), ".go"))
				if err := os.WriteFile(replace[name], hook.ReplaceAll(text, []byte("false")), 0o666); err != nil {
					return "", err
				}
			}
		}
		if len(replace) == before {
			return "", fmt.Errorf("nothing in ./%s matches %v; run this in the root of the module", pkg, hook)
		}
	}
	text, err := json.Marshal(struct{ Replace map[string]string }{replace})
	if err != nil {
		return "", err
	}
	name := filepath.Join(dir, "overlay.json")
	return name, os.WriteFile(name, text, 0o666)
}
