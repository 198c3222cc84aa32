package main

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/quiver/quiver/internal/quivertest"
)

const module = "github.com/quiver/quiver/"

// layers are those of docs/architecture.md. A folder takes in those below it, and may import its own layer and later ones.
var layers = []string{
	"cmd",
	"servers",
	"internal/backup internal/doctor",
	"internal/workspace",
	"recall",
	"brain graph dbmcp skills resources",
	"internal/registry internal/agents internal/upstream internal/policy internal/tasks internal/turns internal/signin",
	"docs internal/vault internal/store internal/search internal/project internal/netguard internal/home internal/rpc " +
		"internal/schema internal/fault internal/display internal/markdown internal/tokens internal/conceal internal/batch",
}

// keepers are the only folders that may import a library.
var keepers = map[string]string{
	"github.com/mark3labs/mcp-go":       "servers internal/upstream",
	"github.com/smacker/go-tree-sitter": "graph/syntax",
	"github.com/blevesearch":            "internal/search",
	"github.com/spf13":                  "cmd",
	"github.com/chromedp":               "",
	"github.com/modelcontextprotocol":   "",
	"testing":                           "",
}

func within(pkg, folders string) bool {
	return slices.ContainsFunc(strings.Fields(folders), func(folder string) bool { return strings.HasPrefix(pkg+"/", folder+"/") })
}

func TestImportsPointOneWay(t *testing.T) {
	listed, err := exec.Command("go", "list", "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	layerOf := func(pkg string) int {
		return slices.IndexFunc(layers, func(folders string) bool { return within(pkg, folders) })
	}
	for line := range strings.Lines(string(listed)) {
		imports := strings.Fields(line)
		pkg, isOurs := strings.CutPrefix(imports[0], module)
		if !isOurs {
			continue
		} else if layerOf(pkg) < 0 {
			t.Errorf("%s is in the binary, and in no layer", pkg)
		}
		for _, imported := range imports[1:] {
			if other, isOurs := strings.CutPrefix(imported, module); isOurs && layerOf(other) >= 0 && layerOf(other) < layerOf(pkg) {
				t.Errorf("%s imports %s, which is above it", pkg, other)
			}
			for library, folders := range keepers {
				if within(imported, library) && !within(pkg, folders) {
					t.Errorf("%s imports %s, which is for: %s", pkg, imported, folders)
				}
			}
		}
	}
}

func TestEveryCommandThatAPageOrAMessageNamesExists(t *testing.T) {
	root, named := rootCommand(&app{}), regexp.MustCompile("(?:`|<code>)quiver ((?:[a-z-]+ ?)+)([^`<\"\n]*)")
	root.InitDefaultCompletionCmd()
	checked := 0
	_ = filepath.WalkDir(quivertest.Root(), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() == "testdata" || entry.Name() == ".tools" || entry.Name() == ".git" && entry.IsDir() || entry.Name() == "dist" {
			return map[bool]error{true: fs.SkipDir}[entry.IsDir()]
		} else if !slices.Contains([]string{".go", ".md", ".html"}, filepath.Ext(path)) || strings.HasSuffix(path, "_test.go") {
			return nil
		}
		text, _ := os.ReadFile(path)
		for _, match := range named.FindAllStringSubmatch(string(text), -1) {
			words := strings.Fields(match[1] + match[2])
			cmd, rest, err := root.Find(strings.Fields(strings.Split(" "+match[1], " -")[0]))
			if checked++; err != nil || cmd.HasSubCommands() && len(rest) > 0 {
				t.Errorf("%s names quiver %s", path, match[1])
				continue
			}
			for _, word := range words[:slices.Index(append(words, "--"), "--")] {
				if flag, _, _ := strings.Cut(strings.Trim(word, "[]"), "="); strings.HasPrefix(flag, "--") && flag != "--help" && !strings.Contains(flag, "%") && cmd.Flag(flag[2:]) == nil {
					t.Errorf("%s gives %s the flag %s", path, cmd.CommandPath(), flag)
				}
			}
		}
		return nil
	})
	if checked < 200 {
		t.Errorf("only %d were found", checked)
	}
}
