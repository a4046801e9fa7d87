package envcfg

import (
	"fmt"
	"os"
	"slices"
	"sync"
)

// process is the parsed environment. It does not use sync.OnceValue, which
// would allocate during package initialization.
var process struct {
	once   sync.Once
	config Config
}

// Load returns the configuration in the process's environment. The first call
// reads the environment and prints a warning to standard error for each bad
// value; later changes to the environment have no effect. Load is safe for
// concurrent use, and each caller gets a copy of its own.
func Load() Config {
	process.once.Do(func() {
		var settings []Setting
		process.config, settings = Parse(os.LookupEnv)
		for _, s := range settings {
			if s.Warning != "" {
				fmt.Fprintf(os.Stderr, "omptarget warning: %s\n", s.Warning)
			}
		}
	})
	c := process.config
	c.Plugins = slices.Clone(c.Plugins)
	return c
}
