package gocmd

import "slices"

// Exec hands the process over to the go command, which runs g.Line. overlay is the file for its
// -overlay flag, or "". Exec returns only if the go command cannot be started.
func (g *Go) Exec(overlay string) error {
	settings := []setting{{"tags", g.tags}}
	if overlay != "" {
		settings = append(settings, setting{"overlay", overlay})
		if g.measuresCoverage() {
			wrapper, err := g.toolWrapper(overlay)
			if err != nil {
				return err
			}
			settings = append(settings, setting{"toolexec", wrapper})
		}
	}
	return execProgram(g.path, append([]string{string(g.Line.Verb)}, g.Line.withSettings(settings)...))
}

// measuresCoverage reports whether the build measures coverage.
func (g *Go) measuresCoverage() bool {
	return g.IsSet("cover") || slices.ContainsFunc([]string{"covermode", "coverpkg", "coverprofile", "test.coverprofile"},
		func(name string) bool { return g.Flag(name) != "" })
}
