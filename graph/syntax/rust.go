package syntax

import (
	"cmp"
	"path"
	"strings"

	grammar "github.com/smacker/go-tree-sitter/rust"
)

var rust = Language{
	Name: "rust", Family: "rust", Extensions: []string{".rs"}, Manifests: []string{"Cargo.toml"}, Locate: locateRust,
	grammar: grammar.GetLanguage, queries: []string{"rust.scm"},
	transparent:    []string{"Box", "Rc", "Arc", "Pin", "Cow", "Ref", "RefMut", "MutexGuard"},
	testAttributes: []string{"test", "rstest", "bench"},
}

type cargoManifest struct {
	Package struct{ Name string }
	Lib     struct{ Name, Path string }
	Bin     []struct{ Path string }
	Test    []struct{ Path string }
}

func (m *Manifests) addCrate(dir string, manifest *cargoManifest) {
	m.crateFolders[dir] = manifest
	if name := strings.ReplaceAll(cmp.Or(manifest.Lib.Name, manifest.Package.Name), "-", "_"); name != "" {
		m.crates[name] = append(m.crates[name], path.Join(dir, cmp.Or(manifest.Lib.Path, "src/lib.rs")))
	}
}

// CrateOf returns the name and the folder of the Cargo package that holds a file.
func (m *Manifests) CrateOf(file string) (name, dir string) {
	for dir := range ancestors(file) {
		if manifest := m.crateFolders[dir]; manifest != nil {
			return manifest.Package.Name, dir
		}
	}
	return "", "."
}

func isCrateRoot(project Project, file string) bool {
	_, dir := project.Manifests().CrateOf(file)
	if manifest := project.Manifests().crateFolders[dir]; manifest != nil {
		for _, target := range append(append([]struct{ Path string }{{manifest.Lib.Path}}, manifest.Bin...), manifest.Test...) {
			if path.Join(dir, target.Path) == file {
				return true
			}
		}
	}
	for _, folder := range []string{"tests", "examples", "benches", "src/bin"} {
		if path.Dir(file) == path.Join(dir, folder) {
			return true
		}
	}
	return path.Base(file) == "lib.rs" || path.Base(file) == "main.rs"
}

func rustParent(project Project, file string) (Location, bool) {
	dir := path.Dir(file)
	if path.Base(file) == "mod.rs" {
		dir = path.Dir(dir)
	}
	return firstFile(project, path.Join(dir, "mod.rs"), dir+".rs", path.Join(dir, "lib.rs"), path.Join(dir, "main.rs"))
}

// locateRust takes crate, super, the name of a crate, or "mod NAME" for a module that the file declares.
func locateRust(project Project, from, specifier string) (Location, bool) {
	if name, declared := strings.CutPrefix(specifier, "mod "); declared {
		dir := strings.TrimSuffix(from, ".rs")
		if path.Base(from) == "mod.rs" || isCrateRoot(project, from) {
			dir = path.Dir(from)
		}
		return firstFile(project, path.Join(dir, name+".rs"), path.Join(dir, name, "mod.rs"))
	}
	switch specifier {
	case "super":
		return rustParent(project, from)
	case "crate":
		for !isCrateRoot(project, from) {
			parent, ok := rustParent(project, from)
			if !ok || parent.Path == from {
				return Location{}, false
			}
			from = parent.Path
		}
		return Location{Path: from}, true
	}
	found, ok := nearest(from, project.Manifests().crates[specifier])
	return found, ok && project.Exists(found.Path)
}
