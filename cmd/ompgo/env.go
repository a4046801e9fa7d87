package main

import (
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/target"
)

func envCommand() command {
	return command{
		name:      "env",
		arguments: "[-json] [name ...]",
		summary:   "show the runtime's settings",
		doc: `Env shows each environment variable that the runtime reads, the value in effect,
and whether that came from the environment or is the default. A value that was
rejected is shown with its warning. Given names, it shows only those settings.

With -json it prints an object whose list "settings" also says what each one
controls and which values it allows.`,
		run: runEnv,
	}
}

type envReport struct {
	Settings []envcfg.Setting `json:"settings"`
}

func runEnv(stdout io.Writer, args []string) error {
	var flags flag.FlagSet
	asJSON := flags.Bool("json", false, "")
	if err := parseFlags(&flags, args); err != nil {
		return err
	}
	settings, err := chooseSettings(readSettings(), flags.Args())
	if err != nil {
		return err
	}
	return writeReport(stdout, envReport{settings}, *asJSON)
}

// readSettings returns the settings that [target.Default] would use. Like
// target.Default, it rejects the name of a plugin that does not exist, which
// package envcfg cannot check.
func readSettings() []envcfg.Setting {
	cfg, settings := envcfg.Parse(os.LookupEnv)
	if _, err := target.New(target.Config{Config: cfg}); err != nil {
		s := &settings[indexOfSetting(settings, "OMPGO_PLUGINS")]
		s.Value, s.Source = s.Default, envcfg.FromDefault
		s.Warning = fmt.Sprintf("ignoring %s=%q: %v; using %s", s.Name, s.Raw, err, s.Default)
	}
	return settings
}

func indexOfSetting(settings []envcfg.Setting, name string) int {
	return slices.IndexFunc(settings, func(s envcfg.Setting) bool { return s.Name == name })
}

// chooseSettings returns the named settings in the order given, or all if none is named.
func chooseSettings(all []envcfg.Setting, names []string) (chosen []envcfg.Setting, _ error) {
	if len(names) == 0 {
		return all, nil
	}
	for _, name := range names {
		switch i := indexOfSetting(all, name); {
		case i >= 0:
			chosen = append(chosen, all[i])
		case strings.HasPrefix(name, "-"):
			return nil, usageError(fmt.Sprintf("flag %s must come before the names", name))
		default:
			return nil, usageError(fmt.Sprintf("unknown setting %q; 'ompgo env' lists them all", name))
		}
	}
	return chosen, nil
}

func (r envReport) String() string {
	rows := [][]string{{"NAME", "VALUE", "SOURCE"}}
	var warnings string
	for _, s := range r.Settings {
		source := string(s.Source)
		if s.Warning != "" {
			source += " (see warning)"
			warnings += "warning: " + s.Warning + "\n"
		}
		rows = append(rows, []string{s.Name, s.Value, source})
	}
	return paragraphs(formatTable(rows), warnings)
}
