package syntax

import (
	"bytes"
	"path"
	"regexp"
	"strings"
	"sync"

	"github.com/smacker/go-tree-sitter/c"
	"github.com/smacker/go-tree-sitter/cpp"
)

var plainC = Language{
	Name: "c", Family: "c", Extensions: []string{".c"}, Locate: locateInclude, Namespaces: true, NestedSpaces: true, Overloads: true,
	grammar: c.GetLanguage, queries: []string{"c.scm", "cfamily.scm"}, prepare: blankMacros, testPrefix: "test",
}

// A header is read as C++, which takes nearly all of C.
var cPlusPlus = Language{
	Name: "c++", Family: "c", Extensions: []string{".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp", ".hxx", ".ipp", ".inl"},
	Locate: locateInclude, Namespaces: true, NestedSpaces: true, ImplicitSelf: true, Overloads: true,
	grammar: cpp.GetLanguage, queries: []string{"cpp.scm", "cfamily.scm"}, prepare: blankMacros,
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

// decoration matches the macros that stand where the grammar allows no word:
// after "class", before a declaration's type, and the annotations of locks.
var decoration = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\s*(?:(?:class|struct) ([A-Z][A-Z0-9]*_[A-Z0-9_]+) \w+\s*(?:final|[:{]|$)` +
		`|(?:static )?([A-Z][A-Z0-9_]*(?:API|EXPORT|EXTERN|INLINE|PUBLIC|CONSTEXPR|NODISCARD)[A-Z0-9_]*) +\w+[ *&:<]` +
		`|(?:[^#].*)?\b([A-Z_]*(?:GUARDED_BY|LOCKS_REQUIRED|LOCKS_EXCLUDED|LOCK_FUNCTION)\([^()]*\)))`)
})

func blankMacros(source []byte) []byte {
	source = bytes.Clone(source)
	for line := range bytes.Lines(source) {
		if !hasMacro(line) {
			continue
		}
		found := decoration().FindSubmatchIndex(line)
		for i := 2; i < len(found); i += 2 {
			for at := found[i]; at < found[i+1]; at++ {
				line[at] = ' '
			}
		}
	}
	return source
}

func hasMacro(line []byte) bool {
	run := 0
	for _, c := range line {
		if run++; c != '_' && (c < 'A' || c > 'Z') {
			run = 0
		} else if run == 5 {
			return true
		}
	}
	return false
}
