package envcfg

import (
	"fmt"
	"slices"
	"unicode/utf8"
)

// Source says where a setting's value came from.
type Source string

const (
	// FromDefault means that the variable is unset, blank or rejected.
	FromDefault Source = "default"
	// FromEnvironment means that the variable holds an accepted value.
	FromEnvironment Source = "environment"
)

// A Setting describes one variable and its value, for display.
type Setting struct {
	// Name is the name of the environment variable.
	Name string `json:"name"`
	// Value is the value in effect, in a form that parses back exactly.
	Value string `json:"value"`
	// Default is the value of an unset variable, in the same form.
	Default string `json:"default"`
	// Source says where Value came from.
	Source Source `json:"source"`
	// Raw is the text in the environment, or empty if that counts as unset.
	Raw string `json:"raw,omitempty"`
	// Warning is one line that says why Raw was rejected, or empty.
	Warning string `json:"warning,omitempty"`
	// Summary says what the variable controls.
	Summary string `json:"summary"`
	// Allowed says which values the variable takes.
	Allowed string `json:"allowed"`
}

// Parse reads every variable through lookup, which behaves like
// [os.LookupEnv]. It returns the configuration and one Setting per variable,
// sorted by name. It prints nothing; warnings are in the settings. A nil
// lookup is an empty environment.
func Parse(lookup func(name string) (string, bool)) (Config, []Setting) {
	if lookup == nil {
		lookup = func(string) (string, bool) { return "", false }
	}
	c := Default()
	settings := make([]Setting, len(variables))
	for i, v := range variables {
		name, raw := v.read(lookup)
		settings[i] = v.apply(&c, name, raw)
	}
	// A device that the user has named takes precedence over one chosen by the process's rank.
	hasDefaultDevice := slices.ContainsFunc(settings, func(s Setting) bool { return s.Name == "OMP_DEFAULT_DEVICE" && s.Source == FromEnvironment })
	if hasDefaultDevice {
		c.LocalRank = 0
	}
	return c, settings
}

// read returns the first of v's names whose value in the environment is not blank, and that value.
// If there is none, it returns v's main name and "".
func (v variable) read(lookup func(name string) (string, bool)) (name, raw string) {
	for _, name := range append([]string{v.name}, v.others...) {
		if raw, ok := lookup(name); ok && normalize(raw) != "" {
			return name, raw
		}
	}
	return v.name, ""
}

// maxValueBytes is the most bytes in a value. It is Linux's limit for a path.
const maxValueBytes = 4096

// apply parses raw, which was read under name, into v's field of c. The field must still hold its
// default.
func (v variable) apply(c *Config, name, raw string) Setting {
	defaultText := v.field.get(c)
	s := Setting{
		Name:    v.name,
		Value:   defaultText,
		Default: defaultText,
		Source:  FromDefault,
		Summary: v.summary,
		Allowed: v.allowed,
	}
	text := normalize(raw)
	if text == "" {
		return s
	}
	s.Raw = raw
	if v.verbatim {
		text = unwrap(raw)
	}
	switch {
	case len(raw) > maxValueBytes:
		s.Warning = fmt.Sprintf("ignoring %s=%s: it has %d bytes, and the limit is %d; using %s", name, quote(raw), len(raw), maxValueBytes, defaultText)
	case v.field.set(c, text):
		s.Value, s.Source = v.field.get(c), FromEnvironment
	default:
		s.Warning = fmt.Sprintf("ignoring %s=%s: want %s; using %s", name, quote(raw), v.allowed, defaultText)
	}
	return s
}

// quote returns raw on one line, cut short if it is long.
func quote(raw string) string {
	const maxRunes = 64
	if utf8.RuneCountInString(raw) > maxRunes {
		return fmt.Sprintf("%.*q...", maxRunes, raw)
	}
	return fmt.Sprintf("%q", raw)
}
