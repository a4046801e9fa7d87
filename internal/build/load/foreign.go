package load

import (
	"go/ast"
	"go/types"
	"regexp"
	"strings"
)

// assemblySymbol matches a symbol in Go's assembly, with the path of its package if it has one.
var assemblySymbol = regexp.MustCompile(`([\pL\pN_∕·]*)·([\pL\pN_]+)`)

// foreignNames returns the full names of the symbols that the program's assembly or its go:linkname
// directives mention. No analysis of Go code sees a change that is made through those.
func (l *deviceLoader) foreignNames() (map[string]bool, error) {
	names := map[string]bool{}
	for _, p := range l.Packages {
		for _, file := range p.paths(p.SFiles) {
			text, err := l.ReadFile(file)
			if err != nil {
				return nil, err
			}
			for _, m := range assemblySymbol.FindAllStringSubmatch(string(text), -1) {
				path := strings.NewReplacer("∕", "/", "·", ".").Replace(m[1])
				if path == "" {
					path = p.Path()
				}
				names[path+"."+m[2]] = true
			}
		}
		for _, file := range p.Sources() {
			if syntax := l.syntax[file]; syntax != nil {
				addLinknames(names, p.Path(), syntax)
			}
		}
	}
	return names, nil
}

// addLinknames adds both names of each go:linkname directive in a file of the package with that path.
func addLinknames(names map[string]bool, path string, file *ast.File) {
	for _, group := range file.Comments {
		for _, comment := range group.List {
			if words := strings.Fields(comment.Text); len(words) > 1 && words[0] == "//go:linkname" {
				names[path+"."+words[1]] = true
				names[words[len(words)-1]] = true
			}
		}
	}
}

// markForeignVariables tells the kernel compiler which variables have a foreign name.
func (l *deviceLoader) markForeignVariables() error {
	names, err := l.foreignNames()
	for pkg, source := range l.program.Sources {
		for _, name := range pkg.Scope().Names() {
			v, ok := pkg.Scope().Lookup(name).(*types.Var)
			if ok && !source.Library && (names[pkg.Path()+"."+name] || pkg.Name() == "main" && names["main."+name]) {
				source.Foreign = append(source.Foreign, v)
			}
		}
		l.program.Sources[pkg] = source
	}
	return err
}
