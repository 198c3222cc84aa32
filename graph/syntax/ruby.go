package syntax

import (
	"path"
	"strings"

	grammar "github.com/smacker/go-tree-sitter/ruby"
)

var ruby = Language{
	Name: "ruby", Family: "ruby", Extensions: []string{".rb", ".rake"}, Locate: locateRequire, Constructor: "initialize",
	Namespaces: true, NestedSpaces: true, ImplicitSelf: true, Dynamic: true, HiddenReceivers: true, BareCalls: true,
	grammar: grammar.GetLanguage, queries: []string{"ruby.scm"}, testPrefix: "test_", hashComments: true, prepare: prepareRuby,
}

func locateRequire(project Project, from, specifier string) (Location, bool) {
	file := strings.TrimSuffix(specifier, ".rb") + ".rb"
	var inLibraries []string
	for _, candidate := range project.Named(path.Base(file)) {
		if strings.HasSuffix("/"+candidate, "/lib/"+file) {
			inLibraries = append(inLibraries, candidate)
		}
	}
	if found, ok := firstFile(project, path.Join(path.Dir(from), file)); ok && found.Path != from {
		return found, true
	}
	return nearest(from, inLibraries)
}
