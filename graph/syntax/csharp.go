package syntax

import grammar "github.com/smacker/go-tree-sitter/csharp"

var cSharp = Language{
	Name: "c#", Family: "c#", Extensions: []string{".cs"}, Namespaces: true, NestedSpaces: true, ImplicitSelf: true, Overloads: true,
	grammar: grammar.GetLanguage, queries: []string{"csharp.scm"}, rootedImports: true, prepare: flattenConditionals,
	transparent:    []string{"Nullable"},
	testAttributes: []string{"Fact", "Theory", "Test", "TestCase", "TestCaseSource", "TestMethod", "DataTestMethod"},
}
