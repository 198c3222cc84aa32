package syntax

import (
	"path"
	"strings"

	"github.com/smacker/go-tree-sitter/c"
	"github.com/smacker/go-tree-sitter/cpp"
)

var plainC = Language{
	Name: "c", Family: "c", Extensions: []string{".c"}, Locate: locateInclude, Namespaces: true, NestedSpaces: true, Overloads: true,
	grammar: c.GetLanguage, queries: []string{"c.scm", "cfamily.scm"}, prepare: prepareC, testPrefix: "test",
}

// A header is read as C++, which takes nearly all of C.
var cPlusPlus = Language{
	Name: "c++", Family: "c", Extensions: []string{".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp", ".hxx", ".ipp", ".inl"},
	Locate: locateInclude, Namespaces: true, NestedSpaces: true, ImplicitSelf: true, Overloads: true,
	grammar: cpp.GetLanguage, queries: []string{"cpp.scm", "cfamily.scm"}, prepare: prepareC,
	transparent: []string{"unique_ptr", "shared_ptr", "optional", "reference_wrapper"},
}

func locateInclude(project Project, from, specifier string) (Location, bool) {
	if found, ok := firstFile(project, path.Join(path.Dir(from), specifier), specifier); ok {
		return found, true
	}
	var matching []string
	for _, file := range project.Named(path.Base(specifier)) {
		if strings.HasSuffix(file, "/"+specifier) {
			matching = append(matching, file)
		}
	}
	return nearest(from, matching)
}
