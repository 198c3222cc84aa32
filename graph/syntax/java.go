package syntax

import grammar "github.com/smacker/go-tree-sitter/java"

var java = Language{
	Name: "java", Family: "jvm", Extensions: []string{".java"}, Namespaces: true, ImplicitSelf: true, Overloads: true,
	grammar: grammar.GetLanguage, queries: []string{"java.scm"}, rootedImports: true,
	testAttributes: []string{"Test", "ParameterizedTest", "RepeatedTest", "TestFactory"}, testPrefix: "test",
}
