package syntax

import grammar "github.com/smacker/go-tree-sitter/php"

var php = Language{
	Name: "php", Family: "php", Extensions: []string{".php"}, Namespaces: true, Dynamic: true, Constructor: "__construct",
	grammar: grammar.GetLanguage, queries: []string{"php.scm"}, rootedImports: true,
	testAttributes: []string{"Test"}, testPrefix: "test",
}
