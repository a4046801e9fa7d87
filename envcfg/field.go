package envcfg

// A binding ties a variable to its field of Config. It lets fields of
// different types share one table.
type binding interface {
	// reset gives the field its default.
	reset(c *Config)
	// set stores the normalized value s, or reports false and changes nothing.
	set(c *Config, s string) bool
	// get returns the field's value in a form that parses back exactly.
	get(c *Config) string
}

// field is the binding for a field of type T.
type field[T any] struct {
	in      func(*Config) *T // returns the field's address in a Config
	initial T                // every Config gets a shallow copy, so a slice must be nil
	parse   func(string) (T, bool)
	format  func(T) string
}

func (f *field[T]) reset(c *Config) { *f.in(c) = f.initial }

func (f *field[T]) set(c *Config, s string) bool {
	value, ok := f.parse(s)
	if ok {
		*f.in(c) = value
	}
	return ok
}

func (f *field[T]) get(c *Config) string { return f.format(*f.in(c)) }
