package envcfg

// This file must declare no package variables: TestNoWorkAtInit would count
// their initialization against the package.

import (
	"reflect"
	"testing"
)

func TestTableIsSorted(t *testing.T) {
	for i := 1; i < len(variables); i++ {
		if a, b := variables[i-1].name, variables[i].name; a >= b {
			t.Errorf("%s is listed before %s", a, b)
		}
	}
}

func TestRowsAreDocumented(t *testing.T) {
	for _, v := range variables {
		if v.summary == "" || v.allowed == "" {
			t.Errorf("%s: summary %q, allowed %q; want both", v.name, v.summary, v.allowed)
		}
	}
}

func (f *field[T]) address(c *Config) uintptr { return reflect.ValueOf(f.in(c)).Pointer() }

func TestEachFieldHasOneRow(t *testing.T) {
	c := new(Config)
	rows := make(map[uintptr][]string)
	for _, v := range variables {
		addr := v.field.(interface{ address(*Config) uintptr }).address(c)
		rows[addr] = append(rows[addr], v.name)
	}
	for f, value := range reflect.ValueOf(c).Elem().Fields() {
		if names := rows[value.Addr().Pointer()]; len(names) != 1 {
			t.Errorf("Config.%s is set by %v, want exactly one row", f.Name, names)
		}
	}
	if fields := reflect.TypeFor[Config]().NumField(); fields != len(variables) {
		t.Errorf("%d rows for %d fields", len(variables), fields)
	}
}
